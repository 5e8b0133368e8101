"""What steering makes of inputs, and which it favours."""

from collections import Counter
from itertools import islice
from types import SimpleNamespace

import pytest

from fuzzgate.engines.abilities import Parts
from fuzzgate.engines.values import HarnessFacts
from fuzzgate.runs.steering.edits import to_edit
from fuzzgate.runs.steering.fit import Fit
from fuzzgate.steering import focus
from fuzzgate.steering.fitting import Length, editable, fittings, with_heads_of
from fuzzgate.steering.lineage import Lineage
from fuzzgate.steering.stretching import stretches
from fuzzgate.steering.truncating import truncations
from fuzzgate.steering.words import splices

CHANGED, NEAR, FAR = ("a.c", 10), ("a.c", 11), ("a.c", 30)
WEIGHTS = {CHANGED: 1, NEAR: 1 / 2, FAR: 1 / 21}


def test_stretching_nests_brackets_and_repeats_short_pieces():
    made = {stretch.text(3, 100) for _, stretch in stretches([b'{"a":[7]}'], seed=1)}

    assert b'{"a":{"a":{"a":[7]}}}' in made
    assert b'{"a":[[[7]]]}' in made
    assert b'{"a":[777]}' in made


def test_a_stretched_input_keeps_to_the_longest_length_and_to_its_seed():
    drawn = [*stretches([b"key = (value)", b""], seed=1)]

    assert all(50 < len(stretch.text(5000, 64)) <= 64 for _, stretch in drawn)
    assert drawn == [*stretches([b"key = (value)", b""], seed=1)]
    assert not [*stretches([b""], seed=1)]


def test_fittings_borrow_the_ends_of_deep_inputs_and_spell_lengths():
    options = fittings([Parts([b"\7\2deep input\xfe"])])
    made = {fitting(b"sample") for fitting in options}

    assert options[0](b"sample") == b"sample"
    assert {b"\7\2sample", b"sample\xfe", b"\7sample\xfe", b"sample\6\0", b"\0\6sample"} <= made
    assert next(f for f in options if f.tail == Length(1))(b"x" * 300).endswith(b"x\xff")


def test_seeds_that_are_flags_and_then_text_lend_their_flags():
    model, seeds = Parts([b""]), [b"\0 \0\0a wiki link", b"\4\0\0\0a wide table", b"plain text"]

    made = [fitting(b"sample") for fitting in with_heads_of(seeds, model)]

    assert made == [b"\0 \0\0sample", b"\4\0\0\0sample"]
    assert not with_heads_of([b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1\0\0"] * 3, model)


def test_a_sample_is_tried_as_each_argument_that_takes_text():
    options = fittings([Parts([b"format", b"text"], b"|".join)])

    assert [fitting(b"sample") for fitting in options] == [b"sample|text", b"format|sample"]


def test_words_are_spliced_into_the_longest_part_of_an_input():
    original = editable(Parts([b"f", b"let x = 1"], b"|".join))

    made = [candidate.text for candidate in islice(splices([b"WORD"], [original], seed=1), 100)]

    assert made[0] == b"f|WORD"
    assert {b"f|WORD x = 1", b"f|let x = WORD"} <= set(made)


@pytest.mark.parametrize(("left", "seconds"), [(9.99, 10), (3.7, 3), (3.2, 3), (0.3, 1)])
def test_the_last_phase_uses_the_budget_up_and_ends_no_later_than_bare_libfuzzer(left, seconds):
    assert HarnessFacts("", runs_a_second_over=True).job_seconds(left) == seconds


def test_each_beginning_of_an_input_is_tried_once():
    inputs = [editable(Parts([text])) for text in (b"> ab", b"> c")]

    assert [candidate.text for candidate in truncations(inputs)] == [b">", b"> ", b"> a"]


def test_the_smallest_input_that_runs_the_changed_line_is_closest():
    traces = {b"%d" % number: {FAR} for number in range(100)}
    traces |= {b"long one": {CHANGED, FAR}, b"short": {CHANGED, FAR}, b"near": {NEAR}, b"": set()}

    chosen = focus.closest(traces, WEIGHTS)

    assert chosen[:3] == [b"short", b"long one", b"near"]
    assert len(chosen) == focus.MAX_INPUTS
    assert focus.is_rarely_reached(traces, WEIGHTS)


def test_a_change_that_most_inputs_reach_or_none_needs_no_focus():
    assert not focus.is_rarely_reached(
        {b"a": {CHANGED, FAR}, b"b": {CHANGED}, b"c": {CHANGED}}, WEIGHTS
    )
    assert not focus.is_rarely_reached({b"a": set()}, WEIGHTS)


def test_halving_finds_a_rare_input_in_few_measurements_beside_a_line_that_all_run():
    measured = []

    def lines_run(group):
        measured.append(group)
        return {("a.c", 9), *([CHANGED] if 700 in group else [])}

    traces = dict(focus.trace_by_halves(lines_run, range(1000), WEIGHTS | {("a.c", 9): 1}))

    assert [number for number, lines in traces.items() if CHANGED in lines] == [700]
    assert len(measured) < 50


def test_a_find_is_put_down_to_the_sample_that_it_resembles_or_to_a_word():
    lineage = Lineage([b"@include"])
    lineage.add(b"created = 1979-05-27T07:32:00Z", "the literal at a_test.go:3")
    lineage.add(b"[table.of.things]", "the file b")

    assert lineage.of(b"created = 1979-05-27T07\0") == ", probably from the literal at a_test.go:3"
    assert lineage.of(b"x@include") == ", probably with a word from the diff"
    assert lineage.of(b"something else") == ""


def test_only_short_inputs_are_edited_and_only_near_ones_count_as_near():
    def chosen(closest, corpus):
        inputs = SimpleNamespace(
            draw=lambda items, _: items,
            some=lambda _: corpus,
            editable=lambda data: editable(Parts([data])),
        )
        return [[each.text for each in group] for group in to_edit(inputs, closest, [])]

    long, huge = b"x" * 1000, b"x" * 100_000
    assert chosen([long, b"near"], [b"far", b"near"]) == [[b"near"], [b"far"]]
    assert chosen([huge], [long]) == [[], [long]]
    assert chosen([huge], []) == [[], []]


def test_seeds_that_do_well_in_a_later_argument_get_no_complaint():
    first, second = fittings([Parts([b"name", b"text"])])

    assert Fit(Counter({first: 0, second: 50}), first).complaint(3) == ""
    assert "reach nothing" in Fit(Counter({first: 0, second: 0}), first).complaint(3)
