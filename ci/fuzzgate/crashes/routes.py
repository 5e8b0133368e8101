"""The way by which an input came to a bug."""

from fuzzgate.crashes.calls import Call, Owner
from fuzzgate.crashes.sites import line_site
from fuzzgate.model.failure import Location


def route_to(location: Location | None, calls: list[Call]) -> list[Location]:
    """The repository's call sites, innermost first, with recursion collapsed.

    Each one's `text` tells it from the function's other call sites.
    """
    route: dict[tuple[str, str], Call] = {}
    for call in reversed(calls):
        while call.key in route:
            route.popitem()
        if call.owner is Owner.REPOSITORY:
            route[call.key] = call
    outer = []
    for call in route.values():
        place = call.location()
        if location and (place.function, place.file) == (location.function, location.file):
            break
        outer.append(place.model_copy(update={"text": line_site(call).text}))
    return outer[::-1]
