"""Tries stretched inputs: many short ones, and then long ones for each loop that those entered."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, product

from fuzzgate.runs.steering.trials import Trials
from fuzzgate.steering.candidate import Candidate
from fuzzgate.steering.fitting import Editable
from fuzzgate.steering.stretching import COUNTS, FIRST_COUNT, Stretch, stretches

_MOST_LIMITS = 3
_MOST_BYTES = 16 * 1024 * 1024
"""Of the candidates of one round."""


def try_stretches(
    trials: Trials, inputs: Sequence[Editable], favoured: int, limits: Sequence[int], seed: int
) -> int:
    """Says how many passed. `limits` are numbers from the diff, around which lengths are tried."""
    texts = [editable.text for editable in inputs]
    drawn = [*islice(stretches(texts, seed, favoured), trials.affordable(0.2))]

    def candidate(number: int, count: int) -> Candidate:
        return _candidate(inputs[drawn[number][0]], drawn[number][1], count, trials.longest)

    gains = trials.gains([candidate(n, FIRST_COUNT) for n in range(len(drawn))], share=0.35)
    # One that added coverage has entered a loop, or a recursion, that no earlier one did.
    promising = sorted(filter(gains.get, gains), key=lambda number: drawn[number][0] >= favoured)
    single = [number for number in promising if len(drawn[number][1].piece) == 1]
    near = [limit + off for limit in limits[:_MOST_LIMITS] for off in (0, -1, 1)]
    long, longest = COUNTS

    def run(pairs: Iterable[tuple[int, int]], share: float) -> int:
        made = (candidate(*pair) for pair in pairs)
        return len(trials.gains([*_within(made, _MOST_BYTES)], share=share))

    tried = len(gains) + run(product(promising, [long]), 0.4)
    if trials.has_time():
        tried += run(((number, count) for count in near for number in single), 0.3)
    if trials.has_time():
        tried += run(product(promising, [longest]), 1)
    return tried


def _within(candidates: Iterable[Candidate], room: int) -> Iterator[Candidate]:
    for candidate in candidates:
        if (room := room - len(candidate.text)) < 0:
            return
        yield candidate


def _candidate(original: Editable, stretch: Stretch, count: int, longest: int) -> Candidate:
    room = longest - len(original.as_input(b""))
    data = original.as_input(stretch.text(count, room))
    return Candidate(data, "stretching: a piece of a good input, repeated many times")
