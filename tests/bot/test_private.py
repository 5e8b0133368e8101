"""`disclosure: private`: nothing public holds an unfixed finding's input, stack or title."""

import json
import re
import shutil
import zlib

import pytest
from ruamel.yaml import YAML

from bot import secrecy
from bot.secrecy import FUNCTION, KEY, PRIVATE, TRACKER, TRACKER_TOKEN, files_below, leaks
from bot.world import BRANCH, Bug
from fuzzgate.adopt import generated
from fuzzgate.adopt.source import Source
from fuzzgate.disclosure import Disclosure
from fuzzgate.disclosure.folder import SealedFolder
from fuzzgate.disclosure.keyring import Keyring, new_key
from fuzzgate.disclosure.private import PrivateDisclosure
from fuzzgate.github.transfer import Transfer
from fuzzgate.model.events import EvidenceFound
from fuzzgate.reports.folder import OutFolder
from support.fake_artifacts import FORK, OWN_REPOSITORY, FakeArtifacts
from support.fake_github import SPEC
from support.harnesses import python_target

pytestmark = pytest.mark.needs(SPEC)

WITH_KEY = {"FUZZGATE_AGE_KEY": KEY}
INPUT = b"open sesame 4711"
BUG = Bug(FUNCTION, INPUT)
# The source holds only a checksum, and no minimizer can shorten the input.
LIBRARY = f"""
import sys, zlib

def {FUNCTION}(data):
    print("about to fail on", data, file=sys.stderr)
    raise KeyError(data)
"""
BODY = f"if zlib.crc32(data) == {zlib.crc32(INPUT)}:\n    {FUNCTION}(data)"
SECRETS = (INPUT, FUNCTION.encode(), b"KeyError")


@pytest.fixture
def private(world, monkeypatch):
    secrecy.add_tracker(world.github)
    monkeypatch.setenv("FUZZGATE_TRACKER_TOKEN", TRACKER_TOKEN)
    world.configure(**PRIVATE)
    return world


@pytest.fixture
def planted(private):
    """The input waits in the working corpus, so finding it takes no luck."""
    private.targets = {"t": python_target(private.project, BODY, before=LIBRARY)}
    private.project.write(".gitignore", "__pycache__/\n")
    private.configure(**PRIVATE)
    private.project.write("../input", INPUT)
    private.project.run("corpus", "import", "t", "../input", expect=0)
    return private


def shown(result):
    return [("terminal", result.output.encode()), *files_below(result.out)]


def test_the_search_finds_what_a_public_run_shows(planted):
    planted.configure()
    found = {name.rpartition("/")[2] for name, _ in leaks(shown(planted.project.smoke()), *SECRETS)}
    assert found >= {"terminal", "report.json", "report.html", "findings.sarif", "input", "log"}


def test_the_gate_shows_a_status_and_an_id_and_the_key_reproduces_it(planted, tmp_path):
    project, summary = planted.project, tmp_path / "summary/page"
    summary.parent.mkdir()
    on_actions = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    red = project.smoke("--base", "HEAD~", env=on_actions, expect=1)
    shutil.rmtree(project.root / ".fuzzgate")
    merged = project.run("report", "fuzz-out", "--out", "merged", env=on_actions, expect=1)
    public_id = merged.finding["id"]
    assert merged.finding["status"] == "new" and public_id in red.output
    assert "ask a maintainer" in red.stdout and "ask a maintainer" in summary.read_text()

    assert "FUZZGATE_AGE_KEY" in project.run("repro", public_id, expect=3).stderr
    again = project.run("repro", public_id, "--out", "merged", env=WITH_KEY, expect=1)
    clear = project.run("unseal", "merged", "--out", "clear", env=WITH_KEY, expect=0)
    assert FUNCTION in again.stdout and clear.input_of(clear.finding) == INPUT
    outputs = [*shown(red), *shown(merged), *files_below(summary.parent)]
    assert leaks(outputs, *SECRETS, clear.finding["id"].encode()) == []

    project.run("corpus", "import", "t", "../input", expect=0)
    green = project.smoke("--base", "HEAD", expect=0)
    assert green.finding["status"] == "preexisting" and green.finding["id"] != public_id


def test_triage_never_passes_an_input_for_being_encrypted(planted):
    planted.project.write("../sealed", Keyring(secrecy.RECIPIENT).seal(INPUT))
    triage = ("triage", "t", "../sealed", "--no-minimize")
    planted.project.run(*triage, expect=3)
    assert leaks(shown(planted.project.run(*triage, env=WITH_KEY, expect=1)), *SECRETS) == []
    planted.project.run("minimize", "t", "../sealed", "-o", "../small", env=WITH_KEY, expect=0)


def test_a_finding_stays_sealed_until_it_is_fixed(planted, monkeypatch):
    world, project = planted, planted.project
    monkeypatch.setenv("FUZZGATE_AGE_KEY", KEY)
    before = secrecy.git_objects(world.tracker)
    first, bot = world.real_night()
    outputs, public_id = [*shown(first), ("bot", bot.output.encode())], first.finding["id"]
    shutil.rmtree(project.root / ".fuzzgate")
    second, bot = world.real_night()
    assert (second.finding["status"], second.finding["id"]) == ("known", public_id)
    assert world.issue.repository == TRACKER and world.marker.runs == 2
    assert FUNCTION in world.issue.body and repr(INPUT) in world.issue.body
    outputs += [*shown(second), ("bot", bot.output.encode())]
    outputs += secrecy.public_side(world.tracker, before)
    assert leaks(outputs, *SECRETS, world.marker.key.encode(), KEY.split()[-1].encode()) == []

    shutil.rmtree(world.out)
    assert FUNCTION in project.run("repro", public_id, expect=1).stdout
    world.merge()
    project.run("replay", env={"FUZZGATE_AGE_KEY": ""}, expect=0)

    project.edit("t_lib.py", "raise KeyError(data)", "pass")
    world.push("fix")
    world.real_night()
    (seed,) = (path for path in world.paths() if path.startswith("corpus/t/"))
    assert (world.issue.state, world.blob(seed)) == ("closed", INPUT)
    assert not [path for path in world.paths() if path.endswith(".age")]


def test_a_campaign_is_sealed_and_resumes_elsewhere_with_the_key(private):
    project = private.project
    body = f"print({FUNCTION!r}, file=sys.stderr) if len(data) == 1 else None"
    private.targets = {"t": python_target(project, body, before="import sys")}
    private.configure(**PRIVATE)
    terms = ["--seconds", 600, "--session-seconds", 8]
    paused = project.run("campaign", *terms, expect=4)
    assert leaks(shown(paused), FUNCTION.encode()) == []
    campaign_id = paused.report["campaign"]["id"]
    shutil.rmtree(project.root / ".fuzzgate/clear")
    resumed = project.run("campaign", "--resume", "fuzz-out", *terms, env=WITH_KEY, expect=4)
    assert resumed.report["campaign"]["id"] == campaign_id


def test_a_broken_build_says_nothing_in_public_and_all_in_its_issue(private, monkeypatch):
    monkeypatch.setenv("FUZZGATE_AGE_KEY", KEY)
    private.targets = {"t": {"engine": "libfuzzer", "build": f"echo {FUNCTION}; exit 1"}}
    private.configure(**PRIVATE)
    deep = private.project.run("deep", "--out", private.out, expect=3)
    assert leaks(shown(deep), FUNCTION.encode()) == []
    private.bot()
    assert private.issue.repository == TRACKER and FUNCTION in private.issue.body


def test_a_dry_runs_full_text_is_for_a_terminal_and_not_for_a_log(private, monkeypatch):
    monkeypatch.setenv("FUZZGATE_AGE_KEY", KEY)
    private.report(BUG)
    assert FUNCTION in private.bot("--dry-run", "--full-text").stdout
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    assert FUNCTION not in private.bot("--dry-run", "--full-text", expect=2).output


def test_evidence_is_sealed_at_once_and_an_error_is_hidden(tmp_path):
    keyring = Keyring(secrecy.RECIPIENT, KEY)
    folder = SealedFolder(tmp_path / "out", tmp_path / "clear", keyring)
    folder.begin("smoke", ["png"])
    folder.take(EvidenceFound("png", *BUG.finding()))
    (sealed,) = (tmp_path / "out").glob("findings/*/png/input")
    assert keyring.unseal(sealed.read_bytes(), "input") == INPUT
    with pytest.raises(Exception, match="the run failed") as raised, folder.errors_hidden():
        raise KeyError(INPUT)
    outputs = [("error", str(raised.value).encode()), *files_below(tmp_path / "out")]
    assert leaks(outputs, *SECRETS, BUG.id.encode()) == []
    assert INPUT in (tmp_path / "clear/error.log").read_bytes()


def test_a_corpus_is_sealed_and_a_job_without_the_key_cannot_replace_it(private, tmp_path):
    FakeArtifacts(private.github, tmp_path / "artifacts")
    private.project.write(tmp_path / "night/corpus/png/input", INPUT)
    Transfer(
        tmp_path / "night", ["png"], PrivateDisclosure(Keyring(secrecy.RECIPIENT))
    ).pack_corpus()
    assert leaks(files_below(tmp_path / "night/post"), INPUT) == []
    for name, key, inputs in (("keyed", KEY, [INPUT]), ("keyless", "", [])):
        shutil.copytree(tmp_path / "night/post", tmp_path / name / "post")
        transfer = Transfer(
            tmp_path / name, ["png"], PrivateDisclosure(Keyring(secrecy.RECIPIENT, key))
        )
        transfer.unpack("png")
        assert [file.read_bytes() for file in (tmp_path / name).glob("corpus/png/*")] == inputs
        assert transfer.restored.whole == bool(key)


def test_no_input_from_a_fork_runs_beside_the_key(private, tmp_path):
    artifacts = FakeArtifacts(private.github, tmp_path / "artifacts")
    for name, head in (("fork", FORK), ("own", OWN_REPOSITORY)):
        private.project.write(tmp_path / name / "candidates/png/input", name)
        Transfer(tmp_path / name, ["png"], Disclosure()).pack_candidates(
            OutFolder(tmp_path / "none")
        )
        bundle = (tmp_path / name / "post/candidates/candidates.zip").read_bytes()
        artifacts.add("fuzz-candidates", {"candidates.zip": bundle}, head=head)
    Transfer(
        tmp_path / "night", ["png"], PrivateDisclosure(Keyring(secrecy.RECIPIENT))
    ).fetch_candidates()
    assert [file.read_text() for file in tmp_path.glob("night/candidates/png/*")] == ["own"]


def test_a_lost_shard_closes_nothing(planted, monkeypatch):
    world, project = planted, planted.project
    monkeypatch.setenv("FUZZGATE_AGE_KEY", KEY)
    world.real_night()
    project.edit("t_lib.py", "raise KeyError(data)", "pass")
    world.targets["t"]["shards"] = 2
    world.configure(**PRIVATE)
    project.git("fetch", "-q", "origin")
    project.run("deep", "--seconds", 1, "--jobs", 1, expect=0)
    project.run("report", "fuzz-out", "--nightly", "--out", world.out, expect=3)
    assert "note the infrastructure error of t" in world.bot().stdout
    assert world.issue.state == "open"


@pytest.mark.parametrize("settings", [{}, {"tracker": "acme/other"}], ids=["own", "other"])
def test_no_issue_goes_to_a_public_tracker(private, monkeypatch, settings):
    monkeypatch.setenv("FUZZGATE_AGE_KEY", KEY)
    private.github.add_repository("acme/other")
    private.configure(**PRIVATE | {"bot": settings})
    before = secrecy.git_objects(private.tracker)
    result = private.night(BUG, Bug("odd", status="flaky"), expect=3)
    assert "is public" in result.stderr and private.tracker.issues == []
    outputs = [("bot", result.output.encode()), *secrecy.public_side(private.tracker, before)]
    assert leaks(outputs, *SECRETS, BUG.id.encode(), Bug("odd").id.encode()) == []
    assert len([path for path in private.paths() if path.endswith(".age")]) == 1


@pytest.mark.parametrize(
    ("key", "code", "words"),
    [
        ("", 3, "needs the maintainers' age key"),
        ("/home/me/key.txt", 2, "not to its path"),
        (new_key()[0], 2, "does not hold the key"),
        ("AGE-SECRET-KEY-1BROKEN", 2, "is damaged"),
    ],
    ids=["none", "path", "another", "damaged"],
)
def test_the_bot_does_nothing_without_the_right_key(private, monkeypatch, key, code, words):
    monkeypatch.setenv("FUZZGATE_AGE_KEY", key)
    assert words in private.night(BUG, expect=code).stderr
    assert private.github.writes == [] and not private.tracker.tip(BRANCH)


def test_a_new_key_beside_the_old_one_keeps_every_record(private, monkeypatch):
    monkeypatch.setenv("FUZZGATE_AGE_KEY", KEY)
    private.night(BUG)
    key, recipient = new_key()
    private.configure(**PRIVATE | {"encrypt_to": recipient})
    monkeypatch.setenv("FUZZGATE_AGE_KEY", key)
    assert "earlier key" in private.night(expect=3).stderr
    monkeypatch.setenv("FUZZGATE_AGE_KEY", (key + KEY).replace("\n", "\r\n"))
    private.night(BUG.but(target="gif"))
    assert len([path for path in private.paths() if path.endswith(".age")]) == 1
    assert private.marker.targets == ["gif", "png"]


def test_quarantine_lists_and_lifts_a_sealed_record_and_adds_no_clear_one(private, monkeypatch):
    monkeypatch.setenv("FUZZGATE_AGE_KEY", KEY)
    project = private.project
    private.night(BUG)
    private.merge()
    add = project.run("quarantine", "add", BUG.id, "--reason", "later", expect=2)
    assert "would publish" in add.stderr and not project.git("status", "--porcelain")
    assert FUNCTION in project.run("quarantine", "list", expect=0).stdout
    project.run("quarantine", "lift", BUG.id, expect=0)
    private.push()
    assert [file.read_bytes() for file in project.root.glob("corpus/png/*")] == [INPUT]
    assert not list(project.root.glob("fuzz/findings/*.age"))
    private.night()
    assert private.issue.state == "closed"


def test_init_shows_the_choice_and_keygen_makes_it(project, tmp_path):
    init = ["init", "--source", f"git+https://example.invalid/fuzzgate@{'a' * 40}"]
    assert "disclosure is public" in project.run(*init, expect=0).stdout
    project.edit("fuzz/targets.yml", "\ndisclosure: public", "\ndisclosure: private")
    assert "encrypt_to: is required" in project.run("matrix", expect=2).stderr
    project.run("keygen", "key.txt", expect=2)
    said = project.run("keygen", tmp_path / "key.txt", expect=0).stdout
    project.run("keygen", tmp_path / "key.txt", expect=2)
    assert (tmp_path / "key.txt").stat().st_mode & 0o777 == 0o600 and "AGE-SECRET" not in said
    recipient = re.search(r"encrypt_to: (\w+)", said)[1]
    assert Keyring(recipient, (tmp_path / "key.txt").read_text()).has_key
    project.edit("fuzz/targets.yml", "\ntargets:", f"\nencrypt_to: {recipient}\ntargets:")
    project.run("init", "--check", expect=1)
    assert "disclosure is private" in project.run(*init, expect=0).stdout


PRIVATE_WORKFLOWS = generated.workflows(generated.Settings(Source("."), "main", private=True))


def test_only_the_nightly_on_the_default_branch_gets_the_key():
    assert "secrets." not in PRIVATE_WORKFLOWS[generated.GATE]
    assert not any("fuzz-build@" in text for text in PRIVATE_WORKFLOWS.values())
    jobs = YAML(typ="safe").load(PRIVATE_WORKFLOWS[generated.NIGHTLY])["jobs"]
    keyed = {name: job for name, job in jobs.items() if "AGE_KEY" in json.dumps(job)}
    assert {name: job["environment"] for name, job in keyed.items()} == dict.fromkeys(
        ["fuzz", "corpus", "bot", "bisect", "culprits"], "fuzz-private"
    )
    uses = re.findall(r".*secrets\.FUZZGATE_AGE_KEY.*", PRIVATE_WORKFLOWS[generated.NIGHTLY])
    assert {"default_branch" in line for line in uses} == {True}


@pytest.mark.needs("actionlint", "zizmor")
@pytest.mark.parametrize("linter", [["actionlint"], ["zizmor", "--offline"]], ids=" ".join)
def test_the_linters_find_nothing_in_the_private_workflows(project, linter):
    files = [project.write(path, text.encode()) for path, text in PRIVATE_WORKFLOWS.items()]
    project.run(*files, program=linter, expect=0)
