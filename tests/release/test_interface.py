"""What users' catalogs and scripts say still means the same."""

import json
import re
import sys

import pytest

from fuzzgate.model.errors import Exit
from fuzzgate.store.catalog import load_catalog
from release import interface, stored

THEN = stored.load("interface.yml")
MEANING = stored.load("catalog/meaning.yml")


@pytest.mark.parametrize("command", THEN["commands"])
def test_a_command_takes_all_that_it_took_and_requires_nothing_more(command):
    then, today = THEN["commands"][command], interface.commands()[command]
    lost = {name: set(traits) - set(today.get(name, ())) for name, traits in then.items()}
    assert {name: traits for name, traits in lost.items() if traits} == {}
    assert [name for name in today.keys() - then.keys() if "optional" not in today[name]] == []


def test_the_exit_codes_keep_their_numbers():
    assert THEN["exit codes"].items() <= {code.name: code.value for code in Exit}.items()


def test_every_session_is_still_there(project):
    stored.copy("catalog", project.root)
    project.write("noxfile.py", "import fuzzgate.sessions\nfuzzgate.sessions.register()\n")
    listing = project.run("--list", program=[sys.executable, "-m", "nox"], expect=0).stdout
    assert set(THEN["sessions"]) <= set(re.findall(r"(?m)^[*-] (\S+)", listing))
    assert re.findall(r"(?m)^\* (\S+)", listing) == ["fuzz_smoke"]


def test_every_key_and_default_of_the_catalog_keeps_its_value():
    catalog = load_catalog(stored.FIXTURES / "catalog")
    parts = {"settings": catalog.settings, **catalog.targets}
    today = {name: part.model_dump(mode="json", by_alias=True) for name, part in parts.items()}
    then = {"settings": MEANING["settings"], **MEANING["targets"]}
    assert stored.narrowed(today, then) == then


def test_the_matrix_keeps_its_legs_and_their_keys(project):
    stored.copy("catalog", project.root)
    matrix = json.loads(project.run("matrix", expect=0).stdout)["include"]
    assert stored.narrowed(matrix, MEANING["matrix"]) == MEANING["matrix"]
