"""Writes a first harness, for a repository that has none."""

from collections.abc import Iterator
from pathlib import Path

from fuzzgate.adopt.actions import Action, write
from fuzzgate.adopt.discovery import OwnTree
from fuzzgate.adopt.gitignore import make_committable
from fuzzgate.engines import starters
from fuzzgate.engines.starter import Starter, product_files

_CALLS = (
    "calls {callee}. Check that this suits, and commit a few small valid inputs as seeds: "
    "`fuzzgate doctor` says where."
)
_CALLS_NOTHING = (
    "fuzzes none of your code yet, so the gate exits 3. Make it call a function that reads "
    "untrusted input."
)


def write_starter(root: Path) -> Iterator[Action]:
    """In the language that the repository has most files of."""
    tree = OwnTree(root)

    def share(starter: Starter) -> tuple[int, int]:
        in_all = sum(file.endswith(starter.suffixes) for file in tree.files)
        return len(product_files(tree, starter.suffixes)), in_all

    draft = max(starters().values(), key=share).draft(tree)
    files = draft.files
    if any((root / path).exists() for path in files):
        # Such as the crate of another fuzzer.
        files = {path.replace("fuzz/", "fuzz-starter/", 1): text for path, text in files.items()}
    for path, text in files.items():
        yield Action("kept", path) if (root / path).exists() else write(root, path, text)
    yield from make_committable(root, [*files])
    advice = _CALLS.format(callee=draft.callee) if draft.callee else _CALLS_NOTHING
    harness = next(iter(files))
    yield Action("to do", f"no harness was found, so {harness} is a starter that {advice}")
