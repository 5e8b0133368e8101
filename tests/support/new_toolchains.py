"""Today's clang and Python, which `ci/toolchains.py` installs beside the machine's own."""

import os

from support.project import ROOT

CLANG = "new-clang/clang"
PYTHON = "python/bin/python"

PYTHON_KEYS = {"python": str(ROOT / ".toolchains" / PYTHON)}


def use_new_clang(monkeypatch):
    monkeypatch.setenv("PATH", str((ROOT / ".toolchains" / CLANG).parent), prepend=os.pathsep)
