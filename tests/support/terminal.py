"""A person at a real terminal."""

import os
import re
import subprocess
from contextlib import contextmanager

import pexpect

from support.project import FUZZGATE

_CONTROL = re.compile(r"\x1b\[[\d;?]*[a-zA-Z]|\r")


class Terminal:
    def __init__(self, child, prompt):
        self.child, self.prompt = child, prompt

    def wait(self, text=None):
        """What is printed up to `text`, or else up to the next prompt."""
        ended = self.child.expect_exact([text or self.prompt, pexpect.EOF, pexpect.TIMEOUT])
        printed = _CONTROL.sub("", self.child.before)
        assert not ended, printed
        return printed

    def ask(self, line):
        self.child.sendline(line)
        return self.wait()

    def leave(self, line="quit"):
        """Gives the exit code."""
        self.child.sendline(line)
        self.child.expect(pexpect.EOF)
        return self.child.wait()


@contextmanager
def terminal(project, *arguments, prompt, program=FUZZGATE, env=None):
    name, *words = map(str, [*program, *arguments])
    env = {**os.environ, "TERM": "dumb", **(env or {})}
    options = {"encoding": "utf-8", "codec_errors": "replace", "dimensions": (50, 1000)}
    with pexpect.spawn(name, words, cwd=project.root, env=env, timeout=600, **options) as child:
        yield Terminal(child, prompt)


def commands_in(output):
    """Those that fuzzgate prints for pasting."""
    return re.findall(r"(?ms)^\(cd .*?\)$(?=\n\n|\n?\Z|\n\(cd )", output)


def paste(command, env=None):
    """Into a shell in another folder."""
    env = {**os.environ, **(env or {})}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(["sh", "-c", command], cwd="/", env=env, errors="replace", **pipes)
