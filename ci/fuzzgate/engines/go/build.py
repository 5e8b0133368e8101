"""Builds a package's instrumented test binary, once for all its fuzz functions."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from fuzzgate.engines.go import GoTarget
from fuzzgate.engines.go.hooks import write_overlay
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError

_RUN_FLAG = re.compile(r"--?(?:test\.|(?=(?:fuzzminimizetime|short)\b))")
_LINKER_FLAG = re.compile(r"--?ldflags=")


@dataclass(frozen=True)
class Package:
    folder: Path
    binary: Path
    release: tuple[int, ...]
    functions: dict[str, Path]
    """The fuzz functions, and the file of each."""
    run_flags: list[str]


def package_of(builder: Builder, target: GoTarget) -> Package:
    return builder.workspace.once((builder.out, "go"), lambda: _build_package(builder, target))


def _build_package(builder: Builder, target: GoTarget) -> Package:
    folder = target.folder(builder.source)
    if not folder.is_dir():
        raise ToolError(f"there is no package {target.package}. Correct the `package` key.")
    args = [builder.expand(arg) for arg in target.args]
    flags = [arg for arg in args if not _RUN_FLAG.match(arg) and not _LINKER_FLAG.match(arg)]
    flags += ["-race"] if builder.leg.sanitizer == "race" else []

    def go(*arguments: str | Path) -> str:
        what = f"`go {arguments[0]}`"
        return builder.step(["go", *arguments], what, cwd=folder, env={"PWD": str(folder)})

    version = re.search(r"go version go([\d.]*\d)", go("version"))
    release = tuple(map(int, version[1].split("."))) if version else (2,)
    # Lines about downloads may come first.
    listing = go("list", "-e", "-json", *flags, ".")
    described, _ = json.JSONDecoder().raw_decode(listing, listing.index("{\n"))
    overlay = builder.work / "overlay.json"
    functions = write_overlay(overlay, folder, described)
    linker = [arg.partition("=")[2] for arg in args if _LINKER_FLAG.match(arg)]
    linker += ["-checklinkname=0"] if release >= (1, 23) else []
    if builder.checkout.base_of:
        modules = "{{with .Module}}{{if or .Main .Replace}}{{.Dir}}{{end}}{{end}}"
        _require_base_modules(builder, go("list", "-deps", "-test", "-f", modules, *flags, "."))
    # Go links anew unless it finds its last output, with the same build id.
    binary = builder.work / "fuzz.test"
    ours = [f"-overlay={overlay}", f"-ldflags={' '.join(linker)}", "-trimpath=false"]
    go("test", "-c", "-fuzz=.", "-vet=off", *flags, *ours, "-o", binary, ".")
    run_flags = [_RUN_FLAG.sub("-test.", arg, count=1) for arg in args if _RUN_FLAG.match(arg)]
    return Package(folder, binary, release, functions, run_flags)


def _require_base_modules(builder: Builder, folders: str) -> None:
    """A `replace` or a `go.work` may lead from the base's worktree back to today's code."""
    assert builder.checkout.base_of
    for folder in map(Path, map(os.path.realpath, filter(os.path.isabs, folders.split("\n")))):
        if folder.is_relative_to(builder.checkout.base_of.root):
            raise ToolError(f"it would use today's {folder}. Make that module's path relative.")
