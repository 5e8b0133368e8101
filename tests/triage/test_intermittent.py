"""Bugs that show only sometimes. A counter stands in for the dice, so no test needs luck."""

import pytest

from support.harnesses import python_target


@pytest.fixture
def one_in(project, tmp_path):
    """Of each `n` runs of the input `!`, the first fails in the checkout, the last on the base."""

    def write(n):
        before = f"""
            import pathlib, zlib
            RUNS = pathlib.Path({str(tmp_path)!r}, str(zlib.crc32(__file__.encode())))

            def is_due():
                with RUNS.open("a") as runs:
                    runs.write(".")
                    return runs.tell() % {n} == __file__.startswith({str(project.root)!r})
        """
        body = "if data == b'!' and is_due():\n    raise KeyError"
        project.catalog({"t": python_target(project, body, before=before)})

    project.write(".git/input", b"!")
    return write


def triage(project, *options):
    return project.run("triage", "t", ".git/input", *options, expect=1).finding


def test_an_old_bug_that_the_base_shows_only_at_the_fifth_try_is_old(project, one_in):
    one_in(5)
    base = project.commit()
    project.write("README.md", "words")
    assert triage(project, "--base", base)["status"] == "preexisting"


def test_a_new_bug_that_shows_one_time_in_three_is_new(project, one_in):
    project.catalog({"t": python_target(project, "pass")})
    base = project.commit()
    one_in(3)
    assert triage(project, "--base", base)["status"] == "new"


def test_a_seed_that_sometimes_fails_on_the_base_too_does_not_block(project, one_in):
    one_in(3)
    project.write("corpus/t/seed", b"!")
    result = project.run("replay", "--base", project.commit(), expect=0)
    assert result.finding["status"] == "preexisting"


def test_a_quarantined_bug_passes_only_once_it_is_fixed(project, one_in):
    one_in(25)
    finding = triage(project)
    assert (
        finding["occurrences"][0]["rate"]["tries"]
        > 20 * finding["occurrences"][0]["rate"]["failures"]
    )
    project.run("quarantine", "add", finding["id"], "--reason", "later", expect=0)
    assert project.run("replay", expect=0).leg["retests"][0]["result"] == "fails"
    project.run("repro", finding["id"], expect=1)
    project.edit("t_lib.py", "raise KeyError", "pass")
    assert project.run("replay", expect=0).leg["retests"][0]["result"] == "passes"


def test_with_no_rate_on_record_one_time_in_three_is_still_noticed(project, one_in):
    one_in(3)
    finding = triage(project, "--no-minimize")
    project.run("quarantine", "add", finding["id"], "--reason", "later", expect=0)
    assert "rate" not in project.read(f"fuzz/findings/{finding['id']}.yml")
    assert project.run("replay", expect=0).leg["retests"][0]["result"] == "fails"
