"""Chooses good inputs to edit, and tries them cut short and with the diff's words spliced in."""

from collections.abc import Iterable, Sequence
from itertools import islice

from fuzzgate.runs.steering.inputs import Inputs
from fuzzgate.runs.steering.trials import Trials
from fuzzgate.steering import focus
from fuzzgate.steering.candidate import Candidate
from fuzzgate.steering.fitting import Editable
from fuzzgate.steering.truncating import truncations
from fuzzgate.steering.words import splices

MOST_EDITED = 300

_LONGEST_EDITED = (300, 4096)
"""The second holds if no input is within the first. Each is copied thousands of times."""


def to_edit(
    inputs: Inputs, closest: Sequence[bytes], kept: Sequence[bytes]
) -> tuple[list[Editable], list[Editable]]:
    """Those of the `closest` to the change, and others from the `kept` samples and the corpus."""
    near = dict.fromkeys(closest[: focus.MAX_INPUTS])
    drawn = dict.fromkeys([*inputs.draw(kept, MOST_EDITED), *inputs.some(MOST_EDITED)])
    far = [data for data in drawn if data not in near]

    def within(longest: int, group: Iterable[bytes]) -> list[Editable]:
        return [e for e in map(inputs.editable, group) if e and len(e.text) <= longest]

    choices = ((within(longest, near), within(longest, far)) for longest in _LONGEST_EDITED)
    return next(filter(any, choices), ([], []))


def try_truncations(trials: Trials, inputs: Sequence[Editable]) -> None:
    trials.gains([*islice(truncations(inputs), trials.affordable())])


def try_splices(
    trials: Trials, inputs: Sequence[Editable], words: Sequence[bytes], seed: int
) -> list[bytes]:
    """Gives those that added the most coverage."""
    if not (words and trials.has_time()):
        return []
    originals = [Candidate(each.as_input(each.text), "the fuzzer") for each in inputs]
    candidates = [*originals, *islice(splices(words, inputs, seed), trials.affordable())]
    gains = trials.gains(candidates)
    best = sorted((n for n in gains if n >= len(originals) and gains[n]), key=lambda n: -gains[n])
    return [candidates[number].text for number in best[: focus.MAX_INPUTS // 2]]
