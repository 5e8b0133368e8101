"""What an engine supplies to the conformance suite: one program with switchable bugs.

The program reads the file `$SRC/bugs` as it starts. Each letter in that file switches on a bug,
which an input shows by holding that letter:

    C  a crash in the function `first_bug`      H  an endless loop in `endless`
    D  another crash, in `second_bug`           M  1 GB of memory, touched
    X  a silent exit with code 0, on every input
    S  `first_bug` again, but only for `SECRET`, which a checksum hides from any fuzzer

The code under test is in another file than the harness.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce

from support.project import Project

SECRET = b"what only a test knows"
CHECKSUM = reduce(lambda total, byte: (31 * total + byte) % 2**31, SECRET, 0)


@dataclass(frozen=True)
class Kit:
    write: Callable[[Project], dict]
    """Writes the program, and gives the catalog entry of its target, which is named `t`."""
    library: str
    """The file with the code under test. Appending nonsense to it breaks the build."""
    needs: list[str] = field(default_factory=list)
    encode: Callable[[bytes], bytes] = bytes
    """The seed file that hands these bytes to the program."""
    corpus: str = "corpus/t"
    seconds: int = 2
    """Enough to find a one-byte bug on a busy machine."""
    hang_triage_seconds: int = 8
    """Enough to judge a hang on a busy machine. Minimizing may use all of it."""
    rss_limit_mb: int = 400
    names_functions: bool = True
    """False if failures have no stack."""
    exit_is_silent: bool = True
    """False for a black box, where exit code 0 is a clean run."""
    prunes: bool = True
    prepare: Callable = lambda monkeypatch: None
    """Changes the environment of each test."""
    toolchain: str = ""
    """What the report must say of the toolchain."""
