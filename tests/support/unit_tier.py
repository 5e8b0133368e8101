"""`pytest --unit` runs only the tests that need no toolchain and start no program but git.

Nobody marks a unit test. A test that is about to start another program is stopped there, and
counted as `not unit`, so each new test sorts itself.
"""

import sys
from pathlib import PurePath

import pytest

NOT_UNIT = "not unit"
_FORKS = ("os.fork", "os.forkpty", "os.system")
_SPAWNS = ("subprocess.Popen", "os.posix_spawn", "os.exec")


def pytest_addoption(parser):
    parser.addoption("--unit", action="store_true", help=__doc__.partition("\n")[0])


def pytest_configure(config):
    if config.getoption("unit"):
        config.pluginmanager.register(UnitTier())


class UnitTier:
    def __init__(self):
        self._in_test = False
        self._stopped = False
        sys.addaudithook(self._audit)

    def _audit(self, event, arguments):
        starts_program = event in _FORKS or (
            event in _SPAWNS and PurePath(arguments[0]).name != "git"
        )
        if starts_program and self._in_test:
            self._stopped = True
            pytest.skip(NOT_UNIT)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self):
        self._in_test, self._stopped = True, False
        try:
            return (yield)
        finally:
            self._in_test = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item):
        if item.get_closest_marker("needs") or item.get_closest_marker("alone"):
            pytest.skip(NOT_UNIT)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item, call):
        """A thread or a handler may have swallowed the skip, and the test then means nothing."""
        report = yield
        if self._stopped and (call.when == "call" or report.failed):
            report.outcome, report.longrepr = "skipped", (str(item.path), 0, NOT_UNIT)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report):
        if report.skipped and NOT_UNIT in str(report.longrepr):
            return NOT_UNIT, "", NOT_UNIT.upper()
        return None
