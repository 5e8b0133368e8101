"""Adds and removes a target's quarantine in the catalog's text, and leaves every other byte."""

import json
import re
from pathlib import Path

from ruamel.yaml.nodes import MappingNode, Node

from fuzzgate.model.catalog import Quarantine
from fuzzgate.model.errors import UsageError
from fuzzgate.store.catalog import parse_catalog
from fuzzgate.store.document import compose, encoding_of
from fuzzgate.system.checkout import CATALOG
from fuzzgate.system.files import write_atomic

_LINE_END = re.compile(r"\r\n?|\n")


def set_quarantine(root: Path, name: str, quarantine: Quarantine | None) -> None:
    path = (root / CATALOG).resolve()
    raw = path.read_bytes()
    encoding = encoding_of(raw)
    write_atomic(path, with_quarantine(raw.decode(encoding), name, quarantine).encode(encoding))


def with_quarantine(text: str, name: str, quarantine: Quarantine | None) -> str:
    before = parse_catalog(text).targets
    expected = before | {name: before[name].model_copy(update={"quarantine": quarantine})}
    by_hand = UsageError(
        f"{CATALOG}: `{name}` shares its keys with other entries through an anchor, so its "
        "quarantine cannot be changed alone. Edit the file by hand."
    )
    try:
        edited = _removed(text, name)
        if quarantine or parse_catalog(edited).targets[name].quarantine:
            edited = _inserted(edited, name, quarantine)
        after = parse_catalog(edited).targets
    except (UsageError, KeyError) as error:
        raise by_hand from error
    if [t.model_dump() for t in after.values()] != [t.model_dump() for t in expected.values()]:
        raise by_hand
    return edited


def _pair(mapping: Node | None, key: str) -> tuple[Node, Node]:
    pairs = mapping.value if isinstance(mapping, MappingNode) else []
    return {pair[0].value: pair for pair in pairs}[key]  # type: ignore[no-any-return]


def _entry(text: str, name: str) -> tuple[Node, MappingNode]:
    key, entry = _pair(_pair(compose(text, CATALOG), "targets")[1], name)
    if not isinstance(entry, MappingNode):
        raise KeyError(name)
    return key, entry


def _end(node: Node) -> int:
    """Where a value's own text ends: a block's end mark lies past the comments after it."""
    if isinstance(node, MappingNode) and not node.flow_style:
        return max(_end(part) for pair in node.value for part in pair)
    return int(node.end_mark.index)


def _removed(text: str, name: str) -> str:
    target_key, entry = _entry(text, name)
    has_own = any(key.value == "quarantine" for key, _ in entry.value)
    if not has_own or entry.start_mark.index < target_key.start_mark.index:
        return text
    key, value = _pair(entry, "quarantine")
    start = key.start_mark.index
    end = max(_end(value), key.end_mark.index)
    if entry.flow_style:
        return text[:start] + re.sub(r"^\s*,? *", "", text[end:])
    start = max(text.rfind(character, 0, start) for character in "\r\n") + 1
    line_end = _LINE_END.search(text, len(text[:end].rstrip()))
    return text[:start] + (text[line_end.end() :] if line_end else "")


def _inserted(text: str, name: str, quarantine: Quarantine | None) -> str:
    """With None, `quarantine: null` overrides one that the target inherits."""
    fields = quarantine.model_dump(mode="json", exclude_none=True) if quarantine else {}
    pairs = [f"{key}: {_scalar(value)}" for key, value in fields.items()]
    inline = f"quarantine: {{{', '.join(pairs)}}}" if pairs else "quarantine: null"
    key, entry = _entry(text, name)
    if entry.start_mark.index < key.start_mark.index:
        rest = re.sub(
            r"\*[^\s,}]+",
            lambda m: f"{{<<: {m[0]}, {inline}}}",
            text[key.end_mark.index :],
            count=1,
        )
        return text[: key.end_mark.index] + rest
    if entry.flow_style:
        start = text.index("{", entry.start_mark.index) + 1
        return f"{text[:start]}{inline}, {text[start:]}"
    column = entry.value[0][0].start_mark.column
    step = " " * (column - key.start_mark.column)
    lines = ["quarantine:", *(step + pair for pair in pairs)] if pairs else [inline]
    if not (line_end := _LINE_END.search(text, max(key.end_mark.index, _anchor_end(entry)))):
        raise KeyError(name)
    start, newline = line_end.end(), line_end[0]
    return text[:start] + "".join(" " * column + line + newline for line in lines) + text[start:]


def _anchor_end(entry: MappingNode) -> int:
    return int(entry.start_mark.index) if entry.anchor else 0


def _scalar(value: str) -> str:
    plain = re.fullmatch(r"\w[\w ./-]*", value, re.ASCII) and not value.endswith(" ")
    if plain and value.lower() != "null":
        return value
    # JSON's string syntax is YAML's too.
    return json.dumps(value, ensure_ascii=not value.isprintable())
