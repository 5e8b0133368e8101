import shutil

import pytest

from support.project import ROOT


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def case(project):
    return lambda name: shutil.copytree(
        ROOT / "tests/cases" / name, project.root, dirs_exist_ok=True
    )


@pytest.fixture
def init(project):
    """Gives what `fuzzgate init` printed, and commits what it wrote."""

    def run():
        result = project.run("init", "--source", "git+https://example.invalid/f@v1", expect=0)
        project.commit()
        return result.output

    return run
