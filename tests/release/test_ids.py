"""Each bug that the release recorded is still known, under the id that it gave."""

import pytest

from release import stored
from support.kits import cargo_fuzz, jazzer

RECORDS = [stored.load(file) for file in sorted(stored.FIXTURES.glob("bugs/fuzz/findings/*.yml"))]
NEEDS = {
    "zoo_c": ["clang", "llvm-symbolizer"],
    "zoo_py": [],
    "hard_c": ["clang", "llvm-symbolizer"],
    "hard_cc": ["clang++", "llvm-symbolizer"],
    "hard_py": [],
    "loops_py": [],
    "reports_go": ["go"],
    "reports_rs": cargo_fuzz.NEEDS,
    "reports_java": jazzer.NEEDS,
    "command_sh": [],
}


@pytest.fixture
def bugs(project):
    stored.copy("bugs", project.root)
    project.commit()
    return project


def records_of(target):
    return [record for record in RECORDS if record["targets"] == [target]]


def another_input(bugs, record):
    """A reproducer is a bug's letter and the digit 1. Another digit varies how the bug shows."""
    (reproducer,) = record["reproducers"]
    head, _, tail = bugs.read(reproducer["path"]).rpartition("1")
    return f"{head}2{tail}"


def test_every_record_is_checked_here():
    assert {record["targets"][0] for record in RECORDS} == {*NEEDS, "property_sh"}
    assert (len(records_of("zoo_c")), len(records_of("zoo_py")), len(RECORDS)) == (14, 9, 141)


@pytest.mark.parametrize(
    "target", [pytest.param(name, marks=pytest.mark.needs(*tools)) for name, tools in NEEDS.items()]
)
def test_other_inputs_are_known_and_the_reproducers_still_fail(bugs, target):
    records = records_of(target)
    for record in records:
        bugs.write(f"../inputs/{record['id']}", another_input(bugs, record))

    triage = bugs.run("triage", target, "../inputs", "--no-minimize", env=cargo_fuzz.ENV)
    judged = {source: (f["id"], f["status"]) for f in triage.findings for source in f["sources"]}
    assert judged == {record["id"]: (record["id"], "known") for record in records}, triage.output

    # Only `deep` replays the reproducers of hangs.
    retests = bugs.run("replay", target, env=cargo_fuzz.ENV, expect=0).leg["retests"]
    results = {
        retest["id"]: retest["result"] for retest in retests if retest["result"] != "not run"
    }
    assert results == {record["id"]: "fails" for record in records if record["kind"] != "hang"}


def test_the_nightly_retests_a_hang(bugs):
    deep = bugs.run("deep", "loops_py", "--seconds", 1, "--seed", 1, "--jobs", 1)
    results = {retest["id"]: retest["result"] for retest in deep.leg["retests"]}
    assert results == {record["id"]: "fails" for record in records_of("loops_py")}


def test_a_reproducer_that_names_a_seeded_batch_still_fails(bugs):
    (record,) = records_of("property_sh")
    assert record["title"] in bugs.run("repro", record["id"], expect=1).stdout
    found = bugs.smoke("property_sh").finding
    assert (found["id"], found["status"]) == (record["id"], "known")
