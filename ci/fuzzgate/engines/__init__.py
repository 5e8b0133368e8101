"""The engines. Nothing outside this package knows an engine's name.

Each has a package, whose parts load on demand to keep start-up quick: its catalog keys in
`__init__.py`, its `Engine` in `engine.py`, and how it finds harnesses in `discovery.py`.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from fuzzgate.model.catalog import Target

if TYPE_CHECKING:
    from fuzzgate.engines.discovery import Discoverer
    from fuzzgate.engines.protocol import Engine

ENGINES = {
    "libfuzzer": "libfuzzer",
    "atheris": "atheris",
    "cargo-fuzz": "cargo_fuzz",
    "go": "go",
    "jazzer": "jazzer",
    "afl": "afl",
    "command": "command",
    "property": "property",
}


def target_type(name: str) -> type[Target]:
    declared: type[Target] = import_module(f"{__name__}.{ENGINES[name]}").TARGET_TYPE
    return declared


def engine_named(name: str) -> "Engine[Any]":
    engine: Engine[Any] = import_module(f"{__name__}.{ENGINES[name]}.engine").ENGINE
    return engine


def discoverers() -> "dict[str, Discoverer]":
    modules = {name: f"{__name__}.{package}.discovery" for name, package in ENGINES.items()}
    return {name: import_module(m).DISCOVERER for name, m in modules.items() if find_spec(m)}
