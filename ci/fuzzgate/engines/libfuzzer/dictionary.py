"""Dictionary files. We check them before libFuzzer does, which would exit without naming one."""

import codecs
import re
from collections.abc import Iterable
from pathlib import Path

from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError
from fuzzgate.system.files import sha256, write_atomic

_ENTRY = re.compile(rb'[^"]*"((?:[^\\]|\\[\\"]|\\x[0-9a-fA-F]{2})*+)')


def as_entries(words: Iterable[bytes]) -> bytes:
    """In the form that AFL++ reads too."""
    return b"".join(b'"%b"\n' % b"".join(b"\\x%02x" % byte for byte in word) for word in words)


def checked_dictionary(builder: Builder) -> Path | None:
    """A copy without what libFuzzer refuses for no good reason: a BOM, or an empty word or file."""
    if not (written := builder.leg.target.dictionary):
        return None
    lines = builder.file(written, "dict").read_bytes().removeprefix(codecs.BOM_UTF8).splitlines()
    entries = []
    for number, line in enumerate(map(bytes.strip, lines), start=1):
        if not line or line.startswith(b"#"):
            continue
        if not (line.endswith(b'"') and (entry := _ENTRY.fullmatch(line[:-1]))):
            raise ToolError(
                f"{written}, line {number}: libFuzzer cannot read this word. Write it as "
                r'name="value", in which the only escapes are \\, \" and \xNN.'
            )
        entries += [line + b"\n"] if entry[1] else []
    if not entries:
        return None
    content = b"".join(entries)
    copy = builder.checkout.state / "dictionaries" / f"{sha256(content)[:12]}.dict"
    write_atomic(copy, content)
    return copy
