"""`report.html`: one file with no script, which asks the network for nothing."""

import threading
from functools import cache
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from fuzzgate.model.report import Report
from fuzzgate.model.words import counted
from fuzzgate.reports import advice, change, nights, phrases
from fuzzgate.reports.html import chart, parts
from fuzzgate.reports.reproduction import Evidence, reproduction_of
from fuzzgate.reports.text import printable

if TYPE_CHECKING:
    from jinja2 import Template

MOST_FINDINGS = 200
MOST_CHARTS = 60

_HERE = Path(__file__).parent
_compiling = threading.Lock()


def page(report: Report, evidence: Evidence) -> str:
    findings = report.findings[:MOST_FINDINGS]
    charts = [drawn for leg in report.targets if (drawn := chart.draw(leg, findings))]
    return _template().render(
        report=report,
        findings=findings,
        numbers={finding.id: number for number, finding in enumerate(findings, 1)},
        reproductions={finding.id: reproduction_of(finding, evidence) for finding in findings},
        charts=sorted(charts, key=lambda drawn: not drawn.marks)[:MOST_CHARTS],
        charts_left_out=max(0, len(charts) - MOST_CHARTS),
        changes=nights.changes(report),
        quarantines=parts.quarantines(report),
        advice=advice,
        phrases=phrases,
        parts=parts,
        change_words=change,
    )


def placeholder(problem: str) -> str:
    """Stands in until the run ends."""
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="color-scheme" content="light dark"><title>fuzzgate: no verdict</title>'
        f"<h1>No verdict</h1><p>{escape(problem)}</p></html>\n"
    )


@cache
def prepare() -> None:
    """For when fuzzgate only waits: beside other work, compiling would hold that up."""
    threading.Thread(target=_template).start()


def _template() -> "Template":
    with _compiling:
        return _compiled()


@cache
def _compiled() -> "Template":
    # Here, so that `prepare` also takes the import out of a run's start-up.
    from jinja2 import Environment, FileSystemLoader, StrictUndefined  # noqa: PLC0415

    environment = Environment(
        loader=FileSystemLoader(_HERE),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Markup is a subclass, and only the template's own macros make it.
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters |= {
        "counted": counted,
        "duration": parts.duration,
        "number": lambda number: f"{number:,.0f}",
        "percent": lambda share: f"{share:.1%}",
        "link": lambda path: f"./{quote(path, errors='replace')}",
    }
    style = (_HERE / "style.css").read_text(encoding="utf-8")
    for included in environment.list_templates(extensions=["j2"]):
        environment.get_template(included)
    return environment.get_template("page.html.j2", globals={"style": style})
