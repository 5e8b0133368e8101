"""Has a leg's engine build it in the workspace, once for the whole run."""

from typing import Any

from fuzzgate.engines import engine_named
from fuzzgate.engines.abilities import ChecksWithoutLinking, PreparesBuild
from fuzzgate.engines.protocol import Engine, Harness
from fuzzgate.engines.workspace import Builder, Workspace
from fuzzgate.model.catalog import Leg
from fuzzgate.system import process


def engine_of(leg: Leg) -> Engine[Any]:
    return engine_named(leg.target.engine)


def builder_of(workspace: Workspace, leg: Leg) -> Builder:
    def make() -> Builder:
        return Builder(workspace, leg, engine_of(leg).build_settings(leg, leg.target))

    return workspace.once(("builder", leg.name), make)


def harness_of(builder: Builder) -> Harness:
    leg = builder.leg

    def build() -> Harness:
        if leg.target.build:
            _run_script(builder, leg.target.build, "the build")
        return engine_of(leg).build(builder, leg.target)

    return builder.workspace.once(("harness", leg.name), build)


def check_build(builder: Builder) -> None:
    """Show, in the cheapest way, that the harness still compiles or imports."""
    target, engine = builder.leg.target, engine_of(builder.leg)
    if target.check:
        _run_script(builder, target.check, "the check")
    elif isinstance(engine, ChecksWithoutLinking):
        engine.check(builder, target)
    else:
        harness_of(builder)


def _run_script(builder: Builder, script: str, what: str) -> None:
    if isinstance(engine := engine_of(builder.leg), PreparesBuild):
        engine.prepare(builder)
    builder.step(process.shell(script), what)
