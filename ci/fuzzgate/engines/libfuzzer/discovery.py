"""Finds libFuzzer harnesses, each with a guessed build. `adoption.py` finds better ones."""

import re
from functools import partial
from pathlib import PurePosixPath

from fuzzgate.engines.conventions import LazyKeys, companions, is_alone, target_names, text_of
from fuzzgate.engines.discovery import Discoverer, Discovery
from fuzzgate.engines.libfuzzer import LibFuzzerTarget
from fuzzgate.engines.libfuzzer.adoption import with_builds
from fuzzgate.engines.libfuzzer.linking import SOURCES, Linker, is_harness
from fuzzgate.system.sources import SourceTree

_GUESSED = "the build is a guess from the harness's includes and calls"


def discover(tree: SourceTree) -> list[Discovery]:
    files = [
        file for file in tree.files if file.endswith(SOURCES) and is_harness(text_of(tree, file))
    ]
    linker = Linker(tree)

    def guess(name: str, file: str) -> dict[str, object]:
        around = companions(tree, name, file, alone=is_alone(file, files))
        return {"build": linker.build_of(file, name), **around}

    return [
        Discovery(name, file, LazyKeys(partial(guess, name, file)), _GUESSED)
        for file, name in target_names(files).items()
    ]


def covers(name: str, target: LibFuzzerTarget, found: Discovery) -> bool:
    """A build is any shell script, so a mention has to do."""
    if target.source and PurePosixPath(target.source) == PurePosixPath(found.file):
        return True
    stem = PurePosixPath(found.file).stem
    programs = (name, PurePosixPath(target.binary or name).name)
    mention = rf"(?<![\w.-]){re.escape(PurePosixPath(found.file).name)}(?![\w.])"
    is_compiled = found.file.endswith(SOURCES) and re.search(mention, target.build or "")
    patterns = re.findall(r"[\w./*-]*\*[\w./*-]*\.\w+", (target.build or "").replace("$SRC/", ""))
    is_globbed = any(PurePosixPath(found.file).match(pattern) for pattern in patterns)
    return found.name in programs or stem in programs or bool(is_compiled) or is_globbed


DISCOVERER = Discoverer(
    discover, covers, keys_from_name={"binary": "$OUT/{}"}, with_builds=with_builds
)
