"""Takes one program through its changes: the gate first, then the bare engine for as long."""

import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from bench.measuring import forget_corpus
from bench.regressions.bare import ENGINES, Bare
from bench.regressions.changes import Change
from bench.table import timed
from support.kits.cargo_fuzz import ENV
from support.project import Project

SECONDS = 6
"""The gate's budget for fuzzing."""

# `smoke` has no flag to skip minimizing, which gets what judging leaves of this budget.
_DEFAULTS = "defaults:\n  triage_seconds: 10\n"
# The bare engine is given no time for these: they build, or follow a catch.
_UNCOUNTED_STAGES = ("check", "coverage", "retime", "triage")


@dataclass(frozen=True)
class Round:
    change: Change
    seed: int
    source: str | None
    """What the gate credits with its catch. None is a miss."""
    bare_caught: bool
    seconds: float
    """The wall time that both sides had."""
    steer_share: float
    error: str
    """The gate's output, if it neither passed nor caught the change."""


class Program:
    """One repository for all of a language's changes, so that its builds are incremental."""

    def __init__(self, language: str, folder: Path) -> None:
        self._engine, self._folder = ENGINES[language], folder
        self._project = project = Project(folder / "repository")
        source = Path(__file__).with_name("programs") / language
        leftovers = shutil.ignore_patterns(".fuzzgate", "fuzz-out", "__pycache__", "target")
        shutil.copytree(source, project.root, dirs_exist_ok=True, ignore=leftovers)
        project.write(".gitignore", ".fuzzgate/\nfuzz-out/\n__pycache__/\n")
        project.edit("fuzz/targets.yml", "targets:\n", f"{_DEFAULTS}targets:\n")
        self._base = self._engine(project.root, folder / "base")
        self._base_commit = project.commit("base")

    def prove(self, change: Change) -> Bare:
        """Commits the change, whose unit tests must pass and whose witness must be new."""
        self._project.git("reset", "--hard", self._base_commit)
        self._project.git("apply", change.patch)
        self._project.commit()
        changed = self._engine(self._project.root, self._folder / "changed")
        assert self._base.passes(change.witness), f"{change.name}: the base fails on the witness"
        assert not changed.passes(change.witness), f"{change.name}: the witness passes"
        return changed

    def rounds(self, change: Change, seeds: Iterable[int]) -> Iterator[Round]:
        changed = self.prove(change)
        # No seed shows the bug, and the rounds find their build ready.
        self._project.run("replay", expect=0, env=ENV)
        for seed in seeds:
            yield self._round(change, changed, seed)

    def _round(self, change: Change, changed: Bare, seed: int) -> Round:
        forget_corpus(self._project)
        smoke = ["smoke", "--base", self._base_commit, "--seconds", SECONDS, "--seed", seed]
        wall, result = timed(lambda: self._project.run(*smoke, "--jobs", 1, env=ENV))
        stages = result.leg["stages"]
        seconds = wall - sum(s["seconds"] for s in stages if s["name"] in _UNCOUNTED_STAGES)
        new = [finding for finding in result.findings if finding["status"] == "new"]
        caught = result.code == 1 and bool(new)
        failure = changed.first_failure(seconds, seed)
        assert failure is None or self._base.passes(failure), f"the base fails on {failure!r}"
        return Round(
            change,
            seed,
            source=_source(new[0]["occurrences"][0]["source"]) if caught else None,
            bare_caught=failure is not None,
            seconds=seconds,
            steer_share=(result.leg["steering"] or {}).get("seconds", 0) / seconds,
            error="" if caught or (result.code == 0 and not result.findings) else result.output,
        )


def _source(source: str) -> str:
    """Without what differs from round to round."""
    return re.split(r": | at |, probably| of ", source)[0]
