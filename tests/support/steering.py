"""A steered smoke whose steps are never cut short, however busy the machine is."""

import math

from fuzzgate import cli
from fuzzgate.runs.steering import schedule, trials
from fuzzgate.triage.pipeline import Triage
from support.project import Result


def steered_smoke(project, monkeypatch, *arguments, expect, most_preparing=math.inf):
    monkeypatch.setattr(schedule, "_SHORTEST_STEP", 120)
    monkeypatch.setattr(schedule, "SHORTEST_BUDGET", 0)
    monkeypatch.setattr(schedule, "_MOST_PREPARING", most_preparing)
    # With all that time, the number of candidates still has to be small.
    monkeypatch.setattr(trials, "_MOST_PER_SECOND", 0)
    monkeypatch.setattr(Triage, "minimize_all", lambda *_: None)
    monkeypatch.chdir(project.root)
    code = cli.run(["smoke", "--seconds", "1", "--seed", "1", *arguments])
    result = Result(code, "", "", project.root / "fuzz-out")
    assert code == expect, result.text("summary.md")
    assert "fuzzgate failed with" not in result.text("report.json")
    return result
