"""A process that takes one series after another, in a mount namespace of its own."""

import itertools
import pickle
import random
import re
import shutil
import subprocess
import sys
import tempfile
import traceback
from contextlib import ExitStack, contextmanager
from functools import cache, cached_property
from pathlib import Path

from fuzzgate.system import descendants
from support.faults import fuzzing
from support.faults.disk import Disk
from support.faults.filing import Bot
from support.faults.running import KILLED, KILLS, Moment, end_leftovers, run_traced
from support.faults.series import FAULTS_IN_A_SERIES, Fault, Kind, Outcome
from support.faults.target import make_template
from support.project import ROOT

_FUZZING = {
    "smoke": fuzzing.Smoke,
    "deep": fuzzing.Deep,
    "corpus prune": fuzzing.Prune,
    "campaign": fuzzing.Campaign,
    "bisect": fuzzing.Bisect,
}
_API_ERRORS = (Kind.ERROR_BEFORE, Kind.ERROR_AFTER)
_KINDS = (Kind.KILL, Kind.KILL, Kind.FULL_TEMP, Kind.FULL_PROJECT)
_BOT_KINDS = (*_KINDS, *_API_ERRORS, *_API_ERRORS)
_MOST_RUNS = 4 * FAULTS_IN_A_SERIES
_NAMES_THE_DISK = re.compile(r"(?i)no space left|is full")


@contextmanager
def open_lane():
    """Gives a function from a series to its outcome."""
    command = ["unshare", "--map-root-user", "--mount", sys.executable, "-m", __name__]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=ROOT / "tests", **pipes) as lane:

        def endure(series):
            pickle.dump(series, lane.stdin)
            lane.stdin.flush()
            return pickle.load(lane.stdout)

        yield endure


class _Lane:
    def __init__(self, folder):
        self._folder = folder
        self._rehearsal = cache(self._rehearse)

    @cached_property
    def _template(self):
        return make_template(self._folder / "template")

    def endure(self, series):
        outcome, chance = Outcome(series), random.Random(series.seed)
        try:
            whole = None if series.faults else self._rehearsal(series.command)
            with self._scene(series.command, chance) as scene:
                for fault in series.faults or _drawn(outcome, chance):
                    scene.strike(fault, _moment(fault, whole, chance), outcome)
                outcome.story.append("an undisturbed run")
                scene.run_undisturbed()
        except Exception as error:
            notes = "".join(f"\n{note}" for note in getattr(error, "__notes__", []))
            is_plain = isinstance(error, AssertionError)
            outcome.violation = f"{error}{notes}" if is_plain else traceback.format_exc()
        return outcome

    def _rehearse(self, command):
        """A whole run, which shows how many seconds and steps there are to choose from."""
        with self._scene(command, random.Random(0)) as scene:
            return scene.run_undisturbed()

    @contextmanager
    def _scene(self, name, chance):
        with ExitStack() as cleanup:
            folder = self._folder / "scene"
            cleanup.callback(shutil.rmtree, folder)
            temp, root = (cleanup.enter_context(Disk(folder / d)) for d in ("tmp", "project"))
            cleanup.callback(end_leftovers)
            if name == "bot":
                command = Bot(root.folder, chance, cleanup)
            else:
                command = _FUZZING[name](root.folder, self._template, chance)
            yield _Scene(command, root, temp, chance)


class _Scene:
    """A command, with a disk for its project and one for its temporary folder."""

    def __init__(self, command, root, temp, chance):
        self._command, self._root, self._chance = command, root.folder, chance
        self._disks = {Kind.FULL_PROJECT: root, Kind.FULL_TEMP: temp}
        self._env = {"TMPDIR": str(temp.folder)}

    def run_undisturbed(self):
        run = run_traced(self._root, self._command.prepare(), self._env)
        self._check(run, None)
        return run

    def strike(self, fault, moment, outcome):
        arguments, kind = self._command.prepare(), fault.kind
        if kind in _API_ERRORS:
            run = self._command.run_with_error(fault.at, after=kind is Kind.ERROR_AFTER)
            has_struck = bool(run.struck_at)
        elif kind is Kind.KILL:
            victim = self._chance.choice(list(KILLS))
            run = run_traced(self._root, arguments, self._env, moment, KILLS[victim])
            has_struck = bool(run.struck_at) and run.code in KILLED
            run.struck_at += f", of {victim}" * has_struck
        else:
            disk = self._disks[kind]
            run = run_traced(self._root, arguments, self._env, moment, lambda _: disk.fill())
            disk.free()
            has_struck = bool(run.struck_at)
        outcome.struck += [kind] * has_struck
        outcome.ended += run.code != self._command.expected
        when = f"at {run.struck_at}" if run.struck_at else "too late"
        outcome.story.append(f"{kind} {when}; exit {run.code}")
        self._check(run, kind if has_struck else None)

    def _check(self, run, kind):
        try:
            assert not run.leftovers, f"processes are left: {run.leftovers}"
            temporary = list(self._disks[Kind.FULL_TEMP].folder.glob("fuzzgate-*"))
            assert not temporary, f"temporary folders are left: {temporary}"
            assert "Traceback" not in run.output, "a traceback"
            self._command.check(run)
            if run.code == self._command.expected:
                self._command.check_done(run)
            elif kind is Kind.KILL:
                assert "error:" not in run.output, "it had failed before the kill"
            else:
                assert kind and run.code == 3, f"exit {run.code}, not {self._command.expected}"
                assert kind in _API_ERRORS or _NAMES_THE_DISK.search(run.output), "a false cause"
        except Exception as error:
            error.add_note(run.output[-1500:])
            raise


def _drawn(outcome, chance):
    kinds = _BOT_KINDS if outcome.series.command == "bot" else _KINDS
    faults = (Fault(chance.choice(kinds)) for _ in range(_MOST_RUNS))
    return itertools.takewhile(lambda _: len(outcome.struck) < FAULTS_IN_A_SERIES, faults)


def _moment(fault, whole, chance):
    """The clock finds the long stages, and the steps find the short ones, where files change."""
    if fault.at:
        return Moment(pattern=fault.at)
    if chance.random() < 0.5:
        return Moment(seconds=chance.random() * whole.seconds)
    return Moment(step=1 + int(chance.random() * len(whole.steps)))


def _serve():
    # Orphans then stay our descendants, so that no other process need be looked at.
    descendants.adopt_orphans()
    with tempfile.TemporaryDirectory(prefix="fuzzgate-faults-") as folder:
        lane = _Lane(Path(folder))
        while sys.stdin.buffer.peek():
            pickle.dump(lane.endure(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
