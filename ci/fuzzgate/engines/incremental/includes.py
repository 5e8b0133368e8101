"""Which C and C++ files a change reaches, for checking a build system's own answer."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

C_FAMILY = (".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".hxx", ".inc", ".inl", ".ipp")

_INCLUDED = re.compile(rb'^[ \t]*#.*?include\w*[ \t(]*["<](?:[^">\n]*/)?([^">\n]+)[">]', re.M)


def includers(changed: Iterable[str], files: Iterable[str], top: Path) -> set[str]:
    """Those of `files` that include a changed file, also through others. Folders do not count."""
    included_by = defaultdict(set)
    for file in (file for file in files if file.endswith(C_FAMILY)):
        with suppress(OSError):
            for name in _INCLUDED.findall((top / file).read_bytes()):
                included_by[name.decode(errors="surrogateescape")].add(file)
    reached: set[str] = set()
    waiting = list(changed)
    while waiting:
        more = included_by[waiting.pop().rpartition("/")[2]] - reached
        reached |= more
        waiting += more
    return reached
