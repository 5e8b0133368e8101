import pytest

from bot.world import World
from support.fake_github import FakeGitHub


@pytest.fixture
def world(project, monkeypatch):
    with FakeGitHub() as github:
        world = World(project, github)
        monkeypatch.chdir(project.root)
        for module in ("api", "code_scanning"):
            monkeypatch.setattr(f"fuzzgate.github.bot.{module}.sleep", world.waits.append)
        for name, value in github.env.items():
            monkeypatch.setenv(name, value)
        yield world
