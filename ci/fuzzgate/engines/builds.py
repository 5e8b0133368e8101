"""Has a leg's engine build it in the workspace, once for the whole run."""

from typing import Any

from fuzzgate.engines import engine_named
from fuzzgate.engines.abilities import ChecksWithoutLinking, PreparesBuild
from fuzzgate.engines.protocol import Engine, Harness
from fuzzgate.engines.workspace import Builder, Workspace
from fuzzgate.model.catalog import Leg


def engine_of(leg: Leg) -> Engine[Any]:
    return engine_named(leg.target.engine)


def builder_of(workspace: Workspace, leg: Leg) -> Builder:
    def make() -> Builder:
        return Builder(workspace, leg, engine_of(leg).build_settings(leg, leg.target))

    return workspace.once(("builder", leg.name), make)


def harness_of(builder: Builder) -> Harness:
    leg = builder.leg

    def build() -> Harness:
        if builder.recipe:
            _prepare(builder)
            builder.follow_recipe()
        harness = engine_of(leg).build(builder, leg.target)
        if builder.isolated and (borrowed := builder.isolated.borrowed):
            harness.note(
                f"the build needed {', '.join(borrowed[:5])}, which it did not compile itself. "
                "That code has only the instrumentation that it was built with."
            )
        return harness

    return builder.workspace.once(("harness", leg.name), build)


def check_build(builder: Builder) -> None:
    """Show, in the cheapest way, that the harness still compiles or imports."""
    target, engine = builder.leg.target, engine_of(builder.leg)
    if target.check:
        _prepare(builder)
        builder.check_with(target.check)
    elif isinstance(engine, ChecksWithoutLinking):
        engine.check(builder, target)
    else:
        harness_of(builder)


def _prepare(builder: Builder) -> None:
    if isinstance(engine := engine_of(builder.leg), PreparesBuild):
        engine.prepare(builder)
