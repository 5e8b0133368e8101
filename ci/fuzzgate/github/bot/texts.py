"""What the bot writes. Every word from a report passes through `reports.text`, with a limit."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from fuzzgate.disclosure.keyring import KEY_VARIABLE
from fuzzgate.github.bot.state import BotState, Issue
from fuzzgate.model.failure import Impact, Location
from fuzzgate.model.record import Record, Reproducer
from fuzzgate.model.report import Finding, LegReport, Occurrence
from fuzzgate.model.status import Verdict
from fuzzgate.model.words import counted
from fuzzgate.reports import finding_markdown
from fuzzgate.reports.finding_markdown import SHOWN_BYTES
from fuzzgate.reports.links import commit_link, place_link
from fuzzgate.reports.reproduction import MAX_INLINE_BYTES, in_any_clone, with_input
from fuzzgate.reports.text import block, cell, code, folded, one_line, prose, unlinked
from fuzzgate.store.snapshot import RegistrySnapshot

_FRAMES = 8
_ROWS = 60

CHECKS_NOTE = (
    "The workflow's default token opened this pull request, so its checks will not start by "
    "themselves. Approve them, or close and reopen it. With a personal access token in the "
    "secret FUZZGATE_BOT_TOKEN they start on their own."
)


def title_of(finding: Finding) -> str:
    return one_line(finding.title, 200) or finding.kind


def finding_issue(state: BotState, record: Record) -> tuple[str, str]:
    """The record alone is enough; tonight's finding adds the stack and the log."""
    finding = state.findings.get(record.id)
    reproducer = _smallest(state, record)
    seen = _occurrence(finding, reproducer)
    sections = [
        *_opening(state, record, finding),
        _facts(state, record, reproducer, seen),
        *_stack(state, finding.stack if finding else list(filter(None, [record.location]))),
        *_reproduction(state, record, reproducer, seen),
        _next_steps(state, record),
        *_log("The start of the log", state, seen.log if seen else None, tail=False),
    ]
    title = f"{one_line(record.title, 180)} ({one_line(', '.join(record.targets), 50)})"
    return unlinked(title)[:256], "\n\n".join(sections)


def _smallest(state: BotState, record: Record) -> Reproducer | None:
    files = state.snapshot.files
    present = (reproducer for reproducer in record.reproducers if reproducer.path in files)
    return min(present, key=lambda r: (not r.alone, len(files[r.path])), default=None)


def _occurrence(finding: Finding | None, reproducer: Reproducer | None) -> Occurrence | None:
    leg = reproducer and (reproducer.target, reproducer.sanitizer)
    occurrences = finding.occurrences if finding else []
    return min(occurrences, key=lambda seen: (seen.target, seen.sanitizer) != leg, default=None)


def _opening(state: BotState, record: Record, finding: Finding | None) -> Iterator[str]:
    where = f" at {_place(state, record.location)}" if record.location else ""
    yield f"Fuzzing found an input that causes {code(record.title)}{where}."
    if finding:
        yield from finding_markdown.dependency_and_message(finding)


def _facts(
    state: BotState, record: Record, reproducer: Reproducer | None, seen: Occurrence | None
) -> str:
    links = state.links
    tools = (leg.toolchain for leg in state.report.targets if seen and leg.name == seen.leg)
    toolchain = next(filter(None, tools), "")
    evidence = f", as {code(seen.input)}" if seen and seen.input else ""
    impact = "" if record.impact is Impact.OTHER else f", {record.impact}"
    rows = {
        "Finding": f"`{record.id}`: {record.kind}{impact}",
        "Target": reproducer and f"`{reproducer.target}`, sanitizer `{reproducer.sanitizer}`",
        "Commit": commit_link(
            state.links, state.report.origin.commit if seen else record.found.commit
        ),
        "Toolchain": toolchain and code(toolchain),
        "Run": links.run and f"[log]({links.run}), [artifact]({links.run}#artifacts){evidence}",
        "Seed": links.pull and f"[pull request]({links.pull})",
    }
    lines = (f"| {name} | {cell(text)} |" for name, text in rows.items() if text)
    return "\n".join(["| | |", "|---|---|", *lines])


def _stack(state: BotState, stack: Sequence[Location]) -> Iterator[str]:
    if stack:
        yield "### Stack, innermost first"
        yield from finding_markdown.stack(stack, state.links, state.report.origin.commit)


def _place(state: BotState, place: Location) -> str:
    return place_link(state.links, state.report.origin.commit, place)


def _reproduction(
    state: BotState, record: Record, reproducer: Reproducer | None, seen: Occurrence | None
) -> Iterator[str]:
    yield "### Reproduce it"
    if reproducer is None:
        yield "No input was saved. The run's artifact may still have one."
        return
    data, by_id = state.snapshot.files[reproducer.path], in_any_clone(f"fuzzgate repro {record.id}")
    is_sealed = state.snapshot.public_id(record) != record.id
    shown = len(data) <= SHOWN_BYTES
    yield f"The input has {counted(len(data), 'byte')}{_shrunk(seen, data)}{':' if shown else '.'}"
    if shown:
        yield block(repr(data), "python")
    yield from finding_markdown.decoded(reproducer.decoded)
    if not reproducer.alone:
        yield (
            "**It did not fail when replayed alone,** so there is no command to reproduce it. The "
            "bug needs earlier inputs, or luck. Start from the stack and the log."
        )
    elif len(data) <= MAX_INLINE_BYTES:
        yield block(with_input(reproducer.target, data), "sh")
    else:
        yield block(f"{_fetch_command(state)}\n{by_id}", "sh")
    if is_sealed:
        with_key = f" With the key in `{KEY_VARIABLE}`, {code(by_id)} reproduces it."
        yield (
            f"In public this finding is `{state.snapshot.public_id(record)}`, and its input is "
            f"encrypted.{with_key if reproducer.alone else ''}"
        )
    else:
        yield f"The bot commits it as {code(reproducer.path)}, which outlasts the artifact."


def _fetch_command(state: BotState) -> str:
    """A shallow clone fetches one branch unless told. A pattern also fits a deleted branch."""
    branch = f"{state.catalog.settings.bot.branch}*"
    return f"git fetch origin '+refs/heads/{branch}:refs/remotes/origin/{branch}'"


def overlooked_note(state: BotState, count: int) -> str:
    return (
        f"the run did not replay {counted(count, 'open finding')}, and so cannot show a fix. Only "
        f"`deep` reads unmerged records, after: {_fetch_command(state)}"
    )


def _shrunk(seen: Occurrence | None, data: bytes) -> str:
    done = seen.minimization if seen else None
    if done is None or done.size != len(data) or not len(data) < done.original_size < 2**63:
        return ""
    return f" (shrunk from {done.original_size:,})"


def _next_steps(state: BotState, record: Record) -> str:
    merge = ["Merge the seed's pull request. The gate stays green."] if state.links.pull else []
    is_sealed = state.snapshot.public_id(record) != record.id
    is_replayable = any(reproducer.alone for reproducer in record.reproducers)
    steps = [
        *merge,
        f"Fix the bug, and include a unit test{' for this input' * is_replayable} with the fix."
        + (" Both are public once they are pushed." if is_sealed else ""),
        "Leave this issue open. Once the input passes on the default branch, the nightly closes "
        "it, and the input becomes a regression seed."
        if is_replayable
        else "Close this issue once the fix is merged. No input can show the nightly that it is.",
    ]
    dismiss = "Not a bug, or a duplicate? Close it as such, and it is never filed again."
    command = code(in_any_clone(f"fuzzgate bisect {record.id}"))
    bisect = [f"To find the commit that added the bug, run `git fetch`, and then {command}."]
    parts = [finding_markdown.numbered(steps), *bisect * is_replayable, dismiss]
    return "\n\n".join(["### What to do next", *parts])


def _log(summary: str, state: BotState, name: str | None, *, tail: bool) -> Iterator[str]:
    part = finding_markdown.log_end if tail else finding_markdown.log_start
    return (folded(summary, log) for log in part(state.attachments.get(name or "", b"")))


def _tonight(state: BotState) -> str:
    run = f" ([run]({state.links.run}))" if state.links.run else ""
    return f"{commit_link(state.links, state.report.origin.commit)}{run}"


def fixed_comment(state: BotState, record: Record) -> str:
    commit = record.fixed.commit if record.fixed else ""
    if record.fixed and record.fixed.run and commit == state.report.origin.commit:
        opening = f"Fixed: the reproducer passes at {_tonight(state)}."
    else:
        fixed_at = commit_link(state.links, commit or state.report.origin.commit)
        opening = f"Recorded as fixed at {fixed_at}."
    seeds = ", ".join(code(reproducer.path) for reproducer in record.reproducers[:_FRAMES])
    via = f", through [the pull request]({state.links.pull})" if state.links.pull else ""
    return f"{opening}\n\nThe input becomes a regression seed{via}: {seeds}." if seeds else opening


def unproven_comment(state: BotState, record: Record, reasons: Sequence[str]) -> str:
    return (
        f"The reproducer passes at {_tonight(state)}, but **the fix is unproven**: "
        f"{prose('; '.join(reasons))}. The input may no longer reach the bug.\n\n"
        "If the bug is fixed, close this issue as completed. Or, once the record is merged, run "
        f"`fuzzgate quarantine lift {record.id}` and commit the result."
    )


def returned_comment(state: BotState, record: Record, issue: Issue) -> str:
    news = "The bug is back" if issue.marker.state == "fixed" else "The bug still reproduces"
    reproducer = _smallest(state, record)
    seen = _occurrence(state.findings.get(record.id), reproducer)
    opening = f"{news} at {_tonight(state)}. To dismiss it for good, close this as not planned."
    return "\n\n".join([opening, *_reproduction(state, record, reproducer, seen)])


def target_issue(state: BotState, name: str) -> tuple[str, str]:
    sections = [
        f"The nightly could not show that `{name}` was fuzzed, at {_tonight(state)}. This is a "
        "fault of the build or the harness, and not a bug that fuzzing found.",
        *_breakage(state, state.broken[name]),
        "### What to do next",
        f"Run `fuzzgate smoke {name}` to see it, and `fuzzgate doctor {name}` for what is "
        "missing. This issue closes by itself after a night on which the target runs.",
    ]
    return f"Fuzz target {name} is broken", "\n\n".join(sections)


def _breakage(state: BotState, shards: Sequence[LegReport]) -> Iterator[str]:
    legs = list({leg.name: leg for leg in shards}.values())
    yield "\n".join(f"- `{leg.name}`: {code(leg.error, 800)}" for leg in legs[:_FRAMES])
    if legs[_FRAMES:]:
        yield f"And {counted(len(legs) - _FRAMES, 'more leg')}."
    logs = (stage.log for stage in legs[0].stages if stage.verdict is Verdict.ERROR)
    yield from _log("The end of the log", state, next(logs, None), tail=True)


def broken_again_comment(state: BotState, name: str) -> str:
    opening = f"`{name}` is broken at {_tonight(state)}."
    return "\n\n".join([opening, *_breakage(state, state.broken[name])])


def recovered_comment(state: BotState, name: str) -> str:
    news = "runs again" if name in state.catalog.targets else "has left the catalog"
    return f"`{name}` {news} at {_tonight(state)}."


def outage_issue(state: BotState, targets: Sequence[str]) -> tuple[str, str]:
    sections = [
        f"These legs were not fuzzed at {_tonight(state)}, nor in the last run that tried them. "
        "Each time a job was lost, an install failed, or code that used to build no longer did. "
        "This is not a bug that fuzzing found.",
        *_breakage(state, state.lost_again),
        "### What to do next",
        "Look for the step that failed in the run's log. The usual causes are a package index "
        "that is down, a new version of a tool or of an unpinned dependency, a `setup` script that "
        "fails, a full quota for artifacts, and a target that uses up the runner's memory or disk. "
        "This issue closes by itself once these legs run.",
    ]
    title = f"Infrastructure errors keep the nightly from fuzzing {', '.join(targets)}"
    return one_line(title, 120), "\n\n".join(sections)


def outage_again_comment(state: BotState) -> str:
    opening = f"Infrastructure errors have repeated at {_tonight(state)}."
    return "\n\n".join([opening, *_breakage(state, state.lost_again)])


def outage_over_comment(state: BotState) -> str:
    return f"The jobs get through again at {_tonight(state)}."


def pull_request(
    snapshot: RegistrySnapshot, paths: Sequence[str], *, checks_wait: bool
) -> tuple[str, str]:
    """`paths` are those that the pull request changes."""
    stems = {PurePosixPath(path).stem for path in paths}
    rows = [_row(snapshot, r) for r in snapshot.records.values() if snapshot.public_id(r) in stems]
    sections = [
        "Records and reproducers from the nightly. Merging keeps the gate green: the input of an "
        "open finding is expected to fail, and that of a fixed one becomes a regression seed.",
        "\n".join(["| Issue | Finding | Status |", "|---|---|---|", *rows[:_ROWS]]),
        *([f"And {len(rows) - _ROWS:,} more."] if rows[_ROWS:] else []),
        "Your own commits on this branch are kept. This description is rewritten.",
        *([f"> [!NOTE]\n> {CHECKS_NOTE}"] if checks_wait else []),
    ]
    return "Update fuzzing findings and regression seeds", "\n\n".join(sections)


def _row(snapshot: RegistrySnapshot, record: Record) -> str:
    if snapshot.public_id(record) != record.id:
        return f"| private | `{snapshot.public_id(record)}` | open |"
    is_link = re.fullmatch(r"https?://[\w.:/-]{1,200}/issues/\d{1,12}", record.issue or "")
    title = cell(code(unlinked(record.title), 120))
    return f"| {record.issue if is_link else ''} | `{record.id}` {title} | {record.status} |"
