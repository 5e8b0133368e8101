"""`report.html`, as a real browser renders it."""

import json
import os
import re
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from html import unescape

import pytest

from fuzzgate.disclosure.keyring import new_key
from fuzzgate.model.report import CoveragePoint, LegReport, Stage
from fuzzgate.reports.folder import OutFolder
from fuzzgate.reports.html import chart, page
from support.harnesses import python_target
from support.project import Project

pytestmark = pytest.mark.alone

MARKUP = "</pre></title><script>document.title='ran'</script><img src=x>\"'><b id=injected>"
CHROMIUM = [
    *("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"),
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]
# The page allows no script, so this looks at it from a frame around it.
INSPECTOR = """
<iframe src="report.html" style="width: WIDTHpx; height: 900px" onload="
  const page = this.contentDocument, all = s => [...page.querySelectorAll(s)];
  const texts = s => all(s).map(node => node.textContent.trim());
  const style = this.contentWindow.getComputedStyle(page.body);
  document.getElementById('facts').textContent = JSON.stringify({
    text: page.body.innerText, title: page.title, sections: texts('h2'),
    here: texts('.source .here'), stack: texts('.stack > div'), hex: texts('.hex > div'),
    marks: all('.mark').map(a => page.querySelector(a.getAttribute('href') + ' h3').innerText),
    lines: all('.line').map(line => line.getBBox().width),
    foreign: all('script, img, link, iframe, #injected').length,
    requests: this.contentWindow.performance.getEntriesByType('resource').length,
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    colors: [style.backgroundColor, style.color],
  })"></iframe><pre id="facts"></pre>
"""


def look(html, tmp_path, *, dark=False, width=1200):
    shutil.copy(html, tmp_path / "report.html")
    (tmp_path / "frame.html").write_text(INSPECTOR.replace("WIDTH", str(width)))
    options = [
        f"--user-data-dir={tmp_path / 'profile'}",
        f"--blink-settings=preferredColorScheme={0 if dark else 1}",
        "--allow-file-access-from-files",
    ]
    command = [*CHROMIUM, *options, "--dump-dom", (tmp_path / "frame.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=600, check=True).stdout
    return json.loads(unescape(re.search('<pre id="facts">(.*)</pre>', dom, re.S)[1]))


def brightness(color):
    return sum(map(int, re.findall(r"\d+", color))) / 3


@pytest.fixture(scope="module")
def merged(tmp_path_factory):
    """A merged `deep` run, in which every text that a user or a target can give is markup."""
    project = Project(tmp_path_factory.mktemp("html"))
    body = f"if b'<' in data:\n    raise ValueError({MARKUP!r}, '\\x1b[31m\u202e')"
    since = datetime.now(UTC).date() - timedelta(days=12)
    quarantine = {"reason": MARKUP, "exit": "a fix", "since": str(since)}
    targets = {
        "t": python_target(project, body),
        "idle": python_target(project, "pass", name="idle", quarantine=quarantine),
    }
    producer = {"command": 'echo its words; printf fine > "$FUZZ_SEEDS/a"; exit 7'}
    project.catalog(targets, producers={"maker": producer})
    project.commit()
    project.git("branch", "-m", "<img>")
    project.run("deep", "--seconds", 2, "--seed", 1, "--jobs", 2, "--out", "job", expect=1)
    return project.run("report", "job", "--out", "merged", expect=1)


@pytest.mark.needs("chromium")
def test_the_page_shows_the_run_and_keeps_text_as_text(merged, tmp_path):
    seen = look(merged.out / "report.html", tmp_path)
    assert seen["text"].startswith("Failed\n")
    assert seen["title"] == "Failed: fuzzgate deep"
    sections = ["Findings", "Targets", "Branches reached over time", "Producers", "In quarantine"]
    assert seen["sections"] == [*sections, "Notes"]
    assert len(seen["lines"]) == 2 and min(seen["lines"]) > 100
    assert [mark.split() for mark in seen["marks"]] == [
        ["1", "ValueError", "in", "parse", "new", "bug"]
    ]
    assert seen["here"][0].startswith("3        raise ValueError(")
    assert seen["stack"][0] == "0parse  t_lib.py:3"
    assert seen["stack"][1].startswith("1test_one_input  fuzz/t.py:")
    assert [row.split() for row in seen["hex"]] == [["00003c", "<"]]
    assert "fuzzgate repro t --base64 PA==" in seen["text"]
    assert f"target idle\t12 days\t{MARKUP}; to lift it: a fix" in seen["text"]
    assert "failed it exited with code 7" in seen["text"]
    assert (seen["foreign"], seen["requests"], seen["overflows"]) == (0, 0, False)
    assert not {"\x1b", "\u202e"} & set(seen["text"])
    assert brightness(seen["colors"][0]) > 200 > 60 > brightness(seen["colors"][1])


@pytest.mark.needs("chromium")
def test_the_page_is_dark_on_request_and_fits_a_phone(merged, tmp_path):
    seen = look(merged.out / "report.html", tmp_path, dark=True, width=390)
    assert brightness(seen["colors"][0]) < 60 < 200 < brightness(seen["colors"][1])
    assert not seen["overflows"]


def test_every_link_of_a_merged_page_leads_to_a_file_of_its_folder(merged):
    links = re.findall(r'href="\./([^"]+)"', merged.text("report.html"))
    assert all((merged.out / link).is_file() for link in links)
    assert "its words\n" in [merged.text(link) for link in links]


@pytest.mark.parametrize("fate", ["missing", "sealed"])
def test_an_input_that_the_folder_does_not_hold_is_not_shown(merged, tmp_path, fate):
    folder = OutFolder(shutil.copytree(merged.out, tmp_path / "out"))
    file = folder.path / merged.finding["input"]
    assert 'class="code hex"' in page(folder.read(), folder.evidence)
    file.unlink() if fate == "missing" else file.write_bytes(b"other bytes")
    assert 'class="code hex"' not in page(folder.read(), folder.evidence)


def test_a_finding_with_no_stack_still_links_to_its_log(merged):
    folder = OutFolder(merged.out)
    report = folder.read()
    report.findings[0].stack = []
    assert ">whole log</a>" in page(report, folder.evidence)


def test_a_quarantine_that_was_written_by_hand_is_as_old_as_its_commit(project, monkeypatch):
    quarantine = {"reason": "an upstream bug", "exit": "a fix"}
    project.catalog({"t": {"engine": "command", "commands": ["cat"], "quarantine": quarantine}})
    assert ">unknown<" in project.run("check", expect=0).text("report.html")
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{datetime.now(UTC) - timedelta(days=40):%FT%TZ}")
    project.commit()
    assert re.search(">4[01] days<", project.run("check", expect=0).text("report.html"))


def test_a_private_page_shows_no_bug_and_no_producers_words(project):
    key, recipient = new_key()
    private = {"disclosure": "private", "encrypt_to": recipient}
    target = python_target(project, 'if data == b"telltale":\n    raise KeyError("telltale")')
    producer = {"command": 'echo telltale; printf telltale > "$FUZZ_CANDIDATES/telltale"'}
    project.catalog({"t": target}, producers={"p": producer}, **private)
    result = project.run("corpus", "import", "t", "--producer", "p", expect=1)
    public = [file.read_bytes() for file in result.out.rglob("*") if file.is_file()]
    for secret in (b"telltale", b"74 65 6c 6c", b"KeyError", b"t_lib"):
        assert not any(secret in content for content in [*public, result.output.encode()])
    assert "an undisclosed finding" in result.text("report.html")
    env = {"FUZZGATE_AGE_KEY": key}
    clear = project.run("unseal", "fuzz-out", "--out", "clear", env=env).text("report.html")
    assert "KeyError in parse" in clear and "74 65 6c 6c" in clear


def test_a_run_that_is_killed_does_not_leave_the_last_verdict(merged, tmp_path):
    folder = OutFolder(shutil.copytree(merged.out, tmp_path / "out"))
    folder.begin("deep", [])
    assert "<h1>No verdict</h1>" in (folder.path / "report.html").read_text()


def test_a_report_with_absurd_figures_still_gets_its_page(merged):
    folder = OutFolder(merged.out)
    for figure in (-1, 0, 1e300):
        report = folder.read()
        report.origin.run_url = "javascript:alert(1)"
        report.seconds = report.findings[0].occurrences[0].found_after = figure
        for leg in report.targets:
            leg.fuzz_seconds = leg.stages[-1].seconds = leg.timeline[0].seconds = figure
            leg.timeline.append(CoveragePoint(seconds=1, coverage=0))
        html = page(report, folder.evidence)
        assert "<h1>Failed</h1>" in html
        assert "javascript:" not in html


@pytest.mark.parametrize(
    ("gains", "seconds", "plateaus"),
    [
        ([0, 1, 2], 60, [(58, True)]),
        ([0, 30, 40, 50], 60, [(30, False)]),
        ([0, 12, 24, 36, 48], 60, []),
        ([0], 3, []),
    ],
)
def test_a_plateau_is_a_quarter_of_the_run_without_a_gain(gains, seconds, plateaus):
    leg = LegReport(
        name="t",
        target="t",
        fuzz_seconds=4 * seconds,  # As for four shards.
        stages=[Stage(name="fuzz", verdict="pass", seconds=seconds)],
        timeline=[CoveragePoint(seconds=when, coverage=n) for n, when in enumerate(gains, 1)],
    )
    assert [(found.seconds, found.is_last) for found in chart.draw(leg, []).plateaus] == plateaus
