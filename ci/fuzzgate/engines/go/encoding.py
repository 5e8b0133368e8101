"""Go's corpus files: a header, then one typed literal for each argument of the fuzz function."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

HEADER = b"go test fuzz v1"
BYTES, STRING = "[]byte", "string"

_LINE = re.compile(r"(\[\]byte|[\w.]+)[ \t]*\((.*)\)[ \t]*(?://.*)?", re.ASCII)
_ALIASES = {
    "[]uint8": BYTES,
    "byte": "uint8",
    "rune": "int32",
    "math.Float32frombits": "float32",
    "math.Float64frombits": "float64",
}
_NUMBER = re.compile(r"bool|u?int(?:8|16|32|64)?|float(?:32|64)")
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*+)"|`([^`]*)`')
_ESCAPE = re.compile(rb"\\(x[0-9a-fA-F]{2}|[0-3][0-7]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)")
_NAMED = dict(zip('abfnrtv\\"', '\a\b\f\n\r\t\v\\"', strict=True))
_NAMES = {character: name for name, character in _NAMED.items()}


@dataclass(frozen=True)
class Argument:
    type: str
    value: bytes | str
    """The content of a `string` or a `[]byte`; for any other type, its line as written."""

    def __str__(self) -> str:
        return self.value if isinstance(self.value, str) else f"{self.type}({_quote(self.value)})"


def type_name(written: str) -> str:
    return _ALIASES.get(written, written)


def parse(data: bytes) -> list[Argument]:
    """Raises `ValueError`. Whether a number is in range is left for Go to say."""
    header, *lines = data.removeprefix(b"\xef\xbb\xbf").split(b"\n")
    if header.removesuffix(b"\r") != HEADER:
        raise ValueError(f"its first line is not `{HEADER.decode()}`")
    arguments = [_argument(line.strip().decode()) for line in lines if line.strip()]
    if not arguments:
        raise ValueError("it holds no value")
    return arguments


def render(arguments: Sequence[Argument]) -> bytes:
    return HEADER + "".join(f"\n{argument}" for argument in arguments).encode() + b"\n"


def zeros(types: Sequence[str]) -> bytes:
    def zero(name: str) -> bytes | str:
        return b"" if name in (BYTES, STRING) else f"{name}({'false' if name == 'bool' else 0})"

    return render([Argument(name, zero(name)) for name in types])


def fit(data: bytes, types: Sequence[str]) -> list[Argument]:
    """The arguments for a function of these types. Any other file is one text argument."""
    if tuple(types) in ((BYTES,), (STRING,)) and HEADER not in data[: len(HEADER) + 3]:
        return [Argument(types[0], data)]
    arguments = parse(data)
    if (held := [argument.type for argument in arguments]) != list(types):
        raise ValueError(f"it holds ({', '.join(held)})")
    return arguments


def texts(arguments: Sequence[Argument]) -> list[bytes]:
    return [argument.value for argument in arguments if isinstance(argument.value, bytes)]


def with_texts(arguments: Sequence[Argument], values: Sequence[bytes]) -> list[Argument]:
    rest = iter(values)
    return [replace(a, value=next(rest)) if isinstance(a.value, bytes) else a for a in arguments]


def _argument(line: str) -> Argument:
    call = _LINE.fullmatch(line)
    name = type_name(call[1]) if call else ""
    if call and name in (BYTES, STRING) and (quoted := _QUOTED.fullmatch(call[2].strip())):
        raw = quoted[2] is not None
        content = quoted[2].replace("\r", "").encode() if raw else _unquote(quoted[1])
        return Argument(name, content)
    if _NUMBER.fullmatch(name):
        return Argument(name, line)
    raise ValueError(f"{line[:60]!r} is not a value of a type that Go fuzzes")


def _unquote(text: str) -> bytes:
    def character(escape: re.Match[bytes]) -> bytes:
        code = escape[1].decode("latin-1")
        if len(code) == 1:
            if code not in _NAMED:
                raise ValueError(f"a string has the unknown escape {escape[0]!r}")
            return _NAMED[code].encode()
        if code[0] not in "uU":
            return bytes([int(code[1:], 16) if code[0] == "x" else int(code, 8)])
        return chr(min(int(code[1:], 16), 0x110000)).encode()

    return _ESCAPE.sub(character, text.encode())


def _quote(value: bytes) -> str:
    """As Go's `%q` does."""
    text = value.decode(errors="surrogateescape")
    return f'"{text.translate({ord(found): _escaped(found) for found in set(text)})}"'


def _escaped(character: str) -> str:
    code = ord(character)
    if character in _NAMES:
        return f"\\{_NAMES[character]}"
    if character.isprintable():
        return character
    if code < 0x80 or 0xDC80 <= code <= 0xDCFF:
        return f"\\x{code & 0xFF:02x}"
    return f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"
