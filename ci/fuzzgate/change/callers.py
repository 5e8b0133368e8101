"""Finds the functions that no seed could reach, because nothing in a target calls them."""

from collections.abc import Collection, Iterable, Iterator

from fuzzgate import syntax
from fuzzgate.change.lines import outermost_function
from fuzzgate.model.failure import Sources
from fuzzgate.syntax import Function

Place = tuple[str, int]
"""A function's file and line."""


def uncalled(
    unreached: dict[Place, Function], linked: Collection[str], sources: Sources
) -> set[Place]:
    """Those of the functions that the linked files name only in others like them, if at all."""
    direct = {
        place: function.name for place, function in unreached.items() if _needs_naming(function)
    }
    users: dict[str, set[Place | None]] = {name: set() for name in direct.values()}
    for file in linked if users else ():
        for name, user in _uses(file, users, sources):
            users[name].add(user)
    found = set(direct)
    while called := {place for place in found if not users[direct[place]] <= found}:
        found -= called
    return found


def _needs_naming(function: Function) -> bool:
    """A method may be called through an interface, an operator or a framework."""
    words = {token.text for token in function.tokens}
    scopes = (block.keyword for block in function.blocks())
    is_free = not function.owners and all(word in ("namespace", "mod", "extern") for word in scopes)
    return (is_free or "static" in words) and not function.is_closure and "operator" not in words


def _uses(file: str, names: Iterable[str], sources: Sources) -> Iterator[tuple[str, Place | None]]:
    """Each mention of one of the names, with the function that it is in."""
    source, language = sources.find(file), syntax.language_of(file)
    text = "\n".join(source.lines) if source else ""
    if not language or not (present := {name for name in names if name in text}):
        return
    for statement in syntax.parse(text, language).statements:
        function = outermost_function(statement)
        words = [token.text for token in statement.tokens]
        # Outside functions, a table or a call uses a function, and a prototype does not.
        if not isinstance(statement, Function) and (function or statement.calls or "=" in words):
            place = (file, function.line) if function else None
            yield from ((name, place) for name in present.intersection(words))
