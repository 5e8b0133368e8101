"""Grouping and minimizing, against known ground truth."""

import json
import shutil
import subprocess
import sys

import pytest

from support import new_toolchains
from support.project import ZOO, Project

BUILD = 'clang -g -O1 -fsanitize=fuzzer,address,undefined {0}.c -o "$OUT/{0}"'
TARGETS = {
    "zoo": {"engine": "libfuzzer", "build": BUILD.format("zoo"), "timeout": 2},
    "py": {"engine": "atheris", "harness": "zoo.py"},
    "shrink": {"engine": "libfuzzer", "build": BUILD.format("shrink")},
}

pytestmark = pytest.mark.needs("clang")


def with_zoo(project):
    shutil.copytree(ZOO, project.root, dirs_exist_ok=True)
    project.catalog(TARGETS)
    return project


def grouped(project, target, language, per_bug):
    make = [sys.executable, "make_inputs.py", language, "inputs", str(per_bug)]
    subprocess.run(make, cwd=project.root, check=True)
    findings = project.run("triage", target, "inputs", "--no-minimize", expect=1).findings
    return {f["id"]: "".join(sorted({source[0] for source in f["sources"]})) for f in findings}


@pytest.mark.parametrize(
    ("target", "language", "bugs"), [("zoo", "c", "abcdefghijklmn"), ("py", "py", "abcdefghi")]
)
def test_each_bug_is_one_finding_with_an_id_that_lasts(project, tmp_path, target, language, bugs):
    groups = grouped(with_zoo(project), target, language, 3)
    assert sorted(groups.values()) == list(bugs)

    moved = with_zoo(Project(tmp_path / "elsewhere"))
    moved.write(f"zoo.{language}", ("#\n" * 7 + moved.read(f"zoo.{language}")).encode())
    assert grouped(moved, target, language, 1) == groups


@pytest.mark.needs(new_toolchains.CLANG)
def test_a_new_clang_gives_the_same_findings(project, tmp_path, monkeypatch):
    groups = grouped(with_zoo(project), "zoo", "c", 1)
    new_toolchains.use_new_clang(monkeypatch)
    assert grouped(with_zoo(Project(tmp_path / "new")), "zoo", "c", 3) == groups


def test_the_minimizer_does_not_slide_to_an_easier_bug(project):
    make = [sys.executable, ZOO / "make_shrink_input.py"]
    original = subprocess.run(make, capture_output=True, check=True).stdout
    file = with_zoo(project).write("input", original)
    result = project.run("minimize", "shrink", "input", "-o", "small", expect=0)
    assert project.read("small") == "RIFF{K7}{Q2}!"
    assert result.stdout.startswith("minimal: 4,096 -> 13 bytes")
    assert "in apply_record" in result.stdout
    assert file.read_bytes() == original


def test_sarif_points_at_the_failing_line(project):
    with_zoo(project).write("input", b"@a1")
    result = project.run("triage", "py", "input", expect=1)
    (alert,) = json.loads(result.text("findings.sarif"))["runs"][0]["results"]
    place = alert["locations"][0]["physicalLocation"]
    line = project.read(place["artifactLocation"]["uri"]).split("\n")[
        place["region"]["startLine"] - 1
    ]
    assert 'return {}[f"tag-' in line
    assert (alert["ruleId"], alert["level"]) == ("crash/KeyError", "error")
