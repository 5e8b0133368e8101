"""A first harness in Rust, with the fuzz crate around it."""

import json
import posixpath
import re
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

from fuzzgate.engines.conventions import text_of
from fuzzgate.engines.starter import Candidate, Draft, Starter, candidates, first
from fuzzgate.system.sources import SourceTree

_MANIFEST = """\
[package]
name = "starter-fuzz"
version = "0.0.0"
edition = "2021"
publish = false

[package.metadata]
cargo-fuzz = true

[dependencies]
libfuzzer-sys = "0.4"
{dependency}
[[bin]]
name = "starter"
path = "fuzz_targets/starter.rs"
test = false
doc = false
bench = false

# Keeps this crate out of any workspace above it.
[workspace]
"""
_HARNESS = "//! {summary}\n#![no_main]\n\nuse libfuzzer_sys::fuzz_target;\n\n{function}"
_FUNCTION = "fuzz_target!(|data: {type}| {{\n    let _ = std::hint::black_box({call});\n}});\n"
_PLACEHOLDER = _FUNCTION.format(type="&[u8]", call="String::from_utf8_lossy(data)")
_INPUTS = {
    "&[u8]": ("&[u8]", "data"),
    "&str": ("&str", "data"),
    "Vec<u8>": ("&[u8]", "data.to_vec()"),
    "String": ("&str", "data.to_owned()"),
    "impl AsRef<[u8]>": ("&[u8]", "data"),
    "impl AsRef<str>": ("&str", "data"),
}
_LIFETIME = re.compile(r"<'\w+>|'\w+ ?")
_ONE_BOUND = re.compile(r"<(\w+): ?(AsRef<[^<>]+>)>(?=\()")
_CONDITIONAL = re.compile(r'#\[cfg\((?:feature *= *"([^"]+)"\))?.*\n(?:\s*(?:#|//).*\n)*.*')


@dataclass(frozen=True)
class _Crate:
    folder: PurePosixPath
    package: str
    library: str
    features: dict[str, list[str]]

    def as_built(self, code: str) -> str:
        """Without the items that need more than the default features."""
        enabled = ["default"]
        for feature in enabled:
            enabled += [more for more in self.features.get(feature, []) if more not in enabled]
        return _CONDITIONAL.sub(lambda item: item[0] if item[1] in enabled else "", code)


def draft(tree: SourceTree) -> Draft:
    summary = "A starter harness. Add your crate to fuzz/Cargo.toml, and call it below."
    drafts = (_calling(tree, candidate) for candidate in candidates(tree, (".rs",)))
    return first(drafts) or Draft(_files(summary, _PLACEHOLDER, dependency=""))


def _files(summary: str, function: str, dependency: str) -> dict[str, str]:
    return {
        "fuzz/fuzz_targets/starter.rs": _HARNESS.format(summary=summary, function=function),
        "fuzz/Cargo.toml": _MANIFEST.format(dependency=dependency),
    }


def _calling(tree: SourceTree, candidate: Candidate) -> Draft | None:
    function = candidate.function
    types = [_LIFETIME.sub("", parameter.type) for parameter in function.parameters]
    header = _LIFETIME.sub("", function.text)
    if bound := _ONE_BOUND.search(header):
        types = [f"impl {bound[2]}" if type == bound[1] else type for type in types]
        header = _ONE_BOUND.sub("", header)
    if len(types) != 1 or types[0] not in _INPUTS or re.search(r"\bself\b|fn \w+<", header):
        return None
    crate = _crate_of(tree, candidate.file)
    if not crate or not re.search(rf"\bfn {function.name}\b", crate.as_built(candidate.source)):
        return None
    if not (callee := _public_name(tree, crate, candidate)):
        return None
    type, argument = _INPUTS[types[0]]
    path = json.dumps(posixpath.relpath(crate.folder, "fuzz"), ensure_ascii=False)
    files = _files(
        f"Fuzzes `{callee}`.",
        _FUNCTION.format(type=type, call=f"{callee}({argument})"),
        f"{crate.package} = {{ path = {path} }}\n",
    )
    return Draft(files, callee)


def _crate_of(tree: SourceTree, file: str) -> _Crate | None:
    for folder in PurePosixPath(file).parents:
        with suppress(tomllib.TOMLDecodeError, KeyError):
            manifest = tomllib.loads(text_of(tree, str(folder / "Cargo.toml")))
            package, library = manifest["package"]["name"], manifest.get("lib", {})
            if not PurePosixPath(file).is_relative_to(folder / "src") or library.get("proc-macro"):
                return None
            name = library.get("name", package.replace("-", "_"))
            return _Crate(folder, package, name, manifest.get("features", {}))
    return None


def _public_name(tree: SourceTree, crate: _Crate, candidate: Candidate) -> str:
    """How another crate calls it."""
    function, block = candidate.function, candidate.function.parent
    is_public = re.match(r"pub (?:const )?fn ", function.text)
    if block is None:
        return _exported(tree, crate, candidate.file, function.name) if is_public else ""
    owner = re.fullmatch(r"impl (?:([\w:]*FromStr) for )?(\w+)", block.text)
    if not owner or block.parent or not (is_public or owner[1]):
        return ""
    is_declared = re.search(rf"(?m)^pub (?:struct|enum) {owner[2]}\b", candidate.source)
    if not is_declared or not (type := _exported(tree, crate, candidate.file, owner[2])):
        return ""
    return f"str::parse::<{type}>" if owner[1] else f"{type}::{function.name}"


def _exported(tree: SourceTree, crate: _Crate, file: str, item: str) -> str:
    """The path of a public item: through public modules, or where one of them uses it."""
    sources = crate.folder / "src"
    inside = PurePosixPath(file).relative_to(sources).with_suffix("")
    modules = [part for part in inside.parts if part not in ("lib", "mod")]
    path = [item]
    while modules:
        module = modules.pop()
        parent = sources.joinpath(*modules)
        names = (f"{parent}.rs", f"{parent}/mod.rs") if modules else (f"{sources}/lib.rs",)
        code = crate.as_built("".join(text_of(tree, name) for name in names))
        used = rf"(?m)^pub use (?:\w+::)*{module}::(?:\*|(?:[^;]*[{{,\s])?{path[0]}\s*[,;}}])"
        if re.search(used, code):
            continue
        if not re.search(rf"(?m)^pub mod {module};", code):
            return ""
        path.insert(0, module)
    return "::".join([crate.library, *path])


STARTER = Starter((".rs",), draft, _PLACEHOLDER)
