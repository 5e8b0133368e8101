"""Puts what the first release stored where today's fuzzgate finds it."""

import shutil
from pathlib import Path

from ruamel.yaml import YAML

FIXTURES = Path(__file__).parent / "fixtures"


def load(file):
    return YAML(typ="safe").load(FIXTURES / file)


def copy(folder, destination):
    shutil.copytree(FIXTURES / folder, destination, dirs_exist_ok=True)


def narrowed(today, then):
    """Today's value without the keys that it has gained since, to compare with `then`."""
    if isinstance(today, dict) and isinstance(then, dict):
        return {key: narrowed(today[key], then[key]) for key in then if key in today}
    if isinstance(today, list) and isinstance(then, list) and len(today) == len(then):
        return list(map(narrowed, today, then))
    return today
