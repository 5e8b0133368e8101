"""A campaign's folder. The checkpoint names a batch before it starts and hashes it once it has
ended, so the folder verifies after a kill at any point.
"""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from fuzzgate.model.base import first_problem
from fuzzgate.model.campaign import Batch, BatchReport, BatchState, Checkpoint, Figures, State
from fuzzgate.model.errors import UsageError
from fuzzgate.system.files import sha256, write_atomic

CHECKPOINT = "campaign.json"
BATCHES = "batches"
MAX_FILE_BYTES = 256 * 1024 * 1024
START_ANEW = "start a new campaign with another --out"
"""A new campaign never replaces a paused one."""

_LISTED = 10


def refusal(folder: Path, problems: list[str], step: str) -> UsageError:
    more = [f"and {len(problems) - _LISTED:,} more"] if problems[_LISTED:] else []
    listed = "".join(f"\n  {problem}" for problem in [*problems[:_LISTED], *more])
    return UsageError(f"the campaign in {folder} cannot resume, and is unchanged:{listed}\n{step}")


class CampaignFolder:
    def __init__(self, out: Path, folder: Path) -> None:
        """The user names `out`, and `folder` is where its files can be read back."""
        self.out = out
        self.folder = folder

    def exists(self) -> bool:
        return (self.folder / CHECKPOINT).is_file()

    def require_free(self) -> None:
        if self.exists() and (old := self._parse()).state is State.PAUSED and not old.failure():
            raise UsageError(
                f"{self.out} holds a paused campaign. Go on with `--resume {self.out}`, "
                "or choose another --out."
            )

    def begin(self, checkpoint: Checkpoint) -> None:
        """A campaign that has ended moves aside, its checkpoint last."""
        name = self._parse().id if self.exists() else f"before-{checkpoint.id}"
        for part in (self.folder / BATCHES, self.folder / CHECKPOINT):
            if part.exists():
                (self.folder / "earlier" / name).mkdir(parents=True, exist_ok=True)
                part.rename(self.folder / "earlier" / name / part.name)
        self.save(checkpoint)

    def save(self, checkpoint: Checkpoint) -> None:
        checkpoint.seal = _seal(checkpoint.model_dump_json())
        self._write(CHECKPOINT, checkpoint.model_dump_json(indent=2) + "\n")

    def file(self, report: BatchReport, log: bytes) -> Batch:
        """Writes a batch's files, and gives its entry for the checkpoint."""
        text = report.model_dump_json(indent=2).encode()
        self._write(f"{BATCHES}/{report.name}/log", log)
        self._write(f"{BATCHES}/{report.name}/report.json", text)
        return Batch(**_figures(report), report_sha256=sha256(text), log_sha256=sha256(log))

    def verified(self) -> Checkpoint:
        checkpoint = self._parse()
        problems = list(self._problems(checkpoint))
        if not problems and checkpoint.seal != _seal(self._read(CHECKPOINT) or b""):
            problems = [f"{CHECKPOINT} was altered"]
        if problems:
            raise refusal(self.out, problems, f"Restore the folder, or {START_ANEW}.")
        if failure := checkpoint.failure():
            step = "Mend what its report and findings/ show, then start a new campaign."
            raise refusal(self.out, [f"it has failed: {failure}"], step)
        return checkpoint

    def _parse(self) -> Checkpoint:
        try:
            return Checkpoint.model_validate_json(self._read(CHECKPOINT) or b"")
        except ValidationError as invalid:
            file, problem = self.folder / CHECKPOINT, first_problem(invalid)
            step = "Upgrade fuzzgate" if problem.startswith("schema:") else "Restore it, or move it"
            raise UsageError(f"{file} is unusable: {problem}. {step}.") from None

    def _problems(self, checkpoint: Checkpoint) -> Iterator[str]:
        names = Counter(batch.name for batch in checkpoint.batches)
        yield from (f"batch {name} is duplicated" for name, count in names.items() if count > 1)
        for batch in checkpoint.batches:
            if batch.state is not BatchState.CUT_OFF and (problem := self._problem_of(batch)):
                yield f"batch {batch.name} {problem}"
        originals = {batch.report_sha256: batch.name for batch in checkpoint.batches}
        for entry in sorted((self.folder / BATCHES).glob("[!.]*")):
            if entry.name not in names:
                twin = originals.get(
                    sha256(self._read(f"{BATCHES}/{entry.name}/report.json") or b"")
                )
                copied = f", and is a duplicate of {twin}" if twin else ""
                yield f"batch {entry.name} is unrecorded{copied}"

    def _problem_of(self, batch: Batch) -> str:
        for name, digest in (("log", batch.log_sha256), ("report.json", batch.report_sha256)):
            content = self._read(f"{BATCHES}/{batch.name}/{name}")
            if content is None:
                return f"is missing its {name}"
            if sha256(content) != digest:
                return f"has an altered {name}"
        report = BatchReport.model_validate_json(content or b"")
        return "" if _figures(report) == _figures(batch) else f"was altered in {CHECKPOINT}"

    def _write(self, name: str, content: bytes | str) -> None:
        """Durably, or after a power cut the checkpoint could name files that are empty."""
        write_atomic(self.folder / name, content, durable=True)

    def _read(self, name: str) -> bytes | None:
        file = self.folder / name
        if not file.is_file():
            return None
        if file.stat().st_size > MAX_FILE_BYTES:
            raise UsageError(f"{file} is over the limit of {MAX_FILE_BYTES >> 20} MiB. Restore it.")
        return file.read_bytes()


def _figures(batch: Figures) -> dict[str, object]:
    return batch.model_dump(include=set(Figures.model_fields))


def _seal(text: str | bytes) -> str:
    return sha256(json.dumps(json.loads(text) | {"seal": ""}, sort_keys=True).encode())
