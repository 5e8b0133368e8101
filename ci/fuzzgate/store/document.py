"""Reads YAML as people save it, and reports mistakes by line.

Every scalar stays text until a model gives it a type, so `1234e56` and `3.10` survive.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode
from ruamel.yaml.reader import Reader

from fuzzgate.model.base import NAME_PATTERN
from fuzzgate.model.errors import UsageError

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 32
MAX_VALUES = 200_000

_STANDARD_TAG = "tag:yaml.org,2002:"
_NAME_RULE = "use up to 100 letters, digits, `_`, `-` and `.`, and do not start with `-` or `.`"
_SYNTAX_RULE = (
    "Use plain spaces, not tabs or no-break spaces, and quote a value that holds `: ` "
    "or starts with a symbol"
)
_MERGE_MARKER = re.compile(r"([<>|])\1{6,}(?: |$)|={7,}$")

M = TypeVar("M", bound=BaseModel)
KeyPath = tuple[str | int, ...]


def read_limited(path: Path, name: str) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{name}: cannot be read: {error.strerror}") from error


def encoding_of(content: bytes) -> str:
    """As YAML tells it, by the byte order mark."""
    return str(Reader(content).encoding)


def nearest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown word."""
    choices = sorted(choices)
    if close := get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean `{close[0]}`?"
    return f"Choose from: {', '.join(choices[:40])}{', …' if choices[40:] else ''}."


def keys_of(model: type[BaseModel]) -> list[str]:
    return [declared.alias or name for name, declared in model.model_fields.items()]


def compose(content: bytes | str, name: str) -> Node | None:
    if len(content) > MAX_BYTES:
        raise UsageError(f"{name}: is over the limit of {MAX_BYTES >> 20} MiB. Make it smaller.")
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_DEPTH
    # YAML allows an anchor to be defined again.
    yaml.composer.warn_double_anchors = False
    try:
        node: Node | None = yaml.compose(content)
    except MaxDepthExceededError as error:
        raise UsageError(f"{name}: is nested over {MAX_DEPTH} levels deep. Flatten it.") from error
    except MarkedYAMLError as error:
        _refuse_merge_markers(content, name)
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        context = (
            f" {error.context} from line {error.context_mark.line + 1}"
            if error.context_mark
            else ""
        )
        problem = f"is not valid YAML: {error.problem}{context}"
        raise UsageError(f"{name}:{line}: {problem}. {_SYNTAX_RULE}.") from error
    except (YAMLError, ValueError, OverflowError, AssertionError) as error:
        cause = " ".join(str(error).split("\n")[0].split())
        raise UsageError(f"{name}: is not valid YAML: {cause}. Save it as UTF-8 text.") from error
    return node


def _refuse_merge_markers(content: bytes | str, name: str) -> None:
    text = content if isinstance(content, str) else content.decode(encoding_of(content), "replace")
    for number, line in enumerate(text.removeprefix("\ufeff").splitlines(), 1):
        if _MERGE_MARKER.match(line):
            raise UsageError(
                f"{name}:{number}: has a merge conflict. Keep the lines that you want, and remove "
                "git's markers: the lines that start with <<<<<<<, ======= and >>>>>>>."
            )


@dataclass
class Document:
    name: str
    data: Any = None
    lines: dict[KeyPath, int] = field(default_factory=dict)
    _values: int = 0

    @classmethod
    def parse(cls, content: bytes | str, name: str) -> "Document":
        document = cls(name)
        if node := compose(content, name):
            document.data = document._convert(node, (), 0)
        return document

    def error(self, path: KeyPath, problem: str) -> UsageError:
        known = next(
            (path[:end] for end in range(len(path), 0, -1) if path[:end] in self.lines), ()
        )
        key = f" {'.'.join(map(str, path))}:" if path else ""
        return UsageError(f"{self.name}:{self.lines.get(known, 1)}:{key} {problem}")

    def mapping(self, path: KeyPath, value: object) -> dict[str, Any]:
        if not isinstance(value, dict | None):
            raise self.error(path, "must be `key: value` lines. Check the colons and indentation.")
        return value or {}

    def validate(
        self,
        model: type[M],
        data: Mapping[str, object],
        place_of: Mapping[str, KeyPath] | KeyPath = (),
    ) -> M:
        """`place_of` is where the data stands, or for each key if they come from several places."""
        try:
            return model.model_validate(data, by_name=False)
        except ValidationError as invalid:
            problems = []
            # A mistyped key also shows as a missing one; the first message should be the cause.
            errors = sorted(invalid.errors(), key=lambda e: e["type"] != "extra_forbidden")
            for error in errors[:10]:
                inner = tuple(part for part in error["loc"] if part != "[key]")
                outer = place_of
                if isinstance(outer, Mapping):
                    outer = outer.get(str(inner[0]) if inner else "", outer[""])
                problems.append(str(self.error((*outer, *inner), _explain(model, inner, error))))
            raise UsageError("\n".join(problems)) from None

    def _convert(self, node: Node, path: KeyPath, depth: int) -> Any:
        self._values += 1
        if self._values > MAX_VALUES or depth > MAX_DEPTH:
            raise self.error(
                path[:2],
                f"its aliases expand past the limits of {MAX_VALUES:,} values and {MAX_DEPTH} "
                "levels. Use fewer of them.",
            )
        if not str(node.tag).startswith(_STANDARD_TAG) or "python/" in str(node.tag):
            raise self.error(
                path, f"has the tag {node.tag}. Put a value that starts with ! in quotes."
            )
        if isinstance(node, ScalarNode):
            return None if node.tag == f"{_STANDARD_TAG}null" else _joined(node.value)
        if isinstance(node, MappingNode):
            return self._convert_mapping(node, path, depth)
        self.lines |= {(*path, n): item.start_mark.line + 1 for n, item in enumerate(node.value)}
        return [self._convert(item, (*path, n), depth + 1) for n, item in enumerate(node.value)]

    def _convert_mapping(self, node: MappingNode, path: KeyPath, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in sorted(
            node.value, key=lambda pair: pair[0].tag != f"{_STANDARD_TAG}merge"
        ):
            if not isinstance(key, ScalarNode):
                raise self.error(path, "has a key that is not text. Put a value with { in quotes.")
            if key.tag == f"{_STANDARD_TAG}merge":
                for source in (
                    [value] if isinstance(value, MappingNode | ScalarNode) else value.value
                ):
                    merged = self.mapping(path, self._convert(source, path, depth + 1)) | merged
                continue
            self.lines[*path, key.value] = key.start_mark.line + 1
            if key.value in own:
                raise self.error((*path, key.value), "is given twice. Remove or rename one.")
            own[key.value] = self._convert(value, (*path, key.value), depth + 1)
        return merged | own


def _joined(text: str) -> str:
    """JSON escapes an emoji as two halves, which ruamel.yaml leaves apart."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _explain(model: type[BaseModel], path: KeyPath, error: Any) -> str:
    context = error.get("ctx", {})
    match error["type"]:
        case "extra_forbidden":
            return f"unknown key. {nearest(str(path[-1]), keys_of(_model_at(model, path[:-1])))}"
        case "missing":
            return "is required. Add it."
        case "less_than_equal" if path == ("version",):
            return "was written for a later fuzzgate. Upgrade fuzzgate."
        case "string_pattern_mismatch" if context["pattern"] == NAME_PATTERN:
            return f"is not a safe name: {_NAME_RULE}."
        case "string_pattern_mismatch" if not error["input"].strip():
            return "is empty. Give it a value, or leave it out."
        case "model_type" | "dict_type":
            return "must be `key: value` lines. Check the colons and indentation."
        case kind if kind.startswith("date_"):
            return f"should be a date written as YYYY-MM-DD; found {error['input']!r:.80}."
        case "value_error":
            return f"{context['error']}."
    return f"{error['msg'].replace('Input should', 'should')}; found {error['input']!r:.80}."


def _model_at(model: type[BaseModel], path: KeyPath) -> type[BaseModel]:
    for key in path:
        annotations = [
            f.annotation for name, f in model.model_fields.items() if key in (name, f.alias)
        ]
        while annotations:
            annotation = annotations.pop()
            if isinstance(annotation, type) and issubclass(annotation, BaseModel):
                model = annotation
                break
            annotations += get_args(annotation)
    return model
