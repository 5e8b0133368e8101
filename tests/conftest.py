import math
import os
import re
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from fuzzgate.system.machine import find_tool
from support import fork_server
from support.project import ROOT, Project

pytest_plugins = ["support.leftovers", "support.unit_tier"]

LONGEST_GROUPS = ["act", "jazzer", "jazzer-projects"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

os.environ["PATH"] = os.pathsep.join(
    [str(Path(sys.executable).parent), str(ROOT / ".toolchains/bin"), os.environ["PATH"]]
)
# The tests must not see, or write to, the workflow run that they are part of.
for name in [name for name in os.environ if re.match("GITHUB_|FUZZGATE_|ACTIONS_|GH_", name)]:
    del os.environ[name]
# `init` asks a source's host whether strangers may fetch it. Here no host but loopback is asked.
os.environ["GIT_CONFIG_PARAMETERS"] = "'protocol.https.allow=never'"
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def pytest_configure():
    fork_server.start()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """One worker runs a whole group, so a long one that starts late would end the run alone."""

    def rank(item):
        groups = [mark.args[0] for mark in item.iter_markers("xdist_group")]
        return min(map([*LONGEST_GROUPS, *groups].index, groups), default=math.inf)

    items.sort(key=rank)


def pytest_runtest_setup(item):
    needed = [tool for marker in item.iter_markers("needs") for tool in marker.args]
    # A tool is a program on the PATH, or a path below `.toolchains`.
    missing = [t for t in needed if not (find_tool(t) or (ROOT / ".toolchains" / t).exists())]
    if missing:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"missing toolchain: {', '.join(missing)}. Run `ci/nox -s toolchains`.")


@pytest.fixture(scope="session")
def runner(tmp_path_factory):
    """What the runs of act share."""
    from support.act import Runner

    return Runner(tmp_path_factory.mktemp("runner"))


@pytest.fixture
def project(tmp_path):
    """An empty git repository. Its path has a space, as users' paths do."""
    return Project(tmp_path / "my project")
