"""Finds harnesses that are written for AFL++."""

import re
from collections.abc import Sequence
from pathlib import Path

from fuzzgate.engines.afl import AflTarget
from fuzzgate.engines.conventions import LazyKeys
from fuzzgate.engines.discovery import Discoverer, Discovery
from fuzzgate.engines.libfuzzer.linking import Linker
from fuzzgate.system.sources import SourceTree

_USES_AFL = re.compile(r"^(?![ \t]*(?:#|//|\*)).*\b__AFL_(?:LOOP|INIT)[ \t]*\(", re.MULTILINE)
_SOURCES = (".c", ".cc", ".cpp", ".cxx")


def discover(tree: SourceTree) -> Sequence[Discovery]:
    """`LLVMFuzzerTestOneInput` is left to libFuzzer."""
    discoveries = []
    for path in (path for path in map(Path, tree.files) if path.suffix in _SOURCES):
        text = "\n".join(source.lines) if (source := tree.find(str(path))) else ""
        if "__AFL_" in text and _USES_AFL.search(text):
            discoveries.append(_guess(tree, path, text))
    return discoveries


def _guess(tree: SourceTree, path: Path, text: str) -> Discovery:
    name = re.sub(r"\W", "_", path.parent.name if path.stem == "main" else path.stem, flags=re.A)
    name = name[:100] or "main"
    takes_file = "argv[" in text and "__AFL_FUZZ_TESTCASE_BUF" not in text

    def keys() -> dict[str, object]:
        binary = {"binary": f"$OUT/{name} @@"} if takes_file else {}
        build = Linker(tree).build_of(str(path), name, runtime="")
        return {"engine": "afl", "build": build, **binary}

    note = "the build is a guess from the harness's includes and calls"
    return Discovery(name, str(path), LazyKeys(keys), note)


def covers(name: str, target: AflTarget, found: Discovery) -> bool:
    return name == found.name or Path(found.file).stem in f"{target.build} {target.binary}"


DISCOVERER = Discoverer(discover, covers, keys_from_name={"binary": "$OUT/{}"})
