"""Prunes a corpus with libFuzzer's `-merge`."""

import shutil
from dataclasses import replace
from pathlib import Path

from fuzzgate.engines.libfuzzer import flags
from fuzzgate.engines.libfuzzer.program import STARTUP_SECONDS, LibFuzzerProgram
from fuzzgate.model.errors import ToolError
from fuzzgate.system import process


def merge(program: LibFuzzerProgram, corpus: Path, kept: Path) -> None:
    with program.builder.scratch() as scratch:
        (scratch / "all").symlink_to(corpus.absolute())
        (scratch / "kept").mkdir()
        argv = [
            *program.merge_program(scratch),
            *flags.for_merge(program.flags),
            "-merge=1",
            f"-timeout={program.target.timeout}",
            *program.memory_flags(),
            f"-artifact_prefix={scratch}/",
            f"-merge_control_file={scratch}/control",
            scratch / "kept",
            f"{scratch}/all/",
            *program.own_args,
        ]
        command = replace(program.command([], scratch), argv=argv)
        with program.isolation.around(command) as isolated:
            done = process.run(isolated, timeout=program.target.deep_seconds + STARTUP_SECONDS)
        if not done.succeeded or not _merged_every_file(scratch / "control"):
            raise ToolError(f"the merge {done.ending} without trying every input", done.log)
        shutil.copytree(scratch / "kept", kept, dirs_exist_ok=True)


def _merged_every_file(control: Path) -> bool:
    """An input that calls `_exit(0)` ends a merge early, and libFuzzer calls that a success."""
    if not control.exists():
        return False
    with control.open("rb") as lines:
        files = int(next(lines, 0))
        return sum(line.startswith(b"STARTED ") for line in lines) >= files
