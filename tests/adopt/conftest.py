import pytest

from fuzzgate import cli


@pytest.fixture
def init(project, monkeypatch, capsys):
    monkeypatch.chdir(project.root)

    def run(*arguments, expect=0):
        code = cli.run(["init", *arguments])
        output = "".join(capsys.readouterr())
        assert code == expect, output
        return output

    return run
