import pytest

from support.fake_artifacts import FakeArtifacts
from support.fake_github import FakeGitHub


@pytest.fixture
def github(monkeypatch):
    with FakeGitHub() as fake:
        for name, value in fake.env.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("GITHUB_EVENT_NAME", "schedule")
        yield fake


@pytest.fixture
def artifacts(github, tmp_path):
    return FakeArtifacts(github, tmp_path / "artifacts")
