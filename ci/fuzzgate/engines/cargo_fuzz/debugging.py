"""A Rust target, built so that a debugger can show its variables."""

from fuzzgate.engines.cargo_fuzz import CargoFuzzTarget
from fuzzgate.engines.cargo_fuzz.crate import Crate
from fuzzgate.engines.debugging.unoptimized import debug_variant
from fuzzgate.engines.workspace import Builder


def unoptimized_rust(builder: Builder, target: CargoFuzzTarget) -> Builder:
    # cargo puts these after its profile's, and rustc takes the last.
    flags = f"{Crate(builder, target).rustflags} -Copt-level=0 -Cdebuginfo=2"
    return debug_variant(builder, target, env={**target.env, "RUSTFLAGS": flags})
