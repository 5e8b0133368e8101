"""Ends the processes of a test that has failed or run out of time.

They are known by a variable in their environment, because a killed parent's children are no longer
our descendants.
"""

import os
import uuid
from contextlib import suppress

import psutil
import pytest

_STARTED_BY = "STARTED_BY_TEST"


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_logstart():
    os.environ[_STARTED_BY] = uuid.uuid4().hex


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get(_STARTED_BY) == os.environ[_STARTED_BY]:
                    process.kill()
    return report
