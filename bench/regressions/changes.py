"""The changes to the programs. Each is `patches/NAME.patch`, which begins by naming its bug."""

from dataclasses import dataclass
from pathlib import Path

LOST_LIMIT = "lost limit"
SHALLOW = "off by one"
TESTED_FEATURE = "feature with a test"
UNTESTED_FEATURE = "feature with no test"
LOST_GUARD = "lost guard, syntax in tests"
OUT_OF_REACH = "checksum or rare state"


@dataclass(frozen=True)
class Change:
    name: str
    kind: str
    witness: bytes
    """Fails on the change and passes on the base. No fuzzer is given it."""

    @property
    def language(self) -> str:
        return self.name.partition("/")[0]

    @property
    def patch(self) -> Path:
        return Path(__file__).with_name("patches") / f"{self.name}.patch"


def _pdf_stream(entries: bytes, data: bytes) -> bytes:
    return b"071 0 obj <</Length %d %s>> stream\n%s\nendstream" % (len(data), entries, data)


CHANGES = [
    Change("c/nesting", LOST_LIMIT, b"071 0 obj " + b"[" * 500_000),
    Change("c/name-length", LOST_LIMIT, b"071 0 obj /" + b"a" * 9000),
    Change("c/escape", SHALLOW, b"071 0 obj (\\"),
    Change("c/run-length", TESTED_FEATURE, _pdf_stream(b"/Filter /RunLengthDecode", b"\x09ab")),
    Change(
        "c/predictor", LOST_GUARD, _pdf_stream(b"/DecodeParms <</Predictor 2 /Columns 3>>", b"abcd")
    ),
    Change("c/probing", OUT_OF_REACH, b"071244 0 obj null endobj 1667 0 obj null endobj"),
    Change("go/name-length", LOST_LIMIT, b"a." * 200 + b" NS ns1"),
    Change("go/comment", SHALLOW, b"; the end"),
    Change("go/generate", TESTED_FEATURE, b"$GENERATE 1-2/0 host$ NS ns1"),
    Change("go/caa", UNTESTED_FEATURE, b"@ CAA 0"),
    Change("go/opaque", LOST_GUARD, b"host TYPE1 \\# 999 00"),
    Change("go/key-tag", OUT_OF_REACH, b"@ DNSKEY 257 3 8 /wEA\n@ DS 779 8 1 00"),
    Change("python/nesting", LOST_LIMIT, b"=" + b"(" * 2000),
    Change("python/digits", LOST_LIMIT, b"=" + b"9" * 400),
    Change("python/operator", SHALLOW, b"=1<"),
    Change("python/choose", TESTED_FEATURE, b"=CHOOSE(2,1)"),
    Change("python/median", UNTESTED_FEATURE, b"=MEDIAN()"),
    Change("rust/nesting", LOST_LIMIT, b"\xc1" * 500_000),
    Change("rust/break", SHALLOW, b"\x9f"),
    Change("rust/date", TESTED_FEATURE, b"\xd9\x03\xec\x6a2024-00-01"),
    Change("rust/address", UNTESTED_FEATURE, b"\xd9\x01\x04\x41\x00"),
    Change("rust/sealed", OUT_OF_REACH, b"\xd9\x9f\xc4\x47\x2d\x07\xb6\x35\x02\x09\x00"),
]
