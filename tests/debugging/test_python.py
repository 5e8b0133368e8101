"""`repro --debug` on Python, and breakpoints in the user's code."""

import pytest

from support.harnesses import python_target
from support.terminal import terminal


def arrange(project, body, **keys):
    project.catalog({"t": python_target(project, f"doubled = data * 2\n{body}", **keys)})
    project.write("input", b"ab")


def in_pdb(project):
    return terminal(project, "repro", "t", "input", "--debug", prompt="(Pdb) ")


@pytest.mark.parametrize(
    ("body", "line"),
    [
        ("import json; json.loads(data)", "json.loads(data)"),
        ("try: {}[data]\nexcept KeyError as error: raise ValueError from error", "{}[data]"),
        ("while True: pass", "while True"),
    ],
)
def test_pdb_stops_in_the_users_own_frame(project, body, line):
    arrange(project, body, timeout=1)
    with in_pdb(project) as pdb:
        place = pdb.wait().rpartition("\n> ")[2]
        assert place.startswith(f"{project.root}/t_lib.py(") and line in place
        assert "b'abab'" in pdb.ask("p doubled")
        pdb.child.sendintr()
        assert "KeyboardInterrupt" in pdb.wait()
        assert pdb.leave() == 1


def test_a_breakpoint_is_skipped_with_advice_and_stops_only_under_debug(project):
    arrange(project, "breakpoint()\nreturn doubled")
    plain = project.run("repro", "t", "input", expect=0).stdout
    assert "the breakpoint() at t_lib.py:3 was skipped. To stop there, add --debug" in plain
    with in_pdb(project) as pdb:
        assert f"> {project.root}/t_lib.py(" in pdb.wait()
        assert "b'abab'" in pdb.ask("p doubled")
        assert pdb.leave() == 0


def test_a_call_of_pdb_is_no_bug_and_no_pass(project):
    arrange(project, "import pdb; pdb.set_trace()\nreturn doubled")
    assert "that is not a bug" in project.run("repro", "t", "input", expect=3).stdout
