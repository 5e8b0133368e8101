"""The files that go into a fuzz test's binary, as `go list` names them."""

import re
from pathlib import Path

from fuzzgate.engines.abilities import Sources
from fuzzgate.engines.coverage import output_of
from fuzzgate.engines.go.function import FuzzFunction

# An edit to its build constraint would bring an ignored file in.
_KINDS = ("GoFiles", "CgoFiles", "IgnoredGoFiles", "EmbedFiles", "SFiles")
_ROWS = "".join(
    f"{{{{range .{kind}}}}}{kind} {{{{$.Dir}}}}/{{{{.}}}}\n{{{{end}}}}" for kind in _KINDS
)
_CHOOSES_FILES = re.compile(r"--?(?:tags|mod|modfile|race|msan|asan)\b")


def sources_of(function: FuzzFunction) -> Sources:
    builder = function.builder
    flags = [builder.expand(arg) for arg in builder.leg.target.args if _CHOOSES_FILES.match(arg)]
    flags += ["-race"] if builder.leg.sanitizer == "race" else []
    template = f"{{{{if not .Standard}}}}{_ROWS}{{{{end}}}}"
    argv = ["go", "list", "-deps", "-test", *flags, "-f", template, "."]
    listing = output_of(builder, argv, cwd=function.package.folder, env=function.env)
    rows = [line.split(" ", 1) for line in listing.split("\n") if line]
    # C and assembly can include any file.
    includes = any(kind in ("CgoFiles", "SFiles") for kind, _ in rows)
    return Sources([Path(file) for _, file in rows], [".go"] if includes else [])
