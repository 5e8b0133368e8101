"""Explains a finding to a reader who knows nothing of fuzzing, the same in every format."""

from fuzzgate.model.failure import Impact, Kind
from fuzzgate.model.report import Excerpt, Finding, Report
from fuzzgate.model.status import Status

WHAT_FUZZING_IS = (
    "Fuzzing runs the code on many generated inputs, to find one that makes it crash, hang or "
    "fail an assertion."
)
NEEDS_KEY = (
    "The input is encrypted, so reproducing it takes the key in FUZZGATE_AGE_KEY. If you have no "
    "key, ask a maintainer what fails."
)
GLOSSARY = {
    "Harness": "A small test function that hands each generated input to the code.",
    "Target": "A harness with its settings, as listed in fuzz/targets.yml.",
    "Seed": "An example input in the repository. Each run replays it, and makes new ones from it.",
    "Branches reached": "How many ways through the code some input took. It is no percentage: "
    "compare it only with other runs of the same target.",
    "Quarantine": "A known bug or a broken target that the repository accepts for now.",
}

_NOUNS = {
    Status.REGRESSION: "regression",
    Status.NEW: "new bug",
    Status.UNTRIAGED: "untriaged failure",
    Status.PREEXISTING: "preexisting bug",
    Status.KNOWN: "known bug",
    Status.FLAKY: "flaky failure",
}
_MEANINGS = {
    Kind.HANG: "The code did not finish within the time limit for one input.",
    Kind.OOM: "The code asked for more memory than the limit for one input.",
    Kind.LEAK: "The code did not free memory or another resource that it took.",
    Kind.MISMATCH: "Results that should be the same for this input were different.",
}
_WITHOUT_BLOCKING = {
    Status.UNTRIAGED: "Run the check again. If triage ran out of time, first raise triage_seconds "
    "in fuzz/targets.yml.",
    Status.PREEXISTING: "Nothing for this change, which did not cause it.",
    Status.KNOWN: "Nothing for this change. The bug is already on record in fuzz/findings/.",
    Status.FLAKY: "Nothing for this change. If it keeps coming back, read its log.",
}


def label(finding: Finding) -> str:
    return _NOUNS[finding.status]


def meaning(finding: Finding) -> str:
    """Empty where the title says it all, as an exception's name does."""
    if finding.signature.type == "stack-overflow":
        return "Calls were nested so deeply that the stack ran out."
    if finding.impact is Impact.MEMORY_SAFETY:
        return "The code used memory in a way that is not allowed, which can be a security hole."
    return _MEANINGS.get(finding.kind, "")


def why_heading(finding: Finding) -> str:
    return "Why it blocks" if finding.blocks else "Why it does not block"


def why(finding: Finding) -> str:
    reason = finding.occurrences[0].reason.rstrip(".")
    if not finding.blocks and finding.status in (Status.NEW, Status.REGRESSION):
        return f"gate.block in fuzz/targets.yml lets a {label(finding)} pass. Still, {reason}."
    if finding.blocks and finding.status not in (Status.NEW, Status.REGRESSION):
        return f"gate.block in fuzz/targets.yml asks for that, although {reason}."
    return f"{reason}."


def next_steps(finding: Finding) -> list[str]:
    if not finding.blocks and finding.status in _WITHOUT_BLOCKING:
        return [_WITHOUT_BLOCKING[finding.status]]
    if not finding.occurrences[0].command:
        return ["Find the cause from the stack and the log.", "Fix it, and push the fix."]
    return [
        "Run the command to see the failure. Add --debug to stop there in a debugger.",
        'Fix the code, until the command says "the input passes".',
        "Add a unit test for this input, and push it with the fix.",
    ]


def how_to_accept(finding: Finding, report: Report) -> str:
    """The command that lets a change merge with its bug. Its record would publish a private one."""
    has_no_change = report.run in ("deep", "campaign")
    if report.sealed or has_no_change or not finding.blocks:
        return ""
    return f"fuzzgate quarantine add {finding.id} --reason 'WHY'"


def source_lines(excerpt: Excerpt, around: int) -> str:
    """Numbered, with a mark on the one that fails."""
    numbered = enumerate(excerpt.lines, excerpt.first)
    near = [(number, line) for number, line in numbered if abs(number - excerpt.line) <= around]
    width = len(str(excerpt.line + around))
    return "\n".join(
        f"{'>' if number == excerpt.line else ' '} {number:>{width}} | {line[:200]}".rstrip()
        for number, line in near
    )
