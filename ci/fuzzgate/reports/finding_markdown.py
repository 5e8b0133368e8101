"""One finding in Markdown: whole for the summary, and the parts that the bot's texts share."""

from collections.abc import Iterable, Iterator, Sequence

from fuzzgate.model.failure import Location
from fuzzgate.model.report import Finding, Report
from fuzzgate.reports import advice, phrases
from fuzzgate.reports.links import Links, commit_link, place_link
from fuzzgate.reports.reproduction import Evidence, in_any_clone, read, reproduction_of
from fuzzgate.reports.text import (
    block,
    code,
    cut,
    folded,
    last_lines,
    printable,
    prose,
    telling_lines,
)

SHOWN_BYTES = 512
_FRAMES = 8
_LINES_AROUND = 5


def whole(finding: Finding, report: Report, evidence: Evidence, links: Links) -> str:
    """What does not block is folded, so that it does not distract from what does."""
    worst, commit = finding.occurrences[0], report.origin.commit
    where = f" at {place_link(links, commit, finding.location)}" if finding.location else ""
    title = f"### {'❌ ' * finding.blocks}{advice.label(finding).capitalize()}: "
    title += f"{code(finding.title)}{where}"
    why = f"**{advice.why_heading(finding)}:** {prose(advice.why(finding), 1000)}"
    if report.base and report.base.commit and finding.blocks:
        why += f" fuzzgate compared it with commit {commit_link(links, report.base.commit)}."
    failure = [*_failure(finding)]
    again = [*_reproduction(finding, report, evidence, links)]
    steps = [*_next_steps(finding, report, links)]
    origin = f" The input comes from {prose(worst.source)}." if worst.source else ""
    targets = ", ".join(map(code, finding.targets))
    details = [
        f"Finding {code(finding.id)}, in the target {targets}.{origin}",
        *stack(finding.stack, links, commit),
        *log_start(read(evidence, worst.log) or b""),
    ]
    if finding.blocks:
        rest = folded("Stack and log", "\n\n".join(details))
        return "\n\n".join([title, *failure, why, *again, *steps, rest])
    rest = folded("Details", "\n\n".join([*failure, *again, *details]))
    return "\n\n".join([title, why, *steps, rest])


def _failure(finding: Finding) -> Iterator[str]:
    yield from filter(None, [advice.meaning(finding)])
    yield from dependency_and_message(finding)
    if excerpt := finding.excerpt:
        if not finding.location or finding.location.file != excerpt.file:
            yield f"The last of this repository's code to run, in {code(excerpt.file)}:"
        yield block(advice.source_lines(excerpt, _LINES_AROUND))


def _reproduction(
    finding: Finding, report: Report, evidence: Evidence, links: Links
) -> Iterator[str]:
    worst, again = finding.occurrences[0], reproduction_of(finding, evidence)
    yield "#### Reproduce it"
    if finding.input and not report.sealed:
        facts = f"The input has {phrases.input_facts(finding)}"
        if again.data is None:
            yield f"{facts}."
        else:
            yield f"{facts}{'. It begins' * (len(again.data) > SHOWN_BYTES)}:"
            yield block(repr(again.data[:SHOWN_BYTES]), "python")
    yield from decoded(worst.decoded)
    if not again.command:
        yield prose(phrases.why_no_command(worst))
        return
    first = _unpack_report(report, links) if again.needs_report else ""
    if report.sealed:
        yield advice.NEEDS_KEY
    yield f"{first}Run this in your checkout of the repository:"
    yield block(again.command, "sh")
    if "pipx run nox " in again.command:
        yield (
            "It installs the fuzzgate that this repository pins. `uvx nox` works in place of "
            "`pipx run nox`. Compilers are not installed for you."
        )


def _unpack_report(report: Report, links: Links) -> str:
    if not report.origin.run_url:
        return ""
    artifact = "this run's `fuzz-report` artifact"
    link = f"[{artifact}]({links.run}#artifacts)" if links.run else artifact
    return f"First unpack {link} as `fuzz-out/`. "


def _next_steps(finding: Finding, report: Report, links: Links) -> Iterator[str]:
    steps = advice.next_steps(finding)
    if not steps[1:]:
        yield f"**What to do:** {steps[0]}"
        return
    yield "#### What to do next"
    yield numbered(steps)
    if accept := advice.how_to_accept(finding, report):
        yield (
            f"Must the change merge before the fix? {_unpack_report(report, links)}Run "
            f"{code(in_any_clone(accept))}, and commit the files that it names."
        )


def numbered(steps: Iterable[str]) -> str:
    return "\n".join(f"{number}. {step}" for number, step in enumerate(steps, 1))


def dependency_and_message(finding: Finding) -> Iterator[str]:
    if finding.dependency:
        yield (
            f"**The failure lies in a dependency, {code(finding.dependency)}.** Check whether "
            "this project calls it wrongly; if not, update it or report the bug there."
        )
    if finding.message:
        yield f"It fails with this message:\n\n{block(cut(finding.message, 1500))}"


def decoded(value: str) -> Iterator[str]:
    if value:
        yield f"The harness decodes it to:\n\n{block(cut(value, 1500))}"


def stack(frames: Sequence[Location], links: Links, commit: str) -> Iterator[str]:
    if frames:
        yield numbered(
            code(frame.function or "?", 160)
            + (f" at {place_link(links, commit, frame)}" if frame.file else "")
            + (f": {code(frame.text, 160)}" if frame.text else "")
            for frame in frames[:_FRAMES]
        )


def log_start(log: bytes) -> Iterator[str]:
    if (text := log.decode(errors="replace")).strip():
        yield block(cut(last_lines("\n".join(text.split("\n", 60)[:60]), 60), 6000))


def log_end(log: bytes) -> Iterator[str]:
    if (text := log.decode(errors="replace")).strip():
        yield block(printable(telling_lines(text, 40))[-6000:])
