"""rustc's source-based coverage, read by the LLVM release that rustc has inside."""

import re
import shutil
from pathlib import Path

from fuzzgate.engines.cargo_fuzz import CargoFuzzTarget
from fuzzgate.engines.cargo_fuzz.crate import Crate
from fuzzgate.engines.coverage import Meter, output_of, variant
from fuzzgate.engines.libfuzzer.coverage import NativeMeter
from fuzzgate.engines.llvm_cov import QUIET_BUILD
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError
from fuzzgate.system.machine import find_tool


def rust_meter(builder: Builder, target: CargoFuzzTarget) -> Meter:
    env = builder.environment()

    def rustc(option: str) -> str:
        return output_of(
            builder, [env.get("RUSTC", "rustc"), option], cwd=builder.path(target.fuzz_dir)
        )

    release = "".join(re.findall(r"LLVM version: (\d+)", rustc("-vV")))
    component = Path(rustc("--print=target-libdir").strip()).with_name("bin")

    def tool(name: str) -> str:
        found = shutil.which(component / name) or shutil.which(f"{name}-{release}")
        # rustup's component has no demangler, and any release's will do.
        if found := found or (find_tool(name) if name == "llvm-cxxfilt" else None):
            return str(found)
        raise ToolError(
            f"Rust's coverage needs the {name} of LLVM {release}. "
            f"Install it: `rustup component add llvm-tools`, or `apt-get install llvm-{release}`."
        )

    tool("llvm-cov")  # Before the build, which is long.
    flags = f"{Crate(builder, target).rustflags} -Cinstrument-coverage -Csymbol-mangling-version=v0"
    built = variant(builder, target, env={**target.env, **QUIET_BUILD, "RUSTFLAGS": flags})
    return NativeMeter(built, tool)
