"""One producer for one leg: threads that watch it, answer it and take in its files."""

import math
import signal
import time
from collections import deque
from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from fuzzgate.model.errors import FuzzgateError
from fuzzgate.model.events import StageEnded
from fuzzgate.model.producer import Contribution, Ending
from fuzzgate.model.report import Stage
from fuzzgate.model.status import Verdict
from fuzzgate.runs.context import origin_of
from fuzzgate.runs.leg import LegRun
from fuzzgate.runs.producers import agent
from fuzzgate.runs.producers.inbox import QUIET_SECONDS, FileVersion, Inbox
from fuzzgate.runs.producers.launch import command_for
from fuzzgate.runs.producers.repro_server import ReproServer
from fuzzgate.runs.producers.sample import CorpusSample
from fuzzgate.runs.producers.screening import Screener
from fuzzgate.system import machine, process, stop

GRACE_SECONDS = 30
"""After the fuzzing, for the files that are still to be screened."""

_LOOK_SECONDS = 0.25
_LONGEST_LOOK_SECONDS = 2
_BATCH = 500


class ProducerRun:
    def __init__(self, leg: LegRun, name: str, budget: int) -> None:
        self._leg = leg
        self._producer = producer = leg.run.catalog.settings.producers[name]
        self._home = home = leg.builder.cleanup.enter_context(leg.builder.scratch())
        self.tally = Contribution(name=name)
        self.largest_seed = producer.largest_seed(leg.target.max_len)
        self.log = ""
        leg.report.producers.append(self.tally)
        self._candidates = Inbox(home / "candidates", producer.max_files)
        self._seeds = Inbox(home / "seeds", producer.max_files)
        self._queues: dict[Inbox, deque[FileVersion]] = {
            self._candidates: deque(),
            self._seeds: deque(),
        }
        self._sample = CorpusSample(home / "sample", producer.sample, leg)
        self._repro_server = ReproServer(home, leg)
        self._being_written: set[Path] = set()
        self._seconds = min(producer.seconds or budget, budget)
        self._next_look = time.monotonic()
        self._stop_at = self._next_look + self._seconds
        self._give_up_at = self._next_look + budget + GRACE_SECONDS
        self._has_ended = False

    def run(self) -> None:
        """Until the producer has ended and its files are taken in."""
        with ThreadPoolExecutor(2) as pool:
            watching = pool.submit(self._watch)
            answering = pool.submit(self._repro_server.serve, watching.done)
            answering.add_done_callback(lambda _: self._stop_producer())
            try:
                self._consume(watching)
                watching.result()
                answering.result()
            except (FuzzgateError, OSError) as error:
                self._has_ended = True
                self.tally.ending, self.tally.problem = Ending.FAILED, str(error)
            finally:
                self.finish()
        self._report()

    def finish(self) -> None:
        self._stop_producer()
        self._give_up_at = min(self._give_up_at, time.monotonic() + GRACE_SECONDS)

    def _stop_producer(self) -> None:
        self._stop_at = min(self._stop_at, time.monotonic())

    def _consume(self, watching: Future[None]) -> None:
        def is_late() -> bool:
            return time.monotonic() > self._give_up_at

        screener = Screener(self._leg, self._producer, self.tally, self._home)
        while not is_late():
            is_last_round = watching.done()
            for inbox, queue in self._queues.items():
                if batch := [queue.popleft() for _ in range(min(len(queue), _BATCH))]:
                    screener.take(batch, is_late, seeds=inbox is self._seeds)
            is_announced = screener.announce()
            if not any(self._queues.values()):
                if is_last_round and is_announced:
                    break
                stop.checkpoint(wait=process.TICK_SECONDS)
        if screener.refusal:
            self._leg.report.notices.append(
                f"the engine refused a file of the producer {self.tally.name}: {screener.refusal}"
            )

    def _watch(self) -> None:
        if self._producer.agent and (
            reason := agent.reason_to_skip(origin_of(self._leg.run.checkout))
        ):
            self._end(Ending.SKIPPED, reason)
            return
        variables: dict[str, Path | int] = {
            "FUZZ_CANDIDATES": self._candidates.folder,
            "FUZZ_SEEDS": self._seeds.folder,
            "FUZZ_SAMPLE": self._sample.folder,
            "FUZZ_SECONDS": self._seconds,
            "FUZZ_MAX_BYTES": self.largest_seed,
        }
        command = command_for(self._leg, self._producer, self._home, variables)
        self._sample.refresh()
        done = process.run(
            command, timeout=math.inf, memory_mb=self._producer.rss_limit_mb, on_tick=self._tick
        )
        self.log, self.tally.seconds = agent.without_credentials(done.log), round(done.seconds, 2)
        self._look()
        if done.succeeded:
            self._end(Ending.FINISHED, "")
        else:
            self._end(Ending.FAILED, f"it {done.ending}")
        self._collect(() if done.succeeded else self._being_written, quiet=0)
        self.tally.candidates += len(self._candidates.waiting)
        self.tally.seeds += len(self._seeds.waiting)

    def _tick(self, pid: int) -> None:
        now = time.monotonic()
        if now >= self._stop_at:
            self._end(Ending.OUT_OF_TIME, "it was still running, and was stopped")
        if self._has_ended:
            # Frozen first, so that we know just which files it was in the middle of.
            process.kill_group(pid, signal.SIGSTOP)
            self._look()
            self._note_open_files()
            process.kill_group(pid)
        elif now >= self._next_look:
            self._look()
            self._note_open_files()
            self._collect(self._being_written)
            self._sample.refresh()
            # Watching large folders must not take the fuzzer's core.
            pause = min(_LONGEST_LOOK_SECONDS, max(_LOOK_SECONDS, 10 * (time.monotonic() - now)))
            self._next_look = time.monotonic() + pause

    def _look(self) -> None:
        for inbox in self._queues:
            inbox.look()
            if inbox.flood:
                self._end(Ending.FLOODED, f"it wrote {inbox.flood} of {inbox.folder.name}")

    def _note_open_files(self) -> None:
        """By path, since a file may have grown between the last look and a crash."""
        is_any_waiting = any(inbox.waiting for inbox in self._queues)
        self._being_written = machine.files_being_written() if is_any_waiting else set()

    def _collect(self, unfinished: Collection[Path], quiet: float = QUIET_SECONDS) -> None:
        candidates = self._candidates.take(unfinished, quiet)
        seeds = self._seeds.take(unfinished, quiet)
        self.tally.candidates += len(candidates)
        self.tally.seeds += len(seeds)
        self._queues[self._candidates].extend(candidates)
        self._queues[self._seeds].extend(seeds)

    def _end(self, ending: Ending, problem: str) -> None:
        """The first reason stands."""
        if not self._has_ended:
            self._has_ended = True
            self.tally.ending, self.tally.problem = ending, problem

    def _report(self) -> None:
        tally, leg = self.tally, self._leg.leg.name
        read = tally.kept + tally.failing + tally.duplicates + tally.redundant + tally.too_large
        tally.unread = tally.candidates + tally.seeds - read
        tally.log = f"logs/{leg}/producer-{tally.name}.log" if self.log else None
        name = f"producer {tally.name}"
        stage = Stage(name=name, verdict=Verdict.PASS, detail=tally.ending, log=tally.log)
        self._leg.run.emit(StageEnded(leg, stage, self.log))
