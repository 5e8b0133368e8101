"""Holds every engine to the same behaviour, on the real tool."""

import re
import shutil
from dataclasses import dataclass, replace
from importlib import import_module

import pytest

from fuzzgate.engines import ENGINES
from support import new_toolchains
from support.kit import SECRET, Kit
from support.project import Project
from support.steering import steered_smoke
from support.terminal import commands_in, paste

KITS = {name: import_module(f"support.kits.{module}").KIT for name, module in ENGINES.items()}
KITS["new-clang"] = replace(
    KITS["libfuzzer"],
    needs=[new_toolchains.CLANG],
    prepare=new_toolchains.use_new_clang,
    toolchain="clang version 22",
)
KITS["new-python"] = replace(
    KITS["atheris"],
    write=lambda project: KITS["atheris"].write(project) | new_toolchains.PYTHON_KEYS,
    needs=[new_toolchains.PYTHON],
    toolchain="Python 3.13",
)


@dataclass
class Subject:
    kit: Kit
    project: Project
    entry: dict

    def arrange(self, bugs="", seeds=(b"ab",), **keys):
        limits = {"timeout": 20, "rss_limit_mb": self.kit.rss_limit_mb}
        self.project.catalog({"t": {**self.entry, **limits, **keys}})
        self.project.write("bugs", bugs)
        for number, seed in enumerate(seeds):
            self.project.write(f"{self.kit.corpus}/seed{number}", self.kit.encode(seed))

    def smoke(self, *arguments, expect):
        return self.project.smoke(*arguments, seconds=self.kit.seconds, expect=expect)

    def triage(self, *inputs, expect=1):
        for number, data in enumerate(inputs):
            self.project.write(f"inputs/{number}", self.kit.encode(data))
        return self.project.run("triage", "t", "inputs", expect=expect)


def _parameter(name):
    marks = [pytest.mark.needs(*KITS[name].needs), pytest.mark.xdist_group(name)]
    return pytest.param(name, marks=marks)


@pytest.fixture(scope="module", params=[_parameter(name) for name in KITS])
def built(request, tmp_path_factory):
    kit, project = KITS[request.param], Project(tmp_path_factory.mktemp("engine") / "my project")
    entry = kit.write(project)
    return Subject(kit, project, entry), project.commit()


@pytest.fixture
def subject(built, monkeypatch):
    """The program as first committed, with only its build folder left from the last test."""
    subject, commit = built
    subject.kit.prepare(monkeypatch)
    subject.project.git("reset", "-q", "--hard", commit)
    subject.project.git("clean", "-qfd")
    for folder in ("fuzz-out", ".fuzzgate/corpus"):
        shutil.rmtree(subject.project.root / folder, ignore_errors=True)
    return subject


def test_a_clean_target_passes_with_proof_and_leaves_the_checkout_clean(subject):
    subject.arrange(seeds=[b"ab", b"CDHM"])
    subject.project.commit()
    leg = subject.smoke(expect=0).leg
    assert [stage["name"] for stage in leg["stages"]] == ["check", "replay", "fuzz"]
    assert subject.kit.toolchain in leg["toolchain"]
    assert leg["replayed"] == 2
    assert leg["executions"] > 2
    assert leg["fuzz_seconds"] >= subject.kit.seconds
    assert subject.project.git("status", "--porcelain") == ""


def test_fuzzing_finds_two_bugs_as_two_findings(subject):
    subject.arrange("CD", seeds=[b"BE", b"ab"])
    result = subject.project.smoke(seconds=2 * subject.kit.seconds, expect=1)
    assert [(f["kind"], f["status"]) for f in result.findings] == [("crash", "new")] * 2
    inputs = {result.input_of(finding) for finding in result.findings}
    assert inputs == {subject.kit.encode(b"C"), subject.kit.encode(b"D")}
    if subject.kit.names_functions:
        functions = sorted(finding["title"].replace("_", "").lower() for finding in result.findings)
        assert sorted("firstbug" in title for title in functions) == [False, True]
        assert {f["location"]["file"] for f in result.findings} == {subject.kit.library}


def test_a_test_that_the_change_adds_leads_to_a_bug_that_no_fuzzer_finds(subject, monkeypatch):
    if subject.entry["engine"] in ("command", "property"):
        pytest.skip("it is not guided by coverage")
    project = subject.project
    subject.arrange(max_len=64)
    base = project.commit()
    project.write("bugs", "S")
    project.write("tests/test_new.py", f"def test_new():\n    parse({SECRET!r})\n")
    project.write("tests/data/harmless", b"CDHM, but not switched on")
    project.commit()

    result = steered_smoke(project, monkeypatch, "--base", base, expect=1)

    (seen,) = result.finding["occurrences"]
    assert (seen["status"], seen["found_by"]) == ("new", "steering")
    assert seen["source"] == "the literal at tests/test_new.py:2"
    assert result.input_of(result.finding) == subject.kit.encode(SECRET)
    assert result.leg["steering"]["stretched"]
    assert not [notice for notice in result.leg["notices"] if "steering" in notice]
    assert project.git("status", "--porcelain") == ""


def test_a_crash_is_one_finding_that_is_minimized_and_reproduces(subject):
    subject.arrange("C")
    result = subject.triage(b"some text, C, more text", b"xxC", b"harmless")
    assert result.finding["sources"] == ["0", "1"]
    assert result.input_of(result.finding) == subject.kit.encode(b"C")
    assert result.finding["occurrences"][0]["minimization"]["result"] == "minimal"
    subject.project.run("repro", "t", result.out / result.finding["input"], expect=1)


def test_the_command_that_repro_prints_fails_by_itself_and_holds_no_secret(subject):
    subject.arrange("C")
    subject.project.write("input", subject.kit.encode(b"C"))
    secrets = {"GITHUB_TOKEN": "hunter2", "DEPLOY_PASSWORD": "hunter2"}
    shown = subject.project.run("repro", "t", "input", env=secrets, expect=1)
    assert "hunter2" not in shown.output
    (command,) = commands_in(shown.stdout)
    pasted = paste(command, secrets)
    assert pasted.returncode not in (0, 126, 127), pasted.stdout
    assert re.search("first_?[bB]ug", pasted.stdout) or not subject.kit.names_functions
    assert "cannot be preloaded" not in pasted.stdout
    subject.project.write("bugs", "")
    assert paste(command).returncode == 0


def test_a_hang_is_named_after_its_loop(subject):
    subject.arrange("H", seeds=[b"ab", b"H"], timeout=2)
    finding = subject.project.run("replay", expect=1).finding
    assert (finding["kind"], finding["class"]) == ("hang", "denial of service")
    assert "endless" in finding["title"] or not subject.kit.names_functions


def test_fuzzing_finds_a_hang(subject):
    subject.arrange("H", seeds=[b"GI"], timeout=2, triage_seconds=subject.kit.hang_triage_seconds)
    result = subject.smoke(expect=1)
    assert result.finding["kind"] == "hang"
    assert b"H" in result.input_of(result.finding)


def test_too_much_memory_is_an_oom(subject):
    subject.arrange("M", seeds=[b"M"])
    assert subject.project.run("replay", expect=1).finding["kind"] == "oom"


def test_a_broken_build_is_an_error_also_in_quarantine(subject):
    subject.arrange()
    subject.project.write(subject.kit.library, subject.project.read(subject.kit.library) + "\n)(\n")
    assert subject.smoke(expect=3).leg["stages"][-1]["name"] == "check"
    subject.arrange(quarantine={"reason": "r", "exit": "e"})
    assert subject.smoke(expect=3).leg["verdict"] == "error"


def test_a_failing_seed_is_a_regression_and_the_other_seeds_still_run(subject):
    subject.arrange("CD", seeds=[b"C", b"ab", b"D"])
    result = subject.project.run("replay", expect=1)
    assert [finding["status"] for finding in result.findings] == ["regression"] * 2
    assert result.leg["replayed"] == 3


def test_a_target_that_executes_nothing_does_not_pass(subject):
    if not subject.kit.exit_is_silent:
        subject.project.write("inputs/0", b"")
        subject.arrange(commands=["./no-such-program"])
    else:
        subject.arrange("X")
    assert subject.project.smoke().code in (1, 3)


def test_fuzzing_goes_past_a_known_bug_until_it_is_lifted(subject):
    subject.arrange("C", seeds=[b"BE"])
    known = subject.triage(b"C").finding["id"]
    subject.project.run("quarantine", "add", known, "--reason", "later", expect=0)
    leg = subject.smoke(expect=0).leg
    assert (leg["findings"], leg["retests"][0]["result"]) == ([known], "fails")
    assert leg["fuzz_seconds"] >= subject.kit.seconds

    subject.project.write("bugs", "CD")
    result = subject.project.smoke(seconds=2 * subject.kit.seconds, expect=1)
    assert [finding["status"] for finding in result.findings] == ["new", "known"]

    subject.project.write("bugs", "")
    assert subject.project.run("replay", expect=0).leg["retests"][0]["result"] == "passes"
    subject.project.run("quarantine", "lift", known, expect=0)
    assert len(list((subject.project.root / subject.kit.corpus).glob(f"crash-*{known}"))) == 1
    subject.project.write("bugs", "C")
    assert subject.project.run("replay", expect=1).finding["status"] == "regression"


def test_only_the_bug_that_the_base_lacks_is_new(subject):
    subject.arrange("C")
    base = subject.project.commit()
    subject.project.write("bugs", "CD")
    subject.project.write("inputs/old", subject.kit.encode(b"C"))
    subject.project.write("inputs/added", subject.kit.encode(b"D"))
    result = subject.project.run("triage", "t", "inputs", "--base", base, "--no-minimize")
    statuses = {finding["sources"][0]: finding["status"] for finding in result.findings}
    assert statuses == {"old": "preexisting", "added": "new"}, result.output


def test_a_campaign_pauses_and_resumes_on_a_fresh_build(subject):
    subject.arrange()
    minima = ["--seconds", 2, "--checked", 1, "--seeds", 2]
    subject.project.run("campaign", *minima, "--session-seconds", 1, expect=4)
    standing = subject.project.run("campaign", "--resume", "fuzz-out", expect=0).report["campaign"]
    assert (standing["state"], standing["reached"]["t"]["seeds"]) == ("passed", 2)


def test_deep_grows_a_corpus_that_prune_keeps_usable(subject):
    subject.arrange()
    subject.project.run("deep", "--seconds", subject.kit.seconds, "--jobs", 2, expect=0)
    corpus = subject.project.root / ".fuzzgate/corpus/t"
    for number in range(50):
        (corpus / f"copy{number}").write_bytes(subject.kit.encode(b"%05d" % number))
    before = len(list(corpus.iterdir()))
    subject.project.run("corpus", "prune", expect=0)
    after = len(list(corpus.iterdir()))
    assert 0 < after < before if subject.kit.prunes else after == before
