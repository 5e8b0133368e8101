"""Built harnesses, driven without the command line so that tests can share one build."""

import itertools
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import psutil

from fuzzgate.engines import target_type
from fuzzgate.engines.builds import builder_of, harness_of
from fuzzgate.engines.values import FuzzJob
from fuzzgate.engines.workspace import Workspace
from fuzzgate.model.catalog import Leg
from fuzzgate.system.checkout import Checkout
from fuzzgate.system.descendants import children_of
from fuzzgate.triage.replay import Replayer


@dataclass
class Watcher:
    failing_inputs: list = field(default_factory=list)
    executions: list = field(default_factory=list)
    on_progress: object = None

    def progress(self, executions, coverage):
        self.executions.append(executions)
        if self.on_progress:
            self.on_progress(self)

    def failure(self, found):
        self.failing_inputs.append(found)


class Subject:
    def __init__(self, builder):
        self.builder = builder
        self.harness = harness_of(builder)
        self.corpus = builder.checkout.working_corpus(builder.leg.name)
        self.corpus.mkdir(parents=True)

    def replay(self, data, timeout=60):
        return Replayer(self.builder).replay(data, timeout)

    def diagnose(self, data, timeout=60):
        return Replayer(self.builder).diagnose(data, self.replay(data, timeout).failure)

    def fuzz(self, *seeds, seconds=1, timeout=60, workers=1, on_progress=None, **more):
        watcher = Watcher(on_progress=on_progress)
        with self.builder.scratch() as folder:
            for number, seed in enumerate(seeds):
                (folder / str(number)).write_bytes(seed)
            job = FuzzJob(self.corpus, folder, seconds, 1, timeout, workers, **more)
            return self.harness.fuzz(job, watcher), watcher


@contextmanager
def subjects(project, **defaults):
    """Gives a function from catalog keys to a `Subject` with an empty working corpus."""
    names = (f"t{number}" for number in itertools.count())

    def subject(**keys):
        target = target_type(defaults["engine"])(**defaults | keys)
        return Subject(builder_of(workspace, Leg.all_of(next(names), target)[0]))

    with Workspace(Checkout.around(project.root)) as workspace:
        yield subject


def running(parent):
    """The live children of a process, each with its `info`."""
    children = []
    for pid in children_of(parent):
        with suppress(psutil.Error):
            child = psutil.Process(pid)
            child.info = child.as_dict(["name", "cmdline", "environ"])
            children += [child] if all(child.info.values()) else []
    return children


def at_work(run):
    """The id of the process that carries out a started command, below its supervisor."""
    (supervisor,) = children_of(run.pid)
    return children_of(supervisor)[0]
