"""Whether one commit has one bug. Another failure of the same input is no answer."""

import re
from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import PurePosixPath

from fuzzgate.engines.values import Outcome
from fuzzgate.model.errors import ToolError
from fuzzgate.model.failure import RSS_LIMIT, Diagnosis, Kind, Location
from fuzzgate.model.record import Record
from fuzzgate.model.report import FailureRate
from fuzzgate.system import git
from fuzzgate.system.diff import Diff
from fuzzgate.triage import chance, margins
from fuzzgate.triage.bisection.commits import Build
from fuzzgate.triage.bisection.search import Mark
from fuzzgate.triage.matcher import Matcher
from fuzzgate.triage.new_target import added_place, harness_file
from fuzzgate.triage.replay import Replayer
from fuzzgate.triage.values import REGISTRY, Provenance, Witness

Result = tuple[Mark, str]
"""With its reason."""


class Trial:
    def __init__(
        self, start: Replayer, record: Record, data: bytes, rate: FailureRate | None
    ) -> None:
        """Sees the bug on `start`, with which commits are then compared. Or raises `ToolError`."""
        self._kind = record.kind
        self._matcher = Matcher(start.builder.checkout, {record.id: record}, date.min)
        self._witness = self._first_witness(start, record, data, rate)
        self.harness = harness_file(start, self._witness)
        self.rate = rate
        if not (rate or margins.is_measured(record.kind)):
            self.rate = chance.measure(lambda: start.replay(data).failure is not None)

    def on(self, commit: str, build: Build) -> Result:
        replayer, witness = build.replayer, self._witness
        then = Matcher(replayer.builder.checkout, {}, date.min)
        result = Mark.GOOD, "the input passes"
        for outcome in self._outcomes(replayer, witness.data, self.rate):
            if not (failure := outcome.failure):
                is_limit = witness.failure.type == RSS_LIMIT
                if is_limit and margins.is_too_close(self._kind, outcome, replayer.target):
                    return Mark.BAD, f"it uses {outcome.peak_mb} MB, over half of the limit"
                continue
            there = replayer.diagnose(witness.data, failure)
            is_same = self._matcher.shows(witness, failure, there, commit)
            if is_same or self._matcher.was_rewritten(witness, failure, there, then):
                borrowed = build.overlay and self._in_borrowed_code(there, build.overlay)
                return borrowed or (Mark.BAD, "it has the bug")
            # A leak is reported after the input has run to its end, so it hides only other leaks.
            if failure.kind is not Kind.LEAK or self._kind is Kind.LEAK:
                result = Mark.SKIP, f"another bug stops the input first: {there.title}"
            if not self.rate:
                break
        return result

    def _first_witness(
        self, start: Replayer, record: Record, data: bytes, rate: FailureRate | None
    ) -> Witness:
        problem = "the input passes"
        for outcome in self._outcomes(start, data, rate):
            if outcome.failure:
                witness = start.witness(data, outcome, Provenance("", REGISTRY))
                if self._matcher.recognize(record, witness.diagnosis):
                    return witness
                problem = f"another bug stops the input first: {witness.diagnosis.title}"
                if not rate:
                    break
        raise ToolError(problem)

    def _outcomes(self, on: Replayer, data: bytes, rate: FailureRate | None) -> Iterator[Outcome]:
        """As many as it takes to believe a pass. A limit is judged with a margin instead."""
        is_once = margins.is_measured(self._kind) and not rate
        tries: Iterable[int] = [0] if is_once else chance.tries(rate)
        return (on.replay(data, margins.timeout_to_pass(self._kind, on.target)) for _ in tries)

    def _in_borrowed_code(self, there: Diagnosis, overlay: Diff) -> Result | None:
        """For a failure in a file that came along with today's harness, and is not the commit's."""
        place = added_place(self._witness.diagnosis, self.harness, overlay)
        ran = {call.file for call in (there.location, *there.route) if call}
        if not place or place.file not in ran or overlay.old_names.get(place.file, "") is not None:
            return None
        if _may_have_moved(place, overlay):
            return Mark.SKIP, f"today's harness needs {place.file}, whose code may have moved there"
        return Mark.GOOD, f"it does not have the code at {place} yet"


def _may_have_moved(place: Location, diff: Diff) -> bool:
    """For a place in a file that was added since: whether its code may be older than that."""
    root = diff.root
    if git.ask(root, "grep", "-lIF", "-e", place.text.strip(), diff.commit):
        return True
    since = (f"{diff.commit}..HEAD", "--", f":(literal){place.file}")
    # The oldest commit to touch the file has added it.
    adding = git.ask(root, "rev-list", *since).rpartition("\n")[2]
    change = (f"{adding}^", adding) if adding and git.commit_of(root, f"{adding}^") else ("HEAD",)
    alike = f"*{PurePosixPath(place.file).suffix}"
    listing = git.git(
        root, "diff", "--numstat", "-z", "--no-renames", "--relative", *change, "--", alike
    )
    counts = re.findall(r"(\d+)\t(\d+)\t([^\0]*)\0", listing)
    added = sum(int(lines) for lines, _, file in counts if file == place.file)
    return sum(int(lines) for _, lines, _ in counts) > added / 2
