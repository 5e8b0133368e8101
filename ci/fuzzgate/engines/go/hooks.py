"""Adds our Go files to a package's tests, through an overlay that leaves the checkout alone."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from fuzzgate.engines.go.source import adds_seed, fuzz_functions
from fuzzgate.syntax import Language, parse

LISTER = "Fuzz_seedsOf"
"""Before a fuzz function's name: the function that writes out its `f.Add` seeds."""
COORDINATOR = "Fuzz_coordinatorOf"
"""Before a fuzz function's name: the function that fuzzes it without those seeds."""
RECOVERER = "Fuzz_recoveringOf"
"""Before a fuzz function's name: the function whose worker goes on after a failure."""

_COMPANIONS = f"""
func {LISTER}$name(f *fuzzgate_testing.F) {{ defer fuzzgateWriteSeeds(f); $name(f) }}
func {COORDINATOR}$name(f *fuzzgate_testing.F) {{ fuzzgateCoordinate(f) }}
func {RECOVERER}$name(f *fuzzgate_testing.F) {{ fuzzgateRecover(f, "$name"); $name(f) }}
"""


def write_overlay(overlay: Path, folder: Path, described: Mapping[str, Any]) -> dict[str, Path]:
    """For the package that `go list` described. Gives its fuzz functions, and the file of each."""
    functions: dict[str, Path] = {}
    contents: dict[Path, str] = {}
    for group, suffix in (("TestGoFiles", ""), ("XTestGoFiles", "_test")):
        sources = {
            file: file.read_bytes().decode(errors="surrogateescape")
            for file in map(folder.joinpath, described.get(group, []))
        }
        found = {
            function: file
            for file, source in sources.items()
            for function in fuzz_functions(source.split("\n"))
        }
        noting = {
            file: edited
            for file, source in sources.items()
            if (edited := _noting_seeds(source)) != source
        }
        if found or noting:
            package = f"{described['Name']}{suffix}"
            companions = "".join(Template(_COMPANIONS).substitute(name=name) for name in found)
            contents |= noting
            for stem, more in (("hooks", companions), ("recovery", "")):
                template = Template(files(__package__).joinpath(f"{stem}.go.txt").read_text())
                ours = folder / f"fuzzgate_{stem}{suffix}_test.go"
                contents[ours] = template.substitute(package=package) + more
        functions |= found
    replacements = {str(file): str(overlay.with_name(file.name)) for file in contents}
    for file, text in contents.items():
        overlay.with_name(file.name).write_bytes(text.encode(errors="surrogateescape"))
    overlay.write_text(json.dumps({"Replace": replacements}))
    return functions


def _noting_seeds(source: str) -> str:
    """Go does not record where a seed was added, so each `f.Add` gets a call before it."""
    lines = source.split("\n")
    adding = filter(adds_seed, parse(source, Language.GO).statements if ".Add(" in source else [])
    calls = Counter((found.line - 1, found.tokens[0].text) for found in adding)
    for (index, receiver), count in calls.items():
        call = rf"(?<![\w.]){receiver}\.Add\("
        edited, mentions = re.subn(call, rf"fuzzgateNoteSeed({receiver}); \g<0>", lines[index])
        # Any other mention is in a string or a comment.
        lines[index] = edited if mentions == count else lines[index]
    return "\n".join(lines)
