"""The engines. Nothing outside this package knows an engine's name.

Each has a package, whose parts load on demand to keep start-up quick: its catalog keys in
`__init__.py`, its `Engine` in `engine.py`, how it finds harnesses in `discovery.py`, and how it
writes a first one in `starter.py`.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from fuzzgate.model.catalog import Target

if TYPE_CHECKING:
    from fuzzgate.engines.discovery import Discoverer
    from fuzzgate.engines.protocol import Engine
    from fuzzgate.engines.starter import Starter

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
    return _of_each_engine("discovery", "DISCOVERER")


def starters() -> "dict[str, Starter]":
    return _of_each_engine("starter", "STARTER")


def _of_each_engine(module: str, constant: str) -> dict[str, Any]:
    """Of those that have the module."""
    paths = {name: f"{__name__}.{package}.{module}" for name, package in ENGINES.items()}
    return {name: getattr(import_module(p), constant) for name, p in paths.items() if find_spec(p)}
