"""A program built for AFL++, and the tools and variables that it is run with."""

import mmap
import re
import shlex
import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from fuzzgate.crashes.text import plain
from fuzzgate.engines.afl import INPUT, AflTarget, split
from fuzzgate.engines.isolation import Isolation
from fuzzgate.engines.sanitizers import UNDER_AFL, sanitizer_environment
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError
from fuzzgate.system import process

DRIVER_PROOF = "Execution successful."
"""What AFL++'s `main` for `LLVMFuzzerTestOneInput` prints after each file."""

LONGEST_INPUT = 1024 * 1024

# Each of these is fatal on a hosted runner, where we may not change the machine.
_UNPRIVILEGED = {
    "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES": "1",
    "AFL_SKIP_CPUFREQ": "1",
    "AFL_TRY_AFFINITY": "1",
}
# By default a program has only ten times the limit for one input to start.
_SLOW_START = {"AFL_FORKSRV_INIT_TMOUT": "600000"}
_BINARY_ONLY_MODES = {"-O", "-Q", "-U", "-W"}


def command_line(builder: Builder, target: AflTarget) -> list[str]:
    """The program as the catalog writes it, then its arguments."""
    written = target.binary or f"$OUT/{builder.leg.target_name}"
    try:
        words = [written] if builder.path(written).is_file() else shlex.split(written)
    except ValueError as error:
        raise ToolError(f"`binary` is not a command line: {error}. Correct its quotes.") from error
    return [*words, *split(target.args)[1]]


class Program:
    def __init__(self, builder: Builder, target: AflTarget) -> None:
        self.builder = builder
        self.target = target
        written, *arguments = command_line(builder, target)
        self.binary = builder.file(written, "binary")
        builder.require_base_program(self.binary)
        self.flags = [word for flag in split(target.args)[0] for word in self._words(flag)]
        self.has_time_limit = any(flag.startswith("-t") for flag in self.flags)
        self.modes = [flag for flag in self.flags if flag in _BINARY_ONLY_MODES]
        self.has_driver = holds(self.binary, DRIVER_PROOF)
        # The driver takes its input from shared memory, and aborts if it is also given a file.
        ignored = (INPUT, "-") if self.has_driver else ()
        self.arguments = [builder.expand(word) for word in arguments if word not in ignored]
        self.isolation = Isolation(builder, self.binary)
        self.afl_fuzz = self._find_afl_fuzz()
        self.mutator = builder.file(target.mutator, "mutator") if target.mutator else None
        is_checked = not self.modes and "AFL_SKIP_BIN_CHECK" not in target.env
        if is_checked and not holds(self.binary, "__AFL_SHM_ID"):
            raise ToolError(
                f"{self.binary.name} is not instrumented, so the fuzzer would run blind. "
                "Compile it with $CC, or with another of AFL++'s compilers.",
                builder.log,
            )

    @cached_property
    def version(self) -> str:
        command = process.Command(
            [self.afl_fuzz, "-h"], self.builder.cwd, self.builder.environment()
        )
        version = re.search(r"afl-fuzz\+\+(\S+)", plain(process.run(command, timeout=600).log))
        return f"AFL++ {version[1]}" if version else "AFL++"

    def tool(self, name: str) -> Path:
        """Another of AFL++'s programs, from the same release if it is there."""
        if not (found := shutil.which(name, path=self.afl_fuzz.parent) or shutil.which(name)):
            raise ToolError(f"{name} is missing. Install it: `apt-get install afl++`.")
        return Path(found)

    def under(self, tool: Sequence[str | Path], **env: str) -> process.Command:
        """The command in which one of AFL++'s tools runs the program."""
        variables = self.builder.environment(
            _UNPRIVILEGED | _SLOW_START | self._mutator_variables()
        )
        if "AFL_NO_AFFINITY" in variables:
            del variables["AFL_TRY_AFFINITY"]
        limit = self.target.malloc_limit_mb
        variables = sanitizer_environment(variables, UNDER_AFL, max_allocation_size_mb=limit)
        variables |= {"AFL_NO_UI": "1", **env}
        argv = [*tool, "--", self.binary, *self.arguments]
        return process.Command(argv, self.builder.cwd, variables)

    def _words(self, flag: str) -> list[str]:
        """`-p rare` may be written as one item."""
        words = flag.split(maxsplit=1) if re.match(r"-\w ", flag) else [flag]
        return [self.builder.expand(word) for word in words]

    def _mutator_variables(self) -> dict[str, str]:
        if self.mutator and self.mutator.suffix == ".py":
            return {"AFL_PYTHON_MODULE": self.mutator.stem, "PYTHONPATH": str(self.mutator.parent)}
        return {"AFL_CUSTOM_MUTATOR_LIBRARY": str(self.mutator)} if self.mutator else {}

    def _find_afl_fuzz(self) -> Path:
        if self.target.afl_fuzz:
            return self.builder.file(self.target.afl_fuzz, "afl_fuzz")
        env = self.builder.environment()
        own = [str(self.builder.root / env["AFL_PATH"])] if "AFL_PATH" in env else []
        for path in (*own, env.get("PATH")):
            if found := shutil.which("afl-fuzz", path=path):
                return Path(found).absolute()
        raise ToolError("afl-fuzz is missing. Install it: `apt-get install afl++`.")


def holds(binary: Path, text: str) -> bool:
    if not binary.stat().st_size:
        return False
    with binary.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
        return content.find(text.encode()) >= 0
