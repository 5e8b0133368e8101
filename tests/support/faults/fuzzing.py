"""The commands that run the target: what each run is given, and what it must leave.

`prepare` gives the next run's arguments. `check` holds after any run, and `check_done` after one
that has exited with `expected`.
"""

import json
import shutil

from fuzzgate.model.campaign import BatchState, Checkpoint, State
from fuzzgate.store.corpus import input_name
from fuzzgate.system.files import sha256
from support.faults.running import KILLED
from support.faults.target import KEYS, KNOWN_BUG, NEW_BUG
from support.project import Project

_VERDICTS = ("report.json", "summary.md")
_BEGUN = r"^open .*fuzz/targets\.yml"
"""Until it has read the catalog, a run cannot be asked to have withdrawn the last verdict."""


class _Command:
    expected = 0

    def __init__(self, root, template, chance):
        shutil.copytree(template.root, root, dirs_exist_ok=True)
        self._project, self._template, self._chance = Project(root), template, chance
        self._corpus, self._out = root / ".fuzzgate/corpus/t", root / "fuzz-out"
        self._head = self._project.git("rev-parse", "HEAD")

    def check(self, run):
        git = self._project.git
        assert not git("status", "--porcelain"), f"the checkout changed: {git('status', '-s')}"
        assert not list(self._project.root.glob(".git/**/*.lock")), "git is left locked"
        trees = git("worktree", "list", "--porcelain").splitlines()[1:]
        assert trees == [f"HEAD {self._head}", "branch refs/heads/main"], f"work trees: {trees}"

    def _maybe_edit(self):
        """Without an edit, the run meets whatever is left of the last build."""
        if self._chance.random() < 0.5:
            self._project.write("edition", str(self._chance.random()))
            self._head = self._project.commit()

    def _plant(self, *inputs):
        self._project.write(".fuzzgate/.gitignore", "*\n")
        for data in inputs:
            self._project.write(self._corpus / input_name(data), data)

    def _plant_keys(self, copies):
        self._plant(*(b"%c%08d" % (key, copy) for key in KEYS for copy in range(copies)))

    def _plant_bug(self):
        self._plant(data := NEW_BUG + b"%08d" % self._chance.randrange(10**8))
        return data

    def _whole_inputs(self):
        """Not one that the engine was writing when the fault struck, which was never saved."""
        files = ((file.name, file.read_bytes()) for file in self._corpus.iterdir())
        return {data for name, data in files if name == input_name(data)}


class Prune(_Command):
    def prepare(self):
        self._maybe_edit()
        self._plant_keys(10)
        self._failing = self._plant_bug()
        return ["corpus", "prune", "--jobs", self._chance.choice((1, 2))]

    def check(self, run):
        super().check(run)
        kept = self._whole_inputs()
        assert len(kept) == len(list(self._corpus.iterdir())), "a corpus file is not whole"
        assert {data[0] for data in kept if len(data) == 9} == set(KEYS), "coverage is lost"
        assert self._failing in kept, "a failing input is lost"

    def check_done(self, run):
        assert sum(len(data) == 9 for data in self._whole_inputs()) < 2 * len(KEYS), "not pruned"


class Bisect(_Command):
    def prepare(self):
        return ["bisect", self._template.known]

    def check_done(self, run):
        named = [
            commit
            for commit in self._project.git("rev-list", "HEAD").split()
            if commit in run.output
        ]
        assert named == [self._template.culprit], f"it named {named}"


class Smoke(_Command):
    """A failing input waits in the working corpus, so a pass is always false."""

    expected = 1
    _name = "smoke"

    def prepare(self):
        self._maybe_edit()
        self._plant_keys(2)
        self._plant_bug()
        self._plant_pass()
        return self._noting_files(self._name, "--seconds", 1, "--seed", self._new_seed())

    def check(self, run):
        super().check(run)
        lost = {data for data in self._inputs - self._whole_inputs() if data[:4] != NEW_BUG}
        assert not lost, f"corpus files are lost: {lost}"
        saved = self._saved()
        assert all(data[:4] in (NEW_BUG, KNOWN_BUG) for data in saved), f"not whole: {saved}"
        assert saved >= self._findings, f"saved inputs are lost: {self._findings - saved}"
        if any(data[:4] == NEW_BUG for data in self._inputs):
            kept = saved | self._whole_inputs()
            assert any(data[:4] == NEW_BUG for data in kept), "the failing input is lost"
        assert len(list(self._out.glob("findings/*"))) <= 2, "a bug is filed twice"
        for file in self._out.glob("**/*.json"):
            assert json.loads(file.read_bytes()), f"{file} is not whole"
        if run.has_taken(_BEGUN) or run.code not in KILLED:
            self._check_no_false_pass()

    def check_done(self, run):
        report = json.loads((self._out / "report.json").read_bytes())
        assert report["verdict"] == ("fail" if self.expected else "pass"), report["verdict"]
        blocking = [self._out / found["input"] for found in report["findings"] if found["blocks"]]
        starts = [file.read_bytes()[:4] for file in blocking]
        assert starts == [NEW_BUG] * self.expected, f"the blocking inputs start with {starts}"

    def _check_no_false_pass(self):
        for name in _VERDICTS:
            if (file := self._out / name).exists():
                earlier = (self._template.passed / name).read_bytes()
                assert file.read_bytes() != earlier, f"the earlier pass is left in {name}"
        if (file := self._out / "report.json").exists() and not self._may_pass():
            assert json.loads(file.read_bytes())["verdict"] != "pass", "a false pass"

    def _may_pass(self):
        return False

    def _plant_pass(self):
        shutil.copytree(self._template.passed, self._out, dirs_exist_ok=True)

    def _new_seed(self):
        return self._chance.randrange(1, 2**31)

    def _noting_files(self, *arguments):
        self._inputs, self._findings = self._whole_inputs(), self._saved()
        return [*arguments, "--jobs", self._chance.choice((1, 2))]

    def _saved(self):
        names = ("input", "original", "earlier/[!.]*")
        return {f.read_bytes() for name in names for f in self._out.glob(f"findings/*/{name}")}


class Deep(Smoke):
    _name = "deep"


class Campaign(Smoke):
    """It is resumed until it ends. One in three begins with a failing input, and must fail."""

    _before = None

    def prepare(self):
        last = self._checkpoint()
        self._before = last if last and last.state is State.PAUSED and not last.failure() else None
        if self._before:
            return self._noting_files("campaign", "--resume", "fuzz-out")
        self._maybe_edit()
        self._plant_keys(2)
        self._plant_pass()
        if self._chance.random() < 1 / 3:
            self._plant_bug()
        self._ended = last
        self.expected = int(any(data[:4] == NEW_BUG for data in self._whole_inputs()))
        minima = ["--seconds", 2, "--checked", 1, "--seeds", 2]
        return self._noting_files("campaign", *minima, "--seed", self._new_seed())

    def check(self, run):
        super().check(run)
        now = self._checkpoint()
        if self._before:
            assert now and now.id == self._before.id, "the checkpoint is lost"
            assert all(b in now.batches for b in self._before.counted("t")), "a batch is lost"
        if not now or now == self._ended:
            return
        assert self.expected or not now.failure(), f"it can never pass: {now.failure()}"
        for batch in (batch for batch in now.batches if batch.state is not BatchState.CUT_OFF):
            for name, digest in (("log", batch.log_sha256), ("report.json", batch.report_sha256)):
                content = (self._out / "batches" / batch.name / name).read_bytes()
                assert sha256(content) == digest, f"the {name} of {batch.name} is not whole"

    def _may_pass(self):
        now = self._checkpoint()
        is_earned = now and now != self._ended and now.reached("t").reaches(now.minima)
        return is_earned and not self.expected

    def _checkpoint(self):
        file = self._out / "campaign.json"
        return Checkpoint.model_validate_json(file.read_bytes()) if file.exists() else None
