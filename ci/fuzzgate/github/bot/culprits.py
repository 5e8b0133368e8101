"""What the nightly's bisections tell its issues. They come from a job that ran targets, so only
their commits' ids are used, and only those of the default branch."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from fuzzgate.disclosure import Disclosure
from fuzzgate.model.base import first_problem
from fuzzgate.model.bisection import Bisection, Conclusion
from fuzzgate.model.errors import ToolError
from fuzzgate.reports.bisection import conclusion
from fuzzgate.reports.links import Links, commit_link
from fuzzgate.system import ancestry

_LARGEST_BYTES = 64 * 1024
_TELLING = (Conclusion.COMMIT, Conclusion.OLDER, Conclusion.RANGE)


def read_bisections(folder: Path, root: Path, disclosure: Disclosure) -> Iterator[Bisection]:
    """Those that are worth a comment."""
    for file in sorted(folder.glob("*.json")):
        done = _read(file, disclosure)
        if not all(ancestry.is_ancestor(root, commit, "HEAD") for commit in done.suspects):
            raise ToolError(f"{file} names a commit that is not on this branch, and is refused.")
        is_close = done.conclusion is Conclusion.OUT_OF_TIME and done.count == len(done.suspects)
        if done.suspects and (done.conclusion in _TELLING or is_close):
            yield done


def comment(done: Bisection, links: Links) -> tuple[str, str]:
    """Its signature and its whole text. A bug that returns has another culprit, and so another."""
    signature = f"<!-- fuzzgate-bisection {done.suspects[0]} -->"
    how = "The nightly ran this finding's input on older commits, with `fuzzgate bisect`."
    return signature, f"{signature}\n{conclusion(done, partial(commit_link, links))}\n\n{how}"


def _read(file: Path, disclosure: Disclosure) -> Bisection:
    if file.stat().st_size > _LARGEST_BYTES:
        raise ToolError(f"{file} is over the limit of {_LARGEST_BYTES >> 10} KiB, and is refused.")
    try:
        return Bisection.model_validate_json(disclosure.open_input(file.read_bytes(), file.name))
    except ValidationError as invalid:
        raise ToolError(f"{file} is not a usable bisection: {first_problem(invalid)}.") from None
