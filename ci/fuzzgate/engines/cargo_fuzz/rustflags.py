"""The flags that cargo would give rustc. cargo-fuzz sets `RUSTFLAGS`, and that hides them."""

import json
import re
from pathlib import Path

from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError
from fuzzgate.system.files import sha256, user_cache, write_atomic

# Cargo tells a build script the outcome of all its variables, files and `cfg` tables.
_PROBE = {
    "Cargo.toml": '[package]\nname = "probe"\nversion = "0.0.0"\n[lib]\npath = "lib.rs"\n'
    "[workspace]\n",
    "lib.rs": "//! Empty.\n",
    "build.rs": "fn main() {\n"
    '    let flags = std::env::var("CARGO_ENCODED_RUSTFLAGS").unwrap();\n'
    '    println!("cargo:rerun-if-changed=build.rs\\ncargo:rustc-env=FLAGS=<{}>", flags);\n'
    "}\n",
}
_ANSWER = re.compile(r'\["FLAGS",("<.*>")\]')


def configured_rustflags(builder: Builder, folder: Path, host: str) -> str:
    """Those for a build that starts in `folder`, as a value of `RUSTFLAGS`."""
    probe = builder.work / "rustflags"
    for name, text in _PROBE.items():
        if not (probe / name).exists():
            write_atomic(probe / name, text.encode())
    places = [f"--manifest-path={probe}/Cargo.toml", f"--target-dir={probe}/target"]
    argv = ["cargo", "check", "--message-format=json", f"--target={host}", *places]
    env = {"CARGO_BUILD_BUILD_DIR": f"{probe}/target"}
    log = builder.step(argv, "asking cargo for its rustflags", cwd=folder, env=env)
    if not (answer := _ANSWER.search(log)):
        raise ToolError("cargo did not say what its rustflags are. Try a newer cargo.", log)
    return " ".join(map(_one_word, json.loads(answer[1])[1:-1].split("\x1f")))


def _one_word(flag: str) -> str:
    """`RUSTFLAGS` has no quoting, but rustc reads `@FILE`."""
    if " " not in flag:
        return flag
    file = user_cache() / "rustflags" / sha256(flag.encode())
    write_atomic(file, flag.encode())
    return f"@{file}"
