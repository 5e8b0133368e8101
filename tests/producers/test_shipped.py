"""The grammar producer on the real generator, and the agent preset on a scripted stand-in."""

import hashlib
import json
import sys

import lark
import pytest

from fuzzgate.model.report import Origin
from fuzzgate.runs.producers.agent import reason_to_skip
from support.harnesses import python_target
from support.project import ROOT

pytestmark = pytest.mark.alone

GRAMMAR = """\
start: statement+
statement: "let " NAME "=" value ";" | "print " value ";"
value: NUMBER | "[" value ("," value)* "]"
NAME: /[a-z]{1,3}/
NUMBER: /[0-9]{1,3}/
"""
INTERPRETER = """
for statement in data.split(b";"):
    if statement.startswith(b"let "):
        if b"[" in statement:
            continue
    elif statement.startswith(b"print "):
        continue
"""
STAND_IN = f"""#!{sys.executable}
import json, os, pathlib, subprocess, sys
candidate = pathlib.Path(os.environ["FUZZ_CANDIDATES"], "guess")
candidate.write_bytes(b"Easy")
checked = subprocess.run(["fuzzgate", "repro", os.environ["FUZZ_TARGET"], candidate])
env = {{name: value * name.startswith("FUZZ_") for name, value in os.environ.items()}}
call = dict(argv=sys.argv[1:], env=env, repro=checked.returncode)
print("my key is", os.environ["ANTHROPIC_API_KEY"], flush=True)
pathlib.Path("call.json").write_text(json.dumps(call))
"""


def import_from(project, producer, **options):
    return project.run("corpus", "import", "t", "--producer", producer, "--seed", 1, **options)


def grammar_project(project, grammar=GRAMMAR, body=INTERPRETER, **keys):
    project.write("fuzz/t.lark", grammar)
    producer = {"grammar": {"file": "fuzz/t.lark", "count": 80}, **keys}
    project.catalog({"t": python_target(project, body)}, producers={"g": producer})


def test_a_grammar_is_imported_once_filtered_by_size_and_reduced_by_coverage(project):
    grammar_project(project, b"\xef\xbb\xbf" + GRAMMAR.replace("\n", "\r\n").encode(), max_bytes=40)
    result = import_from(project, "g", expect=0)
    (tally,) = result.leg["producers"]
    kept = [file.read_text() for file in (project.root / ".fuzzgate/corpus/t").iterdir()]
    assert 2 <= len(kept) == tally["kept"] < tally["redundant"]
    assert all(len(text) <= 40 and lark.Lark(GRAMMAR).parse(text) for text in kept)
    assert all(word in "".join(kept) for word in ("let", "print", "["))
    assert "of which 0 " not in result.text(tally["log"])
    assert sorted(path.name for path in project.root.glob(".*")) == [".fuzzgate", ".git"]


def test_a_grammar_finds_a_bug_during_deep(project, deep_until):
    body = """
    import hashlib
    if hashlib.md5(data[:14]).hexdigest() == %r:
        raise KeyError(data)
    """
    grammar_project(project, 'start: "open sesame" /[!]{3,5}/\n', body % md5(b"open sesame!!!"))
    result = deep_until("t: found")
    assert result.finding["occurrences"][0]["found_by"] == "g"


def md5(data):
    return hashlib.md5(data).hexdigest()


def test_a_broken_grammar_is_explained(project):
    grammar_project(project, "start: missing\n")
    output = import_from(project, "g", expect=3).output
    assert "fuzz/t.lark cannot be used to generate `start`" in output
    assert "'missing' used but not defined" in output
    assert "Traceback" not in output
    assert "has no producer `gg`. Did you mean `g`?" in import_from(project, "gg", expect=2).stderr


@pytest.fixture
def with_agent(project):
    stand_in = project.write("stand-in", STAND_IN)
    stand_in.chmod(0o700)
    body = 'import os\nassert "ANTHROPIC_API_KEY" not in os.environ\nif data == b"Easy": [][0]'
    agent = {"program": "./stand-in", "model": "a-model", "budget_usd": 2.5, "hint": "Try $HOME."}
    project.catalog({"t": python_target(project, body)}, producers={"ai": {"agent": agent}})
    return project


def test_the_agent_is_briefed_and_checks_its_work(with_agent):
    env = {"ANTHROPIC_API_KEY": "made-up-key", "GITHUB_TOKEN": "made-up-token"}
    result = import_from(with_agent, "ai", env=env, expect=1)
    call = json.loads(with_agent.read("call.json"))
    flag, prompt, *flags = call["argv"]
    home = call["env"]["FUZZ_SEEDS"].removesuffix("/seeds")
    assert [flag, *flags] == [
        *("--print", "--bare", "--model", "a-model", "--max-budget-usd", "2.5"),
        *("--permission-mode", "dontAsk", "--no-session-persistence", "--add-dir", home),
        *("--allowedTools", "Read", f"Edit(/{home}/**)"),
        *("Bash(fuzzgate repro *)", "Bash(python3 *)"),
    ]
    for fact in ("FUZZ_SEEDS", "FUZZ_CANDIDATES", "FUZZ_SAMPLE", "FUZZ_HARNESS"):
        assert call["env"][fact] in prompt
    assert "`fuzzgate repro t FILE`" in prompt
    assert "The maintainers add: Try $HOME." in prompt
    assert (call["repro"], "GITHUB_TOKEN" in call["env"]) == (1, False)
    assert result.finding["title"] == "IndexError in parse"
    assert result.finding["occurrences"][0]["found_by"] == "ai"
    assert "my key is ***" in result.text("logs/t/producer-ai.log")


def test_the_agent_is_not_started_on_a_forks_pull_request(with_agent):
    event = with_agent.write("event.json", json.dumps(pull_request("them/repo")))
    env = {
        "GITHUB_EVENT_NAME": "pull_request",
        "GITHUB_EVENT_PATH": str(event),
        "GITHUB_REPOSITORY": "us/repo",
        "GITHUB_SHA": with_agent.commit(),
    }
    result = with_agent.run("deep", "--seconds", 1, "--jobs", 1, env=env)
    assert result.leg["producers"][0]["ending"] == "skipped"
    assert "skipped: the code of this pull_request event may be a fork's" in result.stdout
    assert not (with_agent.root / "call.json").exists()


def test_only_a_catalog_with_an_agent_gets_its_key_and_only_in_the_nightly(with_agent):
    def holders():
        with_agent.run("init", "--source", ROOT, expect=0)
        files = (with_agent.root / ".github/workflows").iterdir()
        return [file.name for file in files if "ANTHROPIC_API_KEY" in file.read_text()]

    assert holders() == ["fuzz-nightly.yml"]
    grammar_project(with_agent)
    assert holders() == []


def test_doctor_misses_an_agents_program(with_agent):
    assert "producer ai" not in with_agent.run("doctor").stdout
    (with_agent.root / "stand-in").unlink()
    assert "./stand-in not found" in with_agent.run("doctor").stdout


def test_a_workflow_installs_the_grammars_libraries(project):
    grammar_project(project)
    env = {"PIP_NO_INDEX": "1", "PIP_LOG": str(project.root / "pip.log")}
    project.run("ci", "setup", env=env, expect=0)
    assert all(f"satisfied: {name}" in project.read("pip.log") for name in ("lark", "hypothesis"))


def pull_request(head):
    return {"pull_request": {"head": {"repo": head and {"full_name": head}}}}


@pytest.mark.parametrize(
    ("name", "event", "commit", "runs"),
    [
        ("", None, "any", True),
        ("schedule", {}, "ours", True),
        ("workflow_dispatch", {"repository": {"fork": False}}, "ours", True),
        ("pull_request", pull_request("us/repo"), "ours", True),
        ("pull_request", pull_request("them/repo"), "ours", False),
        ("pull_request", pull_request(None), "ours", False),
        ("pull_request_target", pull_request("them/repo"), "ours", False),
        ("workflow_run", {}, "ours", False),
        ("merge_group", {}, "ours", False),
        ("workflow_dispatch", {}, "a pull request's head", False),
        ("schedule", {"repository": {"fork": True}}, "ours", False),
        ("schedule", None, "ours", False),
    ],
)
def test_the_agent_needs_proof_that_the_code_is_ours(
    monkeypatch, tmp_path, name, event, commit, runs
):
    if event is not None:
        (tmp_path / "event").write_text(json.dumps(event))
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(tmp_path / "event"))
    monkeypatch.setenv("GITHUB_SHA", "ours")
    assert (reason_to_skip(Origin(event=name, commit=commit, repository="us/repo")) == "") == runs
