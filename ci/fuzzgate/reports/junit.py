"""`junit.xml`: a suite for each leg, with a case for each stage and each finding."""

from junit_xml import TestCase, TestSuite, to_xml_report_string

from fuzzgate.model.report import Finding, LegReport, Report
from fuzzgate.model.status import Status, Verdict
from fuzzgate.reports import phrases
from fuzzgate.reports.text import printable


def junit(report: Report) -> str:
    findings = {finding.id: finding for finding in report.findings}
    suites = [
        TestSuite(leg.name, _cases(leg, [findings[i] for i in leg.findings if i in findings]))
        for leg in report.targets
    ]
    if report.errors:
        case = TestCase(printable(report.run), "fuzzgate")
        case.add_error_info(printable("; ".join(report.errors)))
        suites.append(TestSuite("fuzzgate", [case]))
    # Pretty-printing would turn the line ends in a message into spaces.
    return str(to_xml_report_string(suites, prettyprint=False, encoding="utf-8"))


def _cases(leg: LegReport, findings: list[Finding]) -> list[TestCase]:
    cases = []
    for stage in leg.stages:
        detail = printable(stage.detail) or stage.verdict.value
        cases.append(TestCase(printable(stage.name), leg.name, stage.seconds, stdout=detail))
        if stage.verdict is Verdict.ERROR:
            cases[-1].add_error_info(detail)
        elif stage.verdict is Verdict.FAIL:
            cases[-1].add_failure_info(
                printable("; ".join(f.title for f in findings if f.blocks)) or detail
            )
    if (leg.error or leg.verdict is Verdict.ERROR) and all(
        stage.verdict is Verdict.PASS for stage in leg.stages
    ):
        cases.append(TestCase("verdict", leg.name))
        cases[-1].add_error_info(printable(leg.error) or "it has not reached its minima")
    if leg.verdict is Verdict.UNAFFECTED:
        cases.append(TestCase("unaffected", leg.name))
        cases[-1].add_skipped_info("the change cannot reach it")
    if leg.quarantine:
        cases.append(TestCase("quarantine", leg.name))
        cases[-1].add_skipped_info(
            printable(f"quarantined: {phrases.quarantine_terms(leg.quarantine)}")
        )
    return cases + [_finding_case(leg, finding) for finding in findings]


def _finding_case(leg: LegReport, finding: Finding) -> TestCase:
    here = next(
        (seen for seen in finding.occurrences if seen.leg == leg.name), finding.occurrences[0]
    )
    case = TestCase(printable(f"{finding.id} {finding.title}"), leg.name)
    message = printable(f"{here.status}: {finding.title}; {here.reason}")
    command = here.command or phrases.why_no_command(here)
    details = printable(f"{finding.message}\n{phrases.stack_lines(finding)}\n{command}")
    if finding.blocks and leg.verdict is Verdict.FAIL:
        case.add_failure_info(message, details, finding.kind.value)
    elif here.status is Status.UNTRIAGED:
        case.add_error_info(message, details)
    else:
        case.add_skipped_info(message, details)
    return case
