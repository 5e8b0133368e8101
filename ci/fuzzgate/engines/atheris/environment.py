"""The interpreter that runs a Python harness."""

import hashlib
import os
import shlex
import shutil
import site
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

from fuzzgate.engines.atheris import AtherisTarget
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import InstallError
from fuzzgate.system.checkout import CORPUS
from fuzzgate.system.files import write_atomic


def interpreter(builder: Builder, target: AtherisTarget) -> str:
    python = _written_python(builder, target.python) if target.python else sys.executable
    if target.install is None and (target.python or find_spec("atheris")):
        return python
    if target.install is None:
        return builder.workspace.once((builder.work, "layer"), lambda: _ours_with_atheris(builder))
    arguments = [word for item in target.install for word in _words(builder, item)]
    return builder.workspace.once(
        (builder.work, "venv"), lambda: _install(builder, python, arguments, "venv")
    )


def _written_python(builder: Builder, written: str) -> str:
    if "/" not in written:
        return written
    path = builder.path(written)
    # A virtual environment in the checkout is a tool, which a base's worktree lacks.
    if builder.checkout.base_of and not path.exists():
        return str(builder.checkout.base_of.root / written)
    return str(path)


def _words(builder: Builder, item: str) -> list[str]:
    """`-r requirements.txt` is two words; `name >= 1` and `a path/` are one."""
    return [
        builder.expand(word) for word in (shlex.split(item) if item.startswith("-") else [item])
    ]


def _ours_with_atheris(builder: Builder) -> str:
    """Our own packages stay importable, as they are where Atheris is one of them."""
    private = _install(builder, sys.executable, [], "layer")
    packages = sysconfig.get_path("purelib", "venv", {"base": str(builder.work / "layer")})
    lines = (f"import site; site.addsitedir({ours!r})\n" for ours in site.getsitepackages())
    write_atomic(Path(packages, "fuzzgate.pth"), "".join(lines))
    return private


def _install(builder: Builder, python: str, arguments: list[str], folder: str) -> str:
    venv, copy, stamp = builder.work / folder, builder.work / "source", builder.work / "installed"
    private = venv / "bin" / "python"
    files = _files_to_install(builder) if arguments else []
    state = _digest(builder.source, files)
    if private.exists() and stamp.exists() and stamp.read_text() == state:
        return str(private)
    if not private.exists() or not stamp.exists():
        builder.step([python, "-m", "venv", "--clear", venv], "making the virtual environment")
    stamp.unlink(missing_ok=True)
    # pip builds in place, and would leave its folders among the tracked ones.
    _copy(builder.source, files, copy)
    pip = [str(private), "-m", "pip", "install", "--disable-pip-version-check", "atheris"]
    builder.step([*pip, *arguments], "pip install", cwd=copy, error=InstallError)
    write_atomic(stamp, state)
    return str(private)


def _files_to_install(builder: Builder) -> list[str]:
    files = [name for name in builder.checkout.sources.files if not name.startswith(f"{CORPUS}/")]
    made = builder.isolated.products if builder.isolated else []
    files += [str(f.relative_to(builder.source)) for f in made if builder.source in f.parents]
    return [
        name
        for name in dict.fromkeys(files)
        if (builder.source / name).is_file() or (builder.source / name).is_symlink()
    ]


def _digest(root: Path, files: list[str]) -> str:
    digest = hashlib.sha256(os.fsencode(root))
    for name in files:
        content = (root / name).read_bytes() if (root / name).is_file() else b""
        digest.update(os.fsencode(name) + hashlib.sha256(content).digest())
    return digest.hexdigest()


def _copy(root: Path, files: list[str], copy: Path) -> None:
    shutil.rmtree(copy, ignore_errors=True)
    copy.mkdir()
    for name in files:
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(root / name, copy / name, follow_symlinks=False)
    # For builds that take their version from git.
    if (root / ".git").exists():
        (copy / ".git").symlink_to(root / ".git")
