"""How a finding and a run are judged."""

from collections.abc import Iterable
from enum import StrEnum

from fuzzgate.model.errors import Exit


class Status(StrEnum):
    """Worst first."""

    REGRESSION = "regression"
    NEW = "new"
    UNTRIAGED = "untriaged"
    PREEXISTING = "preexisting"
    KNOWN = "known"
    FLAKY = "flaky"


class Verdict(StrEnum):
    """Worst first. Only a leg is ever `quarantined` or `unaffected`."""

    FAIL = "fail"
    ERROR = "error"
    PASS = "pass"
    QUARANTINED = "quarantined"
    UNAFFECTED = "unaffected"

    @classmethod
    def overall(cls, verdicts: Iterable["Verdict"]) -> "Verdict":
        """A run of no legs proves nothing, so it is an error."""
        worst = min(verdicts, key=list(cls).index, default=cls.ERROR)
        return cls.PASS if worst in (cls.QUARANTINED, cls.UNAFFECTED) else worst

    @property
    def exit_code(self) -> Exit:
        return {Verdict.FAIL: Exit.FINDING, Verdict.ERROR: Exit.UNPROVEN}.get(self, Exit.PASS)
