"""A tiny real repository, and the real command line run in it."""

import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

from support.fork_server import server_for

ROOT = Path(__file__).resolve().parents[2]
ZOO = ROOT / "tests/zoo"
FUZZGATE = [sys.executable, "-m", "fuzzgate"]


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str
    out: Path

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def report(self):
        return json.loads((self.out / "report.json").read_text())

    @property
    def findings(self):
        return self.report["findings"]

    @property
    def finding(self):
        assert len(self.findings) == 1, self.output
        return self.findings[0]

    @property
    def leg(self):
        (leg,) = self.report["targets"]
        return leg

    def text(self, name):
        return (self.out / name).read_text()

    def input_of(self, finding):
        return (self.out / finding["input"]).read_bytes()


class Project:
    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "-b", "main")

    def write(self, path, content):
        """Text is dedented; bytes are written as they are."""
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = textwrap.dedent(content).lstrip("\n").encode()
        file.write_bytes(content)
        return file

    def read(self, path):
        return (self.root / path).read_text()

    def edit(self, path, old, new):
        assert old in self.read(path)
        (self.root / path).write_text(self.read(path).replace(old, new))

    def catalog(self, targets, **top):
        self.write("fuzz/targets.yml", json.dumps({**top, "targets": targets}, indent=2))

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        command = ["git", *identity, "-c", "commit.gpgsign=false", *map(str, arguments)]
        done = subprocess.run(command, cwd=self.root, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, message="change"):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def start(self, *arguments, env=None, program=FUZZGATE):
        return subprocess.Popen(
            [*program, *map(str, arguments)],
            cwd=self.root,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def finish(self, process, expect=None, out="fuzz-out"):
        try:
            stdout, stderr = process.communicate()
        finally:
            process.kill()
        return self._result(process.returncode, stdout, stderr, expect, out)

    def _result(self, code, stdout, stderr, expect, out):
        result = Result(code, stdout, stderr, self.root / out)
        assert expect is None or result.code == expect, f"exit {result.code}\n{result.output}"
        return result

    def run(self, *arguments, expect=None, env=None, program=FUZZGATE):
        """Run `fuzzgate ARGUMENTS`, and assert its exit code if `expect` is given."""
        out = arguments[arguments.index("--out") + 1] if "--out" in arguments else "fuzz-out"
        variables = {**os.environ, **(env or {})}
        if program == FUZZGATE and (server := server_for(variables)):
            done = server.run([*map(str, arguments)], self.root, variables)
            return self._result(done.returncode, done.stdout, done.stderr, expect, out)
        return self.finish(self.start(*arguments, env=env, program=program), expect, out)

    def smoke(self, *arguments, seconds=1, **options):
        return self.run("smoke", "--seconds", seconds, "--seed", 1, *arguments, **options)
