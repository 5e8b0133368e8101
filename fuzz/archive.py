"""An archive is refused with a clear error, or unpacks within its limits and its own folders.

Inputs are quoted-printable, so that the seeds are text. Any other byte stands for itself.
"""

import binascii
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["fuzzgate.store", "zipfile", "tarfile"]):
    from fuzzgate.model.errors import ToolError
    from fuzzgate.store import bundle
    from fuzzgate.store.archive import Limits, extract_only, members
    from fuzzgate.store.corpus import files_in, input_name

LIMITS = Limits(files=20, total_mb=2, file_mb=1)


def test_one_input(data: bytes) -> None:
    content = binascii.a2b_qp(data)
    with tempfile.TemporaryDirectory() as scratch:
        archive = Path(scratch, "a.zip" if content.startswith(b"PK") else "a.tar")
        archive.write_bytes(content)
        with suppress(ToolError):
            assert LIMITS.allow(len(member) for _, member in members(archive, LIMITS))
        with suppress(ToolError):
            bundle.unpack(archive, Path(scratch), [bundle.Section.CORPUS], ["t"], LIMITS)
        for file in set(files_in(Path(scratch))) - {archive}:
            assert file == Path(scratch, "corpus", "t", input_name(file.read_bytes()))
        with suppress(ToolError):
            extract_only(archive, only := Path(scratch, "only"), LIMITS.file_mb)
            assert LIMITS.allow([only.stat().st_size])


if __name__ == "__main__":
    atheris.Setup(sys.argv, test_one_input)
    atheris.Fuzz()
