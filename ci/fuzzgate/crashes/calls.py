"""Frames, read against the source."""

import re
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property, lru_cache

from fuzzgate.crashes.runtime import Runtime
from fuzzgate.crashes.text import one_line
from fuzzgate.model.failure import Frame, Location, SourceFile, Sources, Stack
from fuzzgate.syntax import Function, Language, Outline, Statement, language_of, parse

_CLOSURE = re.compile(r"\$_\d|\blambda\d*\b|^operator\(\)|\.func\d")


class Owner(Enum):
    REPOSITORY = auto()
    OTHER = auto()
    """A dependency, or a program whose source is not here."""
    RUNTIME = auto()


@dataclass(frozen=True, eq=False)
class Call:
    frame: Frame
    runtime: Runtime
    source: SourceFile | None
    owner: Owner
    dependency: str
    is_entry: bool = False

    @cached_property
    def outline(self) -> Outline:
        language = language_of(self.frame.file) or self.runtime.language
        return _outline(tuple(self.source.lines) if self.source else (), language)

    @cached_property
    def statements(self) -> list[Statement]:
        return statements_at(self.outline, self.frame.line)

    @cached_property
    def function(self) -> Function | None:
        on_line = self.statements or self.outline.lines.get(self.frame.line, [])
        around = [
            b for found in on_line for b in (found, *found.blocks()) if isinstance(b, Function)
        ]
        if on_line:
            # A line may hold both a closure and the call that it is passed to.
            is_closure = bool(_CLOSURE.search(self.frame.function))
            return min(around, key=lambda found: found.is_closure != is_closure, default=None)
        # An optimizer that merges two lines' code gives it no line.
        name = self.runtime.function_name(self.frame.function).rpartition(":")[2]
        return next((found for found in self.outline.functions if found.name == name), None)

    @cached_property
    def work(self) -> list[Statement]:
        """The function's statements, less the assertions that held: adding one changes nothing."""
        asserts = self.runtime.asserts.match
        statements = self.function.walk() if self.function else ()
        return [found for found in statements if not asserts(found.text)]

    @cached_property
    def namesakes(self) -> tuple[Statement, ...]:
        """The code that shares the call's name: its function, with its overloads and closures."""
        return _namesakes(self.outline, self.function, self.runtime)

    @cached_property
    def name(self) -> str:
        anonymous = self.runtime.anonymous
        if self.function and anonymous and anonymous.search(self.frame.function):
            return one_line(self.runtime.separator.join(self.function.path), 200)
        return self.plain_name

    @cached_property
    def plain_name(self) -> str:
        """The name, though it may not say in which function a closure lies."""
        if self.runtime.declared_name and self.function:
            return self.runtime.declared_name(self.function)
        name = self.runtime.function_name(self.frame.function)
        return one_line(name or (self.function.name if self.function else ""), 200)

    @cached_property
    def key(self) -> tuple[str, str, str]:
        """Equal for two calls of one function. Two closures may have one symbol."""
        name = self.name if _CLOSURE.search(self.frame.function) else ""
        return self.frame.function, self.frame.file, name

    @cached_property
    def as_entry(self) -> "Call":
        return replace(self, is_entry=True)

    def at(self, line: int) -> "Call":
        return replace(self, frame=replace(self.frame, line=line))

    @cached_property
    def location(self) -> Location:
        line = self.frame.line
        lines = self.source.lines if self.source else ()
        path = self.source.path if self.source else None
        return Location(
            function=self.name,
            file=one_line(path or self.frame.file or self.frame.module),
            line=line,
            text=one_line(lines[line - 1], 200) if 0 < line <= len(lines) else "",
            own=path is not None,
        )


def resolve(stack: Stack, runtime: Runtime, sources: Sources) -> list[Call]:
    """The stack's calls, innermost first, down to the harness's entry function."""
    known = {frame: _call(frame, runtime, sources) for frame in dict.fromkeys(stack)}
    calls = [known[frame] for frame in stack if frame.function or frame.file]
    for index, call in enumerate(calls):
        if runtime.entry and runtime.entry.fullmatch(call.frame.function):
            return [*calls[:index], call.as_entry]
    while len(calls) > 1 and calls[-1].owner is Owner.RUNTIME and program(calls):
        calls.pop()
    if calls and not runtime.entry:
        calls[-1] = calls[-1].as_entry
    return calls


def program(calls: list[Call]) -> list[Call]:
    return [call for call in calls if call.owner is not Owner.RUNTIME]


def own(calls: list[Call]) -> list[Call]:
    """The user's calls. With no source at hand, those that lie in no known dependency."""
    in_repository = [call for call in calls if call.owner is Owner.REPOSITORY]
    return in_repository or [call for call in program(calls) if not call.dependency]


def without_recursion(calls: list[Call]) -> list[Call]:
    """The stack as it would be had no function been entered again."""
    path: dict[object, Call] = {}
    for call in reversed(calls):
        while call.key in path:
            path.popitem()
        path[call.key] = call
    return list(path.values())[::-1]


def statements_at(outline: Outline, line: int) -> list[Statement]:
    """What the line does. A function's header does nothing, unless a call is passing it on."""
    on_line = outline.lines.get(line, [])
    plain = [found for found in on_line if not isinstance(found, Function)]
    return plain or [found for found in on_line if isinstance(found, Function) and found.is_closure]


@lru_cache(maxsize=64)
def _outline(lines: tuple[str, ...], language: Language) -> Outline:
    return parse("\n".join(line.rstrip("\r\n") for line in lines), language)


@lru_cache(maxsize=256)
def _namesakes(
    outline: Outline, function: Function | None, runtime: Runtime
) -> tuple[Statement, ...]:
    if not (named := function and function.named):
        return tuple(
            s for s in outline.statements if not (s.function and s.function.named) and not s.name
        )
    name = runtime.declared_name or (lambda found: " ".join(found.path))
    return tuple(f for f in outline.functions if f.name == named.name and name(f) == name(named))


# The minimizer diagnoses thousands of failures, with much the same frames.
@lru_cache(maxsize=4096)
def _call(frame: Frame, runtime: Runtime, sources: Sources) -> Call:
    source = sources.find(frame.file) if frame.file else None
    path = source.path if source else None
    # Only the part of a path below the repository's root says that a file is vendored.
    dependency = runtime.dependency(Frame(frame.function, path) if path else frame)
    if path and not dependency:
        return Call(frame, runtime, source, Owner.REPOSITORY, "")
    if runtime.is_internal(frame):
        return Call(frame, runtime, source, Owner.RUNTIME, "")
    return Call(frame, runtime, source, Owner.OTHER, dependency)
