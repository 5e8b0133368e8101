"""Ends good inputs early, to find a lost check for the end of the input."""

from collections.abc import Iterator, Sequence

from fuzzgate.steering.candidate import Candidate
from fuzzgate.steering.fitting import Editable

_SOURCE = "an input that reaches the change, cut short"


def truncations(inputs: Sequence[Editable]) -> Iterator[Candidate]:
    beginnings = ((each, each.text[:end]) for each in inputs for end in range(1, len(each.text)))
    seen = set()
    for original, text in beginnings:
        if text not in seen:
            seen.add(text)
            yield Candidate(original.as_input(text), _SOURCE)
