"""A repository, its bare origin and a fake GitHub, with a clock that moves a day each night."""

import shutil
import subprocess
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from datetime import timedelta
from io import StringIO

from fuzzgate import cli
from fuzzgate.github.bot.marker import read_marker
from fuzzgate.model.failure import Location, Signature, Site
from fuzzgate.model.report import Finding, LegReport, Occurrence, Origin, Report, Retest, Stage
from fuzzgate.model.status import Verdict
from fuzzgate.reports.folder import OutFolder
from fuzzgate.store.registry import parse_record
from support.fake_github_issues import Tracker
from support.project import Result

BRANCH = "fuzzgate/findings"
TARGETS = {"png": {"engine": "libfuzzer"}, "gif": {"engine": "libfuzzer"}}


@dataclass(frozen=True)
class Bug:
    function: str = "read_chunk"
    data: bytes = b"\x89PNG\r\n\0"
    target: str = "png"
    status: str = "new"
    impact: str = "memory safety"
    log: bytes = b"==1==ERROR: AddressSanitizer: heap-buffer-overflow\n"
    fields: tuple = ()

    @property
    def signature(self):
        sites = [Site(function=self.function, text="return p[size];")]
        return Signature(kind="crash", type="heap-buffer-overflow", sites=sites)

    @property
    def id(self):
        return self.signature.id

    @property
    def quarantined(self):
        return f"corpus/_quarantine/{self.target}/{self.id}"

    def but(self, **changes):
        return replace(self, **changes)

    def having(self, **fields):
        """Fields of the finding, or of its occurrence."""
        return replace(self, fields=tuple(fields.items()))

    def finding(self):
        home, given = f"findings/{self.id}/{self.target}", dict(self.fields)
        place = Location(function=self.function, file="src/png.c", line=42, own=True)
        seen = {"leg": self.target, "target": self.target, "sanitizer": "address"}
        seen |= {"status": self.status, "input": f"{home}/input", "log": f"{home}/log"}
        seen |= {"size": len(self.data), "reproduces": self.status != "flaky"}
        finding = {
            "id": self.id,
            "title": f"heap-buffer-overflow in {self.function}",
            "kind": "crash",
            "impact": self.impact,
            "signature": self.signature,
            "location": place,
            "stack": [place, Location(function="memcpy", file="/usr/include/string.h", line=1)],
            "status": self.status,
            "targets": [self.target],
            "occurrences": [Occurrence(**seen | given)],
        }
        files = {f"{home}/input": self.data, f"{home}/log": self.log}
        return Finding(**finding | given), files


class World:
    def __init__(self, project, github, targets=TARGETS):
        self.project, self.github, self.targets = project, github, targets
        self.origin = project.root.parent / "origin.git"
        self.out = project.root.parent / "report"
        self.tracker = Tracker(github, self.origin)
        self.waits = []
        self.nights = 0
        project.git("init", "-q", "--bare", "-b", "main", self.origin)
        project.git("remote", "add", "origin", self.origin)
        self.configure()

    def configure(self, **settings):
        self.project.catalog(self.targets, **settings)
        self.push()

    def push(self, message="change"):
        commit = self.project.commit(message)
        self.project.git("push", "-q", "origin", "HEAD")
        return commit

    def pull(self):
        self.project.git("pull", "-q", "--prune", "--ff-only", "origin", "main")

    def merge(self, **how):
        self.tracker.merge(self.tracker.pulls[-1], **how)
        self.pull()

    @property
    def issue(self):
        (issue,) = self.tracker.issues
        return issue

    @property
    def marker(self):
        return read_marker(self.issue.body)

    def paths(self, branch=BRANCH):
        return set(self.tracker.git("ls-tree", "-r", "--name-only", branch).split("\n"))

    def blob(self, path, branch=BRANCH):
        show = ["git", "cat-file", "blob", f"{branch}:{path}"]
        return subprocess.run(show, cwd=self.origin, capture_output=True, check=True).stdout

    def record(self, bug, branch=BRANCH):
        path = f"fuzz/findings/{bug.id}.yml"
        return parse_record(self.blob(path, branch), path)

    def refs(self):
        return self.tracker.git("for-each-ref")

    def report(
        self, *bugs, passes=(), retests=(), broken=(), absent=(), lost=(), unaffected=(), **origin
    ):
        """Write the next night's report. `retests` are a bug, a result and a reason each."""
        self.nights += 1
        self.github.now += timedelta(days=1)
        shutil.rmtree(self.out, ignore_errors=True)
        folder, findings = OutFolder(self.out), []
        for finding, files in (bug.finding() for bug in bugs):
            findings.append(finding)
            for name, content in files.items():
                folder.keep(name, content)
        retests = [*retests, *((bug, "passes", "") for bug in passes)]
        legs = [self._leg(name, retests, broken) for name in self.targets if name not in absent]
        for leg in legs:
            if leg.name in lost:
                leg.verdict, leg.error, leg.infrastructure = Verdict.ERROR, "it is missing", True
            elif leg.name in unaffected:
                leg.verdict = Verdict.UNAFFECTED
        run = f"{self.github.url}/acme/widget/actions/runs/{self.nights}"
        origin = {"commit": self.project.git("rev-parse", "HEAD"), "branch": "main"} | origin
        report = Report(
            verdict="pass",
            run="deep",
            started=self.github.now,
            origin=Origin(**{"repository": "acme/widget", "run_url": run} | origin),
            targets=legs,
            findings=findings,
        )
        folder.keep("report.json", report.model_dump_json().encode())
        self.github.now += timedelta(hours=1)

    def _leg(self, name, retests, broken):
        leg = LegReport(name=name, target=name, verdict="pass", toolchain="clang 18.1.3")
        leg.retests = [
            Retest(id=bug.id, result=result, reason=reason)
            for bug, result, reason in retests
            if bug.target == name
        ]
        if name in broken:
            log = f"logs/{name}/check.log"
            OutFolder(self.out).keep(log, b"noise\n" * 200_000 + b"png.c:1: error: expected ';'\n")
            leg.stages = [Stage(name="check", verdict="error", log=log)]
            leg.verdict, leg.error = leg.stages[0].verdict, "check: the build failed"
        return leg

    def bot(self, *options, expect=0):
        return self.run("bot", self.out, *options, expect=expect)

    def run(self, *arguments, expect=0):
        """In this process, which saves most of a second. `github.calls` are this run's."""
        self.github.calls.clear()
        with redirect_stdout(StringIO()) as stdout, redirect_stderr(StringIO()) as stderr:
            code = cli.run([*map(str, arguments)])
        result = Result(int(code), stdout.getvalue(), stderr.getvalue(), self.out)
        assert expect in (None, code) and "Traceback" not in result.output, result.output
        return result

    def night(self, *bugs, expect=0, **facts):
        self.report(*bugs, **facts)
        return self.bot(expect=expect)

    def real_night(self, *options, expect=0, env=None):
        """Really fuzz for a second, in a clone that has fetched, and then run the bot."""
        self.project.git("fetch", "-q", "--prune", "origin")
        shutil.rmtree(self.out, ignore_errors=True)
        arguments = ["--seconds", 1, "--seed", 1, "--jobs", 1, "--out", self.out, *options]
        deep = self.project.run("deep", *arguments, env=env)
        assert deep.code in (0, 1), deep.output
        return deep, self.bot(expect=expect)
