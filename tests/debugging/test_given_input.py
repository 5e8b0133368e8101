"""The ways to hand `repro` an input."""

import base64
import subprocess

import pytest

from support.harnesses import python_target
from support.project import FUZZGATE

INPUT = b"\xff\x00\r\n\xfb"


@pytest.fixture
def target(project):
    project.catalog({"t": python_target(project, f"assert data not in ({INPUT!r}, b'')")})
    return project


@pytest.mark.parametrize("data", [INPUT, b""])
def test_base64_gives_the_exact_bytes_also_when_a_window_has_wrapped_it(target, data):
    encoded = base64.b64encode(data).decode()
    wrapped = f"{encoded[:3]}\n {encoded[3:]}" if data else ""
    assert "failed in parse" in target.run("repro", "t", "--base64", wrapped, expect=1).stdout


def test_a_dash_reads_standard_input(target):
    command = [*FUZZGATE, "repro", "t", "-"]
    done = subprocess.run(command, cwd=target.root, input=INPUT, capture_output=True)
    assert (done.returncode, b"failed in parse" in done.stdout) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--base64", "QUJ"], "Copy the whole command again"),
        (["--base64", "QU…"], "Copy the whole command again"),
        (["t_lib.py", "--base64", "QUJD"], "give the input once"),
        (["absent"], "No such file"),
    ],
)
def test_an_input_that_cannot_be_read_is_wrong_usage(target, arguments, complaint):
    assert complaint in target.run("repro", "t", *arguments, expect=2).stderr
