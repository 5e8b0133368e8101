"""Which lines each input runs; see `launcher/lines.py`."""

import json
from collections.abc import Iterator, Sequence, Set
from pathlib import Path

from fuzzgate.engines.abilities import Line, Trace
from fuzzgate.engines.libfuzzer import flags
from fuzzgate.engines.libfuzzer.program import STARTUP_SECONDS, LibFuzzerProgram
from fuzzgate.model.errors import ToolError
from fuzzgate.system import process, stop
from fuzzgate.system.files import link_numbered

_AT_ONCE = 2000


def trace(program: LibFuzzerProgram, inputs: Sequence[Path], lines: Set[Line]) -> Iterator[Trace]:
    inputs = inputs[:_AT_ONCE]
    with program.builder.scratch() as scratch:
        (scratch / "lines").write_text(json.dumps([(Path(file).name, n) for file, n in lines]))
        (scratch / "ran").touch()
        try:
            run_traced(program, inputs, scratch, "-detect_leaks=0")
        except ToolError:
            if not stop.overdue():
                raise
        answers = (scratch / "ran").read_text().split("\n")[:-1]
    for file, answer in zip(inputs, answers, strict=False):
        yield file, {(_own(program, name), n) for name, n in json.loads(answer)} & lines


def run_traced(
    program: LibFuzzerProgram, inputs: Sequence[Path], scratch: Path, *extra: str
) -> process.Finished:
    """The launcher traces what the files in `scratch` ask for, and answers there."""
    arguments = [*flags.for_replay(program.flags), *program.memory_flags(), *extra]
    arguments += [f"-timeout={program.target.timeout}", f"-artifact_prefix={scratch}/"]
    command = program.command([*arguments, *link_numbered(inputs, scratch / "inputs")], scratch)
    with program.isolation.around(command) as isolated:
        return process.run(isolated, timeout=STARTUP_SECONDS, spawn=program.spawn)


def _own(program: LibFuzzerProgram, name: str) -> str:
    source = program.builder.checkout.sources.find(str(program.builder.cwd / name))
    return (source and source.path) or ""
