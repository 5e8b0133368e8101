"""Runs a target's commands on one input, and decides what happened."""

import re
import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from fuzzgate.crashes.text import one_line
from fuzzgate.engines import blackbox
from fuzzgate.engines.command import CommandTarget, Differential
from fuzzgate.engines.command.difference import Difference, difference, observed
from fuzzgate.engines.command.running import Execution, Runner
from fuzzgate.engines.plain.command_line import CommandLine
from fuzzgate.model.failure import Failure, Kind

CLEAN, CONTAINED, SKIPPED, FLAKY, FAILED = "clean", "contained", "skipped", "flaky", "failed"

# A command that tosses a coin must not pass for steady once in a whole run.
_REPEATS_IN_DOUBT = 16
_REPEATS = 2
_REPEAT_SECONDS = 20
_MORE_SAMPLES = 2
_SAMPLE_SECONDS = 2
_SHOWN_CHARACTERS = 8000
# A shell reports a signal as a code above 128.
_SIGNAL = re.compile(r"killed by .*|exit code (129|1[3-9]\d)")


class Judgement(NamedTuple):
    result: str
    seconds: float
    peak_mb: int
    failure: Failure | None = None
    log: str = ""
    provenance: Mapping[str, object] = {}

    @property
    def lacks_stack(self) -> bool:
        """It hung or died of a signal, and printed no report that names the bug."""
        if not self.failure or self.failure.frames:
            return False
        return self.failure.kind is Kind.HANG or bool(_SIGNAL.fullmatch(self.failure.type))


class Oracle:
    """Holds only what pickles, because each worker gets a copy."""

    def __init__(self, target: CommandTarget, lines: Sequence[CommandLine], runner: Runner) -> None:
        rules = target.differential if isinstance(target.differential, Differential) else None
        self.lines = lines
        self.runner = runner
        self._allowed = {0, *target.allowed_exits}
        self._fatal = [re.compile(pattern, re.MULTILINE) for pattern in target.fatal_text]
        self._aspects = rules.compare if rules else []
        self._skip = [re.compile(pattern, re.MULTILINE) for pattern in rules.skip] if rules else []
        self.reads_stdout = bool(rules or self._fatal)
        self._steady: set[Hashable] = set()
        self._met_unsteady = False

    def judge(
        self, data: bytes, folder: Path, timeout: float, legible: Callable[[str], str] | None = None
    ) -> Judgement:
        """`legible` names a log's frames. It is given where a hang's stack is worth waiting for."""
        runs: list[Execution] = []
        odd_exit = None
        for line in self.lines:
            ran = self.runner.run(line, data, folder, timeout, dumps=bool(legible))
            if legible and ran.done.log:
                ran = ran._replace(done=replace(ran.done, log=legible(ran.done.log)))
            runs.append(ran)
            if failure := self._death(ran, data, timeout):
                if legible and failure.kind is Kind.HANG:
                    dumps = map(legible, self._dumps(ran, data, folder, timeout))
                    failure = _located(failure, dumps)
                return self._failed(runs, ran, failure)
            if ran.done.returncode not in self._allowed and not self._skips(ran):
                failure = blackbox.bare_failure(ran.done.returncode, ran.done.log, data)
                odd_exit = odd_exit or self._failed(runs, ran, failure)
                if not self._aspects:
                    return odd_exit
        if any(map(self._skips, runs)):
            return odd_exit or _judgement(SKIPPED, runs)
        for other in runs[1:] if self._aspects else ():
            found = difference(runs[0], other, self._aspects, data)
            if found and (not odd_exit or found.aspect == "exit status"):
                return self._mismatch((runs[0], other), found, data, folder, timeout)
        is_contained = any(ran.done.returncode for ran in runs)
        return odd_exit or _judgement(CONTAINED if is_contained else CLEAN, runs)

    def _dumps(self, hung: Execution, data: bytes, folder: Path, timeout: float) -> Iterator[str]:
        """Several, because one may catch a function that the loop merely calls."""
        yield hung.dump
        seconds = min(timeout, _SAMPLE_SECONDS)
        for _ in range(_MORE_SAMPLES):
            yield self.runner.run(hung.line, data, folder, seconds, dumps=True).dump

    def _skips(self, ran: Execution) -> bool:
        return _first_match(self._skip, ran) is not None

    def _death(self, ran: Execution, data: bytes, timeout: float) -> Failure | None:
        """A failure that no other command's opinion can change."""
        done = ran.done
        if failure := blackbox.limit_failure(done, timeout, self.runner.memory_mb):
            return failure
        fatal = _first_match(self._fatal, ran)
        if not fatal and (done.returncode in self._allowed):
            return None
        if not fatal and done.returncode > 0 and self._skips(ran):
            return None
        if report := blackbox.known_report(done.log):
            return report
        if fatal:
            text, start = fatal.string, fatal.start()
            message = one_line(text[start : start + 2000].lstrip().partition("\n")[0])
            # The words that the pattern asks for stay, even if the input has them too.
            rest = text[fatal.end() : fatal.end() + 2000].partition("\n")[0]
            identity = f"{fatal.re.pattern} {blackbox.gist(fatal[0][:2000] + rest, data)}"
            identity = " ".join(dict.fromkeys(identity.split()))
            return Failure(Kind.CRASH, "fatal text", message, identity=identity)
        is_signal = not 0 <= done.returncode <= 128
        return blackbox.bare_failure(done.returncode, done.log, data) if is_signal else None

    def _failed(self, runs: Sequence[Execution], culprit: Execution, failure: Failure) -> Judgement:
        failure = blackbox.labelled(failure, culprit.line.written if self.lines[1:] else "")
        return _judgement(FAILED, runs, failure, _transcript(culprit), culprit)

    def _mismatch(
        self,
        pair: tuple[Execution, Execution],
        found: Difference,
        data: bytes,
        folder: Path,
        timeout: float,
    ) -> Judgement:
        names = " and ".join(one_line(ran.line.written) for ran in pair)
        identity = f"{found.what}, between {names}"
        if unsteady := self._disagreeing_runs(pair, identity, data, folder, timeout):
            first, again = unsteady
            changed = difference(first, again, self._aspects, data)
            assert changed
            identity = f"{one_line(first.line.written)} disagrees with itself"
            failure = Failure(
                Kind.MISMATCH, "unsteady result", changed.summary, identity=identity, unsteady=True
            )
            log = "\n".join([changed.shown, *map(_transcript, unsteady)])
            return _judgement(FLAKY, unsteady, failure, log, again)
        failure = Failure(
            Kind.MISMATCH, f"different {found.aspect}", found.summary, identity=identity
        )
        log = "\n".join([*map(_transcript, pair), found.shown or found.summary])
        return _judgement(FAILED, pair, failure, log, pair[1])

    def _disagreeing_runs(
        self, pair: Sequence[Execution], identity: str, data: bytes, folder: Path, timeout: float
    ) -> tuple[Execution, Execution] | None:
        """Two runs of one command that disagree, if repeating them shows any."""
        in_doubt = self._met_unsteady or identity not in self._steady
        started = time.monotonic()
        for repeat in range(_REPEATS_IN_DOUBT if in_doubt else _REPEATS):
            if repeat >= _REPEATS and time.monotonic() - started > _REPEAT_SECONDS:
                break
            for first in pair:
                again = self.runner.run(first.line, data, folder, timeout)
                if observed(again, self._aspects) != observed(first, self._aspects):
                    self._met_unsteady = True
                    return first, again
        self._steady.add(identity)
        return None


def _located(hang: Failure, dumps: Iterator[str]) -> Failure:
    """A command whose first dump has no stack is not run for more."""
    reports = map(blackbox.known_report, dumps)
    if not (first := next(reports)) or not first.frames:
        return hang
    samples = tuple(report.frames for report in reports if report and report.frames)
    return replace(hang, frames=first.frames, samples=samples, runtime=first.runtime)


def _first_match(patterns: Sequence[re.Pattern[str]], ran: Execution) -> re.Match[str] | None:
    for pattern in patterns:
        if found := pattern.search(ran.output):
            return found
    return None


def _judgement(
    result: str,
    runs: Sequence[Execution],
    failure: Failure | None = None,
    log: str = "",
    culprit: Execution | None = None,
) -> Judgement:
    seconds = max(ran.done.seconds for ran in runs)
    peak_mb = max(ran.done.peak_mb for ran in runs)
    provenance = blackbox.ending(culprit.line.words, culprit.done) if culprit else {}
    return Judgement(result, seconds, peak_mb, failure, log, provenance)


def _transcript(ran: Execution) -> str:
    redirect = "" if ran.line.has("input") else " < {input}"
    stdout = ran.stdout[:_SHOWN_CHARACTERS].rstrip("\n")
    parts = [f"$ {ran.line.written}{redirect}", stdout, ran.done.log.rstrip("\n")]
    return "\n".join([*filter(None, parts), f"[it {ran.done.ending}]\n"])
