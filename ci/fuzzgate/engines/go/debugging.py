"""The command that stops Delve at a Go failure."""

from dataclasses import replace

from fuzzgate.engines.abilities import DebugCase, DebugStep
from fuzzgate.engines.debugging.unoptimized import debug_variant
from fuzzgate.engines.go import GoTarget
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.failure import Kind
from fuzzgate.system.files import write_atomic

# Delve stops by itself at a fatal error. A panic and `t.Fatal` both come through `Fail`.
_TO_THE_FAILURE = "break testing.(*common).Fail\nbreak os.Exit\ncontinue\nstack\n"


def unoptimized_go(builder: Builder, target: GoTarget) -> Builder:
    return debug_variant(builder, target, args=[*target.args, "-gcflags=all=-N -l"])


def delve_steps(case: DebugCase) -> list[DebugStep]:
    (command,), script = case.commands, case.folder / "dlv.init"
    program, *flags = (w for w in command.argv if not str(w).startswith("-test.timeout="))
    place = case.diagnosis and case.diagnosis.location
    if place and case.kind in (Kind.HANG, Kind.OOM):
        write_atomic(script, f"break {place.file}:{place.line}\ncontinue\n")
        advice = "It stops at that line: type `locals`, `print NAME`, `next`, `continue` or `quit`."
    else:
        write_atomic(script, _TO_THE_FAILURE)
        advice = (
            "It stops at the failure and lists the stack. Type `frame N` with the number of your "
            "own function, and then `locals`, `args`, `print NAME` or `quit`."
        )
    argv = ["dlv", "exec", "--init", script, program, "--", *flags]
    how = "Run this for Delve (`go install github.com/go-delve/delve/cmd/dlv@latest`)."
    return [DebugStep(f"{how} {advice}", replace(command, argv=argv))]
