"""Seeded trials: the file protocol, findings with and without an input, and both examples."""

import pytest

from support.commands import copy_example, property_entry, triage

PASSES = "count $2 $2 0 0"
IDENTITY = '"$FUZZGATE_RESULT/identity"'


def test_batches_take_consecutive_seeds_and_are_counted_apart_from_replays(project):
    script = """
        [ $# = 1 ] && { count 1 1 0 0; exit; }
        echo $1 >> "seeds-$NAME"; count $2 7 3 0
    """
    entry = property_entry(project, script, replay="sh p.sh {input}")
    project.catalog({name: {**entry, "env": {"NAME": name}} for name in "tu"})
    project.write("corpus/t/seed", b"x")
    result = project.run("smoke", "--seconds", 2, "--seed", 2**64 - 2, expect=0)
    for leg, replayed in zip(result.report["targets"], (1, 0), strict=True):
        seeds = [int(seed) for seed in project.read(f"seeds-{leg['name']}").split()]
        batches = len(seeds)
        assert seeds == [(2**64 - 2 + step) % 2**64 for step in range(max(3, batches))]
        assert (leg["replayed"], leg["executions"]) == (replayed, 10 * batches)
        counts = {"generated": 10, "checked": 7, "skipped": 3, "failed": 0, "batches": 1}
        assert leg["counters"] == {name: count * batches for name, count in counts.items()}


def test_counters_that_prove_nothing_cannot_pass(project):
    complaints = {
        "true": "wrote no $FUZZGATE_RESULT/counters.json",
        'echo 10 trials > "$FUZZGATE_RESULT/counters.json"': "Invalid JSON",
        "echo '{\"generated\": 10}' > $FUZZGATE_RESULT/counters.json": "checked: Field required",
        "count 10 11 -1 0": "skipped: Input should be greater",
        "count 10 true 9 0": "checked: Input should be a valid integer",
        "count 10 5 0 0": "checked, skipped or failed 5",
        "count 9 9 0 0": "was asked for 10",
        "count 11 11 0 0": "was asked for 10",
        "count 10 0 10 0": "nothing was checked",
        "no-such-program": "cannot start",
    }
    cases = "\n".join(f"{number}) {script};;" for number, script in enumerate(complaints))
    entry = property_entry(project, f"case $CASE in\n{cases}\nesac")
    project.catalog({f"t{n}": {**entry, "env": {"CASE": str(n)}} for n in range(len(complaints))})
    result = project.smoke(expect=3)
    assert result.findings == []
    for leg, complaint in zip(result.report["targets"], complaints.values(), strict=True):
        assert complaint in leg["error"]


def test_a_failure_with_no_input_keeps_its_seed_and_repro_runs_it(project):
    failing = f"echo the log; echo 'sum: overflow' > {IDENTITY}; count 4 3 0 1"
    script = f"if [ $1 = 2 ] && [ ! -e fixed ]; then {failing}; else {PASSES}; fi"
    project.catalog({"t": property_entry(project, script)})
    result = project.smoke(seconds=2, expect=1)
    finding, seen = result.finding, result.finding["occurrences"][0]
    assert (finding["status"], finding["title"]) == ("new", "property failure in t: sum: overflow")
    assert (seen["provenance"]["seed"], seen["provenance"]["generate"]) == (2, "sh p.sh 2 10")
    assert "the log" in result.text(seen["log"])
    assert "seed 2" in project.run("repro", finding["id"], expect=1).stdout

    batch = result.input_of(finding).replace(b"\n", b"\r\n").replace(b"sh p.sh", b"touch run")
    project.write("corpus/t/seed", b"\xef\xbb\xbf" + batch)
    assert project.run("replay", expect=1).finding["status"] == "regression"
    project.write("fixed", "")
    project.run("replay", expect=0)
    assert not (project.root / "run").exists()


def test_an_input_that_does_not_fail_alone_gives_way_to_its_batch(project):
    script = f"""
        [ $# = 1 ] && {{ count 1 1 0 0; exit; }}
        [ $1 = 1 ] && {{ printf last > "$FUZZGATE_RESULT/input"; exit 1; }}
        {PASSES}
    """
    project.catalog({"t": property_entry(project, script, replay="sh p.sh {input}")})
    result = project.smoke(seconds=2, expect=1)
    assert result.finding["status"] == "new"
    assert b'"seed": 1' in result.input_of(result.finding)
    assert b"last".hex().encode() in result.input_of(result.finding)


def test_a_batch_that_times_out_fails_whatever_it_has_counted(project):
    entry = property_entry(project, f"{PASSES}; sleep 60", timeout=1, triage_seconds=5)
    project.catalog({"t": entry})
    result = project.smoke(expect=1)
    assert (result.finding["kind"], result.finding["status"]) == ("hang", "new")


def test_the_identity_groups_failures_and_holds_while_minimizing(project):
    script = f"""
        for letter in A B; do
          grep -q $letter "$1" && {{ echo $letter > {IDENTITY}; count 1 0 0 1; exit 1; }}
        done
        count 1 1 0 0
    """
    project.catalog({"t": property_entry(project, script, replay="sh p.sh {input}")})
    result = triage(project, b"xBAx", b"BBAAA", b"xxBx", expect=1, minimize=True)
    found = {result.input_of(finding): finding["sources"] for finding in result.findings}
    assert found == {b"A": ["0", "1"], b"B": ["2"]}


@pytest.mark.parametrize(
    ("keys", "code", "complaint"),
    [
        ({}, 3, "needs a `replay` command"),
        ({"replay": "true {input}"}, 3, "wrote no"),
        ({"replay": "sh p.sh"}, 2, "must pass {input}"),
        ({"generate": "sh p.sh {rounds}"}, 2, "must pass {seed}"),
    ],
)
def test_a_target_that_cannot_show_its_work_is_told_why(project, keys, code, complaint):
    project.catalog({"t": property_entry(project, PASSES, **keys)})
    project.write("corpus/t/seed", b"x")
    assert complaint in project.run("replay", expect=code).output


@pytest.mark.needs("ocamlfind")
def test_the_crowbar_example(project):
    copy_example(project, "crowbar")
    result = project.run("smoke", "--seconds", 1, "--seed", 2**63 + 1, expect=1)
    assert result.finding["targets"] == ["roundtrip"]
    assert result.input_of(result.finding) in [b"%d" % digit for digit in range(10)]
    counters = result.report["targets"][1]["counters"]
    assert counters["checked"] + counters["skipped"] == 5000 * counters["batches"]
    assert min(counters["checked"], counters["skipped"]) > 0

    project.edit("src/rle.ml", "count + 1", "min 2 (count + 1)")
    uncaptured = project.smoke("runs", expect=1).finding
    assert "with seed" in project.run("repro", uncaptured["id"], expect=1).stdout


def test_the_hypothesis_example(project):
    copy_example(project, "hypothesis")
    project.edit("fuzz/targets.yml", "rounds: 300", "rounds: 300\n    triage_seconds: 10")
    finding = project.smoke(expect=1).finding
    assert finding["location"]["text"] == "assert slug(once) == once"
    project.run("repro", finding["id"], expect=1)

    project.edit("slug.py", "[:MAX_LENGTH]", '[:MAX_LENGTH].strip("-")')
    counters = project.smoke(expect=0).leg["counters"]
    assert counters["checked"] + counters["skipped"] == 300 * counters["batches"]


def test_a_batch_that_fails_after_counting_a_pass_has_checked_nothing(project):
    project.catalog({"t": property_entry(project, 'count $2 $2 0 0; [ "$1" != 1 ]')})
    counters = project.smoke(seconds=2, expect=1).leg["counters"]
    assert (counters["failed"], counters["checked"]) == (1, 10 * (counters["batches"] - 1))
