"""A fuzz function in a built test binary: its arguments, its seeds, and how it is started."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from fuzzgate import crashes
from fuzzgate.crashes.go_log import TEST_MESSAGE
from fuzzgate.engines.go import encoding
from fuzzgate.engines.go.build import Package
from fuzzgate.engines.go.hooks import COORDINATOR, LISTER
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError
from fuzzgate.model.failure import Failure
from fuzzgate.system import process

STARTUP_SECONDS = 600
"""Allowed for the test to start, and to load its corpus."""

MOST_ARGUMENTS = 64

_WANTED_TYPES = re.compile(r"mismatched types in corpus entry: .*, want \[(.*)\]")
_ONLY_LOGS = re.compile(r"\.Logf?\(")


class FuzzFunction:
    def __init__(self, builder: Builder, package: Package, name: str) -> None:
        if name not in package.functions:
            raise ToolError(
                f"{builder.checkout.relative(package.folder)} has no fuzz function {name} (it has: "
                f"{', '.join(package.functions) or 'none'}). Correct `func` or `package`, or give "
                "its build tags in `args`."
            )
        self.builder = builder
        self.package = package
        self.name = name
        self.coordinator = f"{COORDINATOR}{name}"
        self.can_recover = True
        """False once a failure has left a worker unfit for more inputs."""
        self.native_corpus = package.folder / "testdata/fuzz" / name
        # The collector should free what it can before memory counts as used.
        soft_limit = f"{builder.leg.target.rss_limit_mb * 9 // 10}MiB"
        self.env = builder.environment({"PWD": str(package.folder), "GOMEMLIMIT": soft_limit})
        self.env |= {"GOTRACEBACK": "single", "GORACE": "halt_on_error=1 atexit_sleep_ms=0"}
        # Since Go 1.27 a profiler's labels would change the line with which each stack starts.
        self.env["GODEBUG"] = f"{self.env.get('GODEBUG', '')},tracebacklabels=0".lstrip(",")
        self.types, self.seeds = self._describe()

    def command(self, flags: Sequence[str], scratch: Path, **env: str) -> process.Command:
        """The function's seeds are read from, and its failures written to, `scratch/NAME`."""
        full_paths = ["-test.fullpath"] if self.package.release >= (1, 21) else []
        argv = [str(self.package.binary), "-test.paniconexit0", *full_paths, *flags]
        places = {"FUZZGATE_GO_CORPUS": str(scratch), "TMPDIR": str(scratch)}
        return process.Command(
            [*argv, *self.package.run_flags], self.package.folder, {**self.env, **places, **env}
        )

    def encoded(self, data: bytes) -> bytes | None:
        """The input as Go's tools take it, if it fits the function's arguments."""
        try:
            return encoding.render(encoding.fit(data, self.types))
        except ValueError:
            return None

    def failure_in(self, log: str) -> Failure | None:
        return crashes.parse(TEST_MESSAGE.sub(self._unless_logged, log), "go")

    def _unless_logged(self, message: re.Match[str]) -> str:
        source = self.builder.checkout.sources.find(str(self.package.folder / message["file"]))
        line = "".join(source.lines[int(message["line"]) - 1 :][:1]) if source else ""
        return "" if _ONLY_LOGS.search(line) else message[0]

    def _describe(self) -> tuple[list[str], dict[Path, str]]:
        """Go names the types that it wants when it meets a seed of others, and runs nothing.

        Gives those types, and each `f.Add` seed as a file with the place where it is added.
        """
        lister, seeds = f"{LISTER}{self.name}", self.builder.out / self.builder.leg.name
        seeds.mkdir(exist_ok=True)
        with self.builder.scratch() as scratch:
            (scratch / lister).mkdir()
            for kind, count in itertools.product(("bool", "int"), range(1, MOST_ARGUMENTS + 1)):
                (scratch / lister / f"{kind}{count}").write_bytes(encoding.zeros([kind] * count))
            flags = [f"-test.run=^{lister}$/^$", "-test.v"]
            outputs = {"FUZZGATE_GO_SEEDS": str(seeds), "FUZZGATE_GO_PLACES": str(scratch)}
            done = process.run(self.command(flags, scratch, **outputs), timeout=STARTUP_SECONDS)
            places = {note.name: Path(note.read_text()) for note in scratch.glob("seed#*")}
        # A seed of `f.Add` with the wrong types is refused in the same words, but without a file.
        if f"/{lister}/" not in done.log or not (wanted := _WANTED_TYPES.search(done.log)):
            skipped = f"--- SKIP: {lister}" in done.log
            raise ToolError(
                f"{self.name} {'skips itself' if skipped else 'ends'} before `f.Fuzz` runs an "
                "input, so nothing would be fuzzed. See why with `go test -v`.",
                done.log.replace(LISTER, ""),
            )
        in_order = sorted(seeds.iterdir(), key=lambda seed: (len(seed.name), seed.name))
        # Another package may add seeds too.
        source, relative = self.package.functions[self.name], self.builder.checkout.relative
        placed = {seed: relative(places.get(seed.name, source)) for seed in in_order}
        return [encoding.type_name(written) for written in wanted[1].split()], placed
