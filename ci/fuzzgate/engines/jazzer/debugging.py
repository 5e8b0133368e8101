"""The commands that make the JVM wait for a debugger, and attach jdb to it."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace

from fuzzgate.engines.abilities import DebugCase, DebugStep
from fuzzgate.engines.jazzer import JazzerTarget
from fuzzgate.engines.jazzer.layout import ENTRY, package_of, source_root
from fuzzgate.model.failure import Frame, Kind, SourceFile
from fuzzgate.system import process

# Whoever reaches this port can run any code, so it is on loopback.
_ADDRESS = "127.0.0.1:5005"
_THROWN = re.compile(r"(?m)^(?:== Java Exception|Caused by): ([\w.$]+)")


def jdb_steps(case: DebugCase) -> list[DebugStep]:
    (command,), root = case.commands, case.builder.root
    java, *arguments = (re.sub(r"^-timeout=\d+$", "-timeout=0", str(w)) for w in command.argv)
    agent = f"-agentlib:jdwp=transport=dt_socket,server=y,suspend=y,address={_ADDRESS}"
    sources = (source for _, source in _own_frames(case))
    roots = {source_root(root / str(s.path), package_of("\n".join(s.lines))) for s in sources}
    path = os.pathsep.join(map(str, sorted(roots or [root])))
    jdb = process.Command(["jdb", "-sourcepath", path, "-attach", _ADDRESS], root, os.environ)
    typed = ", ".join(f"`{line}`" for line in _to_the_failure(case))
    return [
        DebugStep(
            f"Run this. The JVM waits for a debugger, such as your IDE's, at {_ADDRESS}.",
            replace(command, argv=[java, agent, *arguments]),
        ),
        DebugStep(
            f"For jdb, run this in a second terminal. At its prompts, type {typed}. "
            "Then type `where`, `up`, `list`, `locals`, `print NAME` or `exit`.",
            jdb,
        ),
    ]


def _own_frames(case: DebugCase) -> Iterator[tuple[Frame, SourceFile]]:
    failure = case.outcome.failure
    while failure:
        for frame in failure.frames:
            if (source := case.builder.checkout.sources.find(frame.file)) and source.path:
                yield frame, source
        failure = failure.cause


def _to_the_failure(case: DebugCase) -> list[str]:
    target = case.builder.leg.target
    assert isinstance(target, JazzerTarget)
    to_harness = [f"stop in {target.class_name}.{target.method or ENTRY}", "cont"]
    if case.kind is not Kind.HANG and (thrown := _THROWN.findall(case.outcome.log)):
        # Not before: as Jazzer starts, it throws and catches common exceptions itself.
        return [*to_harness, f"catch {thrown[-1]}", "cont"]
    for frame, _ in _own_frames(case):
        return [f"stop at {frame.function.rpartition('.')[0]}:{frame.line}", "cont"]
    return to_harness
