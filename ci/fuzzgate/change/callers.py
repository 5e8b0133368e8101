"""Tells a function that a seed could reach from one that nothing in a target calls.

It goes by names, and in doubt takes a function to be called.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from fuzzgate import syntax
from fuzzgate.change.lines import outermost_function
from fuzzgate.model.failure import Sources
from fuzzgate.syntax import Function, Language, Statement

Hits = Mapping[int, int]
"""For each line of a file that a coverage tool counts, also if it never ran."""

_Leads = frozenset[str] | None
"""The names by which a function is reached. None if it ran, or may run without being named."""

_WORD = re.compile(r"\w+")
# An outline has neither of these.
_MACRO_OR_DECORATOR = re.compile(r"^[ \t]*(?:#[ \t]*define\b(?:.*\\\r?\n)*|@).*", re.MULTILINE)
_NAMESPACES = ("namespace", "mod", "extern")
_BEFORE_SUPERTYPE = {"extends", "implements", "for", ":", "("}


class Callers:
    def __init__(self, linked: Mapping[str, Hits], sources: Sources) -> None:
        self._linked = linked
        self._sources = sources
        self._users: dict[str, dict[str, set[_Leads]]] = {}
        self._dead: set[str] = set()
        self._live: set[str] = set()

    def may_reach(self, file: str, function: Function) -> bool:
        """Whether a chain of mentions leads to it from code that ran."""
        if (leads := self._leads_to(file, function)) is None:
            return True
        callee_of: dict[str, str | None] = dict.fromkeys(leads)
        pending = list(leads)
        while pending:
            for user in self._users_of(name := pending.pop()):
                if user is None:
                    self._note_live(name, callee_of)
                    return True
                unseen = [lead for lead in user if lead not in callee_of]
                callee_of |= dict.fromkeys(unseen, name)
                pending += unseen
        self._dead.update(callee_of)
        return False

    def _note_live(self, name: str | None, callee_of: Mapping[str, str | None]) -> None:
        """The whole chain, or each of its functions would follow the rest of it again."""
        while name is not None:
            self._live.add(name)
            name = callee_of[name]

    def _users_of(self, name: str) -> Iterator[_Leads]:
        if name in self._live:
            yield None
        for file in () if name in self._dead else self._files_with.get(name, ()):
            if file not in self._users:
                self._users[file] = defaultdict(set)
                for word, user in self._mentions(file):
                    self._users[file][word].add(user)
            yield from self._users[file].get(name, ())

    @cached_property
    def _files_with(self) -> dict[str, list[str]]:
        """So that only the files on a chain are parsed."""
        index = defaultdict(list)
        for file in self._linked:
            for word in set(_WORD.findall("\n".join(self._lines(file)))):
                index[word].append(file)
        return index

    def _mentions(self, file: str) -> Iterator[tuple[str, _Leads]]:
        text, language = "\n".join(self._lines(file)), syntax.language_of(file)
        unparsed = " ".join(_MACRO_OR_DECORATOR.findall(text)) if language else text
        yield from ((word, None) for word in _WORD.findall(unparsed))
        leads: dict[Function | None, _Leads] = {None: None}
        for statement in syntax.parse(text, language).statements if language else ():
            if (function := outermost_function(statement)) not in leads:
                assert function
                leads[function] = self._leads_to(file, function)
            words = [token.text for token in statement.tokens]
            if statement is function:
                # A type is in use if one of its methods is. A parameter may have a default.
                words = [*owners_of(function), *(words[words.index("=") :] if "=" in words else ())]
            elif not function and _only_declares(statement):
                continue
            yield from ((word, leads[function]) for word in words)

    def _leads_to(self, file: str, function: Function) -> _Leads:
        hits, owners = self._linked[file], owners_of(function)
        is_entry = not hits and function.name.startswith("Fuzz")  # Go measures no test file.
        is_decorated = self._lines(file)[function.line - 2].lstrip().startswith("@")
        has_run = any(body_hits(function, hits))
        if has_run or is_entry or function.is_closure or (is_decorated and not owners):
            return None
        if not _WORD.fullmatch(function.name) and not owners:
            return None  # An operator.
        is_implicit = is_decorated or _may_be_implicit(function, syntax.language_of(file))
        return frozenset([function.name, *(owners if is_implicit else ())])

    def _lines(self, file: str) -> Sequence[str]:
        source = self._sources.find(file)
        return source.lines if source else []


def body_hits(function: Function, hits: Hits) -> list[int]:
    first = function.body[0].line if function.body else function.line
    return [hits[line] for line in range(first, function.last_line + 1) if line in hits]


def _types_around(function: Function) -> list[Statement]:
    return [block for block in function.blocks() if block.keyword not in _NAMESPACES]


def owners_of(function: Function) -> list[str]:
    """The innermost first."""
    return [
        *reversed(function.owners),
        *(block.name for block in _types_around(function) if block.name),
    ]


def _may_be_implicit(method: Function, language: Language | None) -> bool:
    """The language or a library may call it on any value of its type, as through an interface."""
    headers = (token.text for block in _types_around(method) for token in block.tokens)
    return (
        not _BEFORE_SUPERTYPE.isdisjoint(headers)
        or method.name.startswith(("__", "~", "operator"))
        or (language is Language.GO and method.name[:1].isupper())
    )


def _only_declares(statement: Statement) -> bool:
    """Outside functions: true of a prototype or an import, and not of a table or an alias."""
    in_macro = any(block.keyword.endswith("!") for block in statement.blocks())
    words = {token.text for token in statement.tokens}
    return not (statement.calls or in_macro or words & {"=", "as"})
