"""Sentences about a report that read the same in every format."""

from collections import Counter, defaultdict

from fuzzgate.model.catalog import Quarantine
from fuzzgate.model.coverage import LineCoverage
from fuzzgate.model.producer import Contribution
from fuzzgate.model.report import Finding, LegReport, Occurrence, Report
from fuzzgate.model.status import Verdict
from fuzzgate.model.steering import Steered
from fuzzgate.model.words import counted

_MOST_FRAMES = 8


def headline(report: Report) -> str:
    verdicts = Counter(leg.verdict for leg in report.targets)
    blocking = sum(finding.blocks for finding in report.findings)
    others = len(report.findings) - blocking
    skipped = verdicts[Verdict.UNAFFECTED]
    if skipped and skipped == len(report.targets) and report.verdict is Verdict.PASS:
        return "the change affects no target, so nothing was built or fuzzed"
    bugs = f"{counted(blocking, 'bug')} that block{'s' * (blocking == 1)}"
    rest = f"{counted(others, 'failure')} that {'does' if others == 1 else 'do'} not block"
    subject = "this change" if report.base else "the check"
    only_fails = report.run == "triage" and report.verdict is Verdict.FAIL and not blocking
    unproven = "not finished" if report.is_paused else "could not be fully tested"
    parts = [
        (blocking, f"found {bugs} {subject}"),
        (only_fails, f"an input fails, although no bug blocks {subject}"),
        (verdicts[Verdict.ERROR], f"{counted(verdicts[Verdict.ERROR], 'target')} {unproven}"),
        (len(report.errors), f"{counted(len(report.errors), 'problem')} with the run"),
        (verdicts[Verdict.PASS], f"{counted(verdicts[Verdict.PASS], 'target')} passed"),
        (verdicts[Verdict.QUARANTINED], f"{verdicts[Verdict.QUARANTINED]} quarantined"),
        (skipped, f"{skipped} unaffected by the change"),
        (others and not only_fails, rest),
        (report.interrupted, "interrupted"),
        (bool(report.campaign and report.campaign.diagnostic), "diagnostic"),
    ]
    return "; ".join(text for count, text in parts if count) or "nothing ran"


def verdict(report: Report, of: Report | LegReport) -> str:
    """A paused campaign has not passed, but its reader should not look for an error."""
    return "paused" if report.is_paused and of.verdict is Verdict.ERROR else of.verdict


def selection(report: Report) -> list[str]:
    """Why each leg was run or left out. Legs with the same reason share a line."""
    groups = defaultdict(list)
    runs, rests = ("fuzzed", "waits") if report.run == "deep" else ("affected", "unaffected")
    for one in sorted(report.selection, key=lambda one: not one.runs):
        groups[runs if one.runs else rests, one.reason].append(one.leg)
    return [f"{word}: {reason} ({', '.join(legs)})" for (word, reason), legs in groups.items()]


def accepted(addition: str) -> str:
    return f"this change tells the check to accept: {addition}"


def quarantine_terms(quarantine: Quarantine) -> str:
    until = f"; until {quarantine.until}" if quarantine.until else ""
    issue = f"; issue {quarantine.issue}" if quarantine.issue else ""
    return f"{quarantine.reason}; to lift it: {quarantine.exit}{until}{issue}"


def remarks(leg: LegReport, *, in_detail: bool = True) -> list[str]:
    """What a reader should know about a leg, beside its verdict and its findings."""
    lines = [f"quarantined: {quarantine_terms(leg.quarantine)}"] if leg.quarantine else []
    lines += [f"producer {p.name}: {contribution(p)}" for p in leg.producers]
    return lines + (line_coverage(leg.lines) if leg.lines else []) + notes(leg, in_detail=in_detail)


def notes(leg: LegReport, *, in_detail: bool = True) -> list[str]:
    """The remarks that no format has a table for. A detail asks nothing of the reader."""
    lines = [
        f"ignored {counted(rule.count, 'failure')} matching {rule.match} ({rule.reason})"
        for rule in leg.ignored
        if rule.count
    ]
    if in_detail and leg.steering and (done := steering(leg.steering)):
        lines.append(f"to help the fuzzer, fuzzgate {done}")
    if leg.hangs:
        ranked = (f"{hang.rank} ({hang.seconds:g} s) {hang.name}" for hang in leg.hangs[:5])
        lines.append(f"inputs that seemed to hang, each timed on its own: {'; '.join(ranked)}")
    if leg.slowest:
        slowest = ", ".join(f"{slow.name} ({slow.seconds:g} s)" for slow in leg.slowest)
        lines.append(f"slowest inputs: {slowest}")
    return lines + leg.notices


def line_coverage(lines: LineCoverage) -> list[str]:
    failing = f", without {lines.failing:,} failing" if lines.failing else ""
    return [
        f"{lines.reached:,} of {counted(lines.total, 'line')} ({lines.share:.1%}) reached by "
        f"{counted(lines.inputs, 'input')}{failing}; {lines.tool}'s figures are in {lines.lcov}",
        *(
            f"never reached: {f.function} ({counted(f.lines, 'line')}) at {f.file}:{f.line}"
            for f in lines.unreached
        ),
    ]


def steering(done: Steered) -> str:
    samples, stretched = counted(done.samples, "example"), counted(done.stretched, "input")
    parts = [
        (done.samples, f"tried {samples} from the repository ({done.kept:,} reached new code)"),
        (done.words, f"gave it {counted(done.words, 'constant')} from the change"),
        (done.stretched, f"tried {stretched} with one piece repeated many times"),
        (done.focus, f"favoured {counted(done.focus, 'input')} that ran code near the change"),
    ]
    return ", ".join(text for count, text in parts if count)


def contribution(producer: Contribution) -> str:
    fates = {
        "kept": producer.kept,
        "failing": producer.failing,
        "seen before": producer.duplicates,
        "with no new coverage": producer.redundant,
        "too large": producer.too_large,
        "not read": producer.unread,
    }
    offered = f"{counted(producer.seeds, 'seed')} and {counted(producer.candidates, 'candidate')}"
    sorted_as = ", ".join(f"{count:,} {fate}" for fate, count in fates.items() if count)
    parts = [
        f"{offered} ({sorted_as})" if sorted_as else "no input",
        producer.findings and f"first to {counted(len(producer.findings), 'finding')}",
        producer.problem and f"{producer.ending}: {producer.problem}",
    ]
    return "; ".join(part for part in parts if part)


def input_facts(finding: Finding) -> str:
    worst = finding.occurrences[0]
    facts = [counted(worst.size, "byte")]
    if worst.minimization and worst.minimization.original_size > worst.size:
        facts[0] += f" (shrunk from {worst.minimization.original_size:,})"
    if worst.seconds is not None:
        facts.append(f"it ran for {worst.seconds:g} s")
    if worst.peak_mb and finding.kind == "oom":
        facts.append(f"it took {worst.peak_mb:,} MB of memory")
    return "; ".join(facts)


def why_no_command(seen: Occurrence) -> str:
    """Stands where the command to reproduce a finding would."""
    cause = "The input alone does not show this failure" if seen.input else "No input was kept"
    log = f" Its log is {seen.log}, in the report's folder." if seen.log else ""
    return f"{cause}, so there is no command to reproduce it.{log}"


def stack_lines(finding: Finding) -> str:
    return "\n".join(
        f"{frame.function}  {frame if frame.file else ''}".rstrip()
        for frame in finding.stack[:_MOST_FRAMES]
    )
