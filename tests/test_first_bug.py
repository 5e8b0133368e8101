"""The manual's walk works as it is written, and prints what the page shows.

It needs no luck: with no seeds, `--seed 10` starts from the byte 10, a newline, which fails.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

from support.project import ROOT

PAGE = (ROOT / "docs/first-bug.md").read_text()
STEP = re.compile(r"```sh\n(.*?)```\n(?:\n```console\n(.*?)```)?", re.DOTALL)


def without_times(text):
    return re.sub(r"\d+\.\d+ s\b", "TIME", text)


def test_the_walk_finds_its_bug_and_ends_green(tmp_path):
    env = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        # `init` asks whether this clone's origin is public.
        "GIT_ALLOW_PROTOCOL": "file",
        "GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig"),
    }
    (tmp_path / "gitconfig").write_text("[user]\nname = test\nemail = test@example.invalid\n")
    demo, codes = tmp_path / "settings-demo", []
    for commands, shown in STEP.findall(PAGE):
        done = subprocess.run(
            ["bash", "-ec", f"exec 2>&1\n{commands}"],
            cwd=demo if demo.exists() else tmp_path,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        codes.append(done.returncode)
        for excerpt in shown.split("…\n"):
            assert without_times(excerpt) in without_times(done.stdout), commands
    assert codes == [0, 0, 1, 1, 0, 0, 0]
    assert (
        re.search(r"```python\n(.*?)```", PAGE, re.S)[1] in (demo / "fuzz/starter.py").read_text()
    )
