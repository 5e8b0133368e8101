"""Tries stretched inputs: many short ones, and then long ones for each loop that those entered."""

from collections.abc import Sequence
from itertools import islice

from fuzzgate.runs.steering.trials import Trials
from fuzzgate.steering.candidate import Candidate
from fuzzgate.steering.fitting import Editable
from fuzzgate.steering.stretching import COUNTS, FIRST_COUNT, Stretch, stretches

_MOST_LIMITS = 3
_BYTES_AT_ONCE = 8_000_000
_MOST_SECONDS = 0.5
"""That a long input may be expected to take."""


def try_stretches(
    trials: Trials, inputs: Sequence[Editable], limits: Sequence[int], seed: int
) -> int:
    """Says how many passed. `limits` are numbers from the diff, around which lengths are tried."""
    texts = [editable.text for editable in inputs]
    drawn = [*islice(stretches(texts, seed), trials.affordable(0.25))]

    def candidate(number: int, count: int) -> Candidate:
        return _candidate(inputs[drawn[number][0]], drawn[number][1], count, trials.longest)

    gains = trials.gains([candidate(n, FIRST_COUNT) for n in range(len(drawn))], share=0.4)
    tried = len(gains)
    # One that added coverage has entered a loop, or a recursion, that no earlier one did.
    promising = [number for number, gain in gains.items() if gain]
    near = [limit + off for limit in limits[:_MOST_LIMITS] for off in (0, -1, 1)]
    seconds = dict.fromkeys(promising, 0.0)

    def run(pairs: Sequence[tuple[int, int]], *, is_needed: bool = False) -> int:
        passed, done = 0, 0
        while done < len(pairs) and (trials.has_time() or (is_needed and not done)):
            batch = pairs[done : done + max(1, _BYTES_AT_ONCE // (4 * pairs[done][1]))]
            took = trials.seconds([candidate(*pair) for pair in batch])
            seconds.update({pair[0]: took.get(n, _MOST_SECONDS) for n, pair in enumerate(batch)})
            passed, done = passed + len(took), done + len(batch)
        return passed

    long, longest = COUNTS
    tried += run([(number, long) for number in promising], is_needed=True)
    quick = [number for number in promising if seconds[number] * longest / long < _MOST_SECONDS]
    single = [number for number in promising if len(drawn[number][1].piece) == 1]
    tried += run([(number, count) for count in near for number in single])
    return tried + run([(number, longest) for number in quick])


def _candidate(original: Editable, stretch: Stretch, count: int, longest: int) -> Candidate:
    room = longest - len(original.as_input(b""))
    data = original.as_input(stretch.text(count, room))
    return Candidate(data, "stretching: a piece of a good input, repeated many times")
