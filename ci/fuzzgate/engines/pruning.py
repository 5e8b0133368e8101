"""Pruning, for the engines that have no usable merge of their own."""

import shutil
from pathlib import Path

from fuzzgate.engines.abilities import MeasuresGains


def keep_gaining(harness: MeasuresGains, corpus: Path, kept: Path, timeout: float) -> None:
    """Copy each input that adds coverage to the smaller ones."""
    files = sorted(corpus.iterdir(), key=lambda file: (file.stat().st_size, file.name))
    for outcome in harness.gains(files, timeout):
        if outcome.gain:
            shutil.copyfile(outcome.input, kept / outcome.input.name)
