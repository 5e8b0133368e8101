"""The quick commands stay quick because they load no heavy library."""

import pytest

from fuzzgate.cli import COMMANDS

HEAVY = {"github", "jinja2", "nox", "psutil", "pyrage", "requests", "rich", "tree_sitter"}
TARGETS = {
    "libfuzzer": {},
    "jazzer": {"class": "Fuzz"},
    "command": {"commands": "cat"},
    "property": {"generate": "p {seed} {rounds}"},
}


@pytest.mark.parametrize(("command", "unwanted"), [("--help", {"pydantic"}), ("matrix", set())])
def test_a_quick_command_loads_no_heavy_library(project, command, unwanted):
    project.catalog({name: {"engine": name, **keys} for name, keys in TARGETS.items()})
    log = project.run(command, env={"PYTHONPROFILEIMPORTTIME": "1"}, expect=0).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "click" in loaded and loaded & (HEAVY | unwanted) == set()


@pytest.mark.parametrize(
    "command", {module: name for name, (module, _) in COMMANDS.items()}.values()
)
def test_each_commands_module_loads_in_a_new_interpreter(project, command):
    """Most tests run a fork that has loaded them all, which could hide a cycle of imports."""
    assert command in project.finish(project.start(command, "--help"), expect=0).stdout
