"""Steers a leg's engine with what it does not know: the diff, the tests and the sample files."""

from fuzzgate.runs.steering.schedule import steered_phases

__all__ = ["steered_phases"]
