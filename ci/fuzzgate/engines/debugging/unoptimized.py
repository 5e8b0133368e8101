"""A second build of a leg, with the same sanitizer and with every variable in its place."""

from dataclasses import replace

from fuzzgate.engines.builds import builder_of, engine_of
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.catalog import Target
from fuzzgate.model.errors import ToolError


def debug_variant(builder: Builder, target: Target, **keys: object) -> Builder:
    """`target` is the catalog's, and `keys` replace its own."""
    name = f"{builder.leg.name}+debug"
    leg = replace(builder.leg, name=name, target=target.model_copy(update=keys))
    return builder_of(builder.workspace, leg)


def unoptimized_c(builder: Builder, target: Target) -> Builder:
    if not builder.recipe:
        raise ToolError("the catalog does not say how it is built")
    return debug_variant(builder, target, env=unoptimized_env(builder, target))


def unoptimized_env(builder: Builder, target: Target) -> dict[str, str]:
    usual = {**engine_of(builder.leg).build_settings(builder.leg, target).variables, **target.env}
    # By default clang leaves library types, such as `std::string`, to that library's debug info.
    # These edits of its command line also outrank a project's own `-O2` and `-s`.
    edits = f"{usual.get('CCC_OVERRIDE_OPTIONS', '#')} O0 x-s +-g +-fstandalone-debug"
    return {
        **target.env,
        **{name: f"{usual.get(name, '')} -O0 -g" for name in ("CFLAGS", "CXXFLAGS")},
        "CCC_OVERRIDE_OPTIONS": f"{edits} +-Wno-unused-command-line-argument",
    }
