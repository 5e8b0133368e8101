"""Log text -> Failure -> Diagnosis. Pure functions; docs/signatures.md gives the rules."""

from fuzzgate.crashes.diagnosis import diagnose
from fuzzgate.crashes.runtimes import exit_failure, parse
from fuzzgate.crashes.text import normalize

__all__ = ["diagnose", "exit_failure", "normalize", "parse"]
