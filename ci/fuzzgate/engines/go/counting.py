"""The second build of a Go test, which counts the lines of the repository's packages."""

import re
from collections.abc import Iterable
from pathlib import Path

from fuzzgate.engines.coverage import output_of, variant
from fuzzgate.engines.go import GoTarget
from fuzzgate.engines.workspace import Builder

_OWN_FILES = (
    "{{if and .Module (or .Module.Main .Module.Replace)}}{{$p := .}}"
    "{{range .GoFiles}}{{$p.ImportPath}}\t{{$p.Dir}}\t{{.}}\n{{end}}"
    "{{range .CgoFiles}}{{$p.ImportPath}}\t{{$p.Dir}}\t{{.}}\n{{end}}{{end}}"
)


def go_output(builder: Builder, target: GoTarget, *arguments: str) -> str:
    folder = target.folder(builder.source)
    env = builder.environment({"PWD": str(folder)})
    return output_of(builder, ["go", *arguments], cwd=folder, env=env)


def linked_files(builder: Builder, target: GoTarget) -> dict[str, str]:
    """The repository's own, each under the name that a coverage profile gives it."""
    tags = [arg for arg in target.args if re.match(r"--?(tags|mod)=", arg)]
    listing = go_output(builder, target, "list", "-e", "-deps", "-test", *tags, "-f", _OWN_FILES)
    rows = (line.split("\t") for line in listing.split("\n") if line)
    return {
        f"{package.split()[0]}/{name}": str(file.relative_to(builder.source))
        for package, folder, name in rows
        if (file := Path(folder, name)).is_relative_to(builder.source)
        and name.endswith(".go")
        and not name.endswith("_test.go")
    }


def counting_variant(builder: Builder, target: GoTarget, files: Iterable[str]) -> Builder:
    packages = ",".join(sorted({name.rpartition("/")[0] for name in files}))
    flags = ["-cover", "-covermode=count", f"-coverpkg={packages}"]
    return variant(builder, target, args=[*flags, *target.args])
