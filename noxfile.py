"""fuzzgate's own sessions, and this project's. Run them through `ci/nox`."""

import os
import subprocess
import sys
from pathlib import Path

import nox

import fuzzgate.sessions
from fuzzgate.system.machine import cores

fuzzgate.sessions.register()

task = nox.session(venv_backend="none", default=False)


@task
def toolchains(session: nox.Session) -> None:
    """Install the compilers, engines and tools that the tests run."""
    session.run(sys.executable, "ci/toolchains.py", *session.posargs)


@task
def unit(session: nox.Session) -> None:
    """Run the tests that need no toolchain and start no program but git."""
    parallel = ["-n", str(cores())]
    session.run(sys.executable, "-m", "pytest", "-q", "--unit", *(session.posargs or parallel))


@task
def tests(session: nox.Session) -> None:
    """Run the tests. Those that lack a toolchain are skipped, or fail if CI is set."""
    pytest = [sys.executable, "-m", "pytest"]
    if session.posargs:
        session.run(*pytest, *session.posargs)
        return
    # Many tests wait out a fuzzer's budget, which passes as quickly on a shared core.
    parallel = ["-n", str(2 * cores()), "--dist", "loadgroup", "--no-loadscope-reorder"]
    session.run(*pytest, "-q", "--durations=30", "-m", "not alone", *parallel)
    # A parallel run that includes these can take a small VM down; the cause is unknown.
    session.run(*pytest, "-q", "-m", "alone")


@task
def lint(session: nox.Session) -> None:
    """Check style, formatting and the direction of imports."""
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("lint-imports")


@task
def typecheck(session: nox.Session) -> None:
    """Run strict mypy on the package."""
    session.run("mypy")


@task
def generate(session: nox.Session) -> None:
    """Write the JSON Schemas, the catalog's reference and the workflows from their sources."""
    session.run(sys.executable, "ci/generate.py")


@nox.session(default=False)
def lock(session: nox.Session) -> None:
    """Lock what the workflows install: `-- --upgrade` for newer releases. Then run `generate`."""
    session.install("uv")
    backend = Path(session.create_tmp(), "backend.in")
    backend.write_text(
        "\n".join(nox.project.load_toml("pyproject.toml")["build-system"]["requires"])
    )
    options = ["--quiet", "--universal", "--python-version=3.11", "--only-binary=:all:"]
    options += ["--generate-hashes", "--no-header", "--no-annotate", *session.posargs]
    for wanted, file in (
        ("pyproject.toml", "requirements.lock"),
        (backend, "adopt/templates/backend.lock"),
    ):
        session.run("uv", "pip", "compile", *options, wanted, "-o", f"ci/fuzzgate/{file}")


@task
def bench(session: nox.Session) -> None:
    """Measure speed and memory, side by side with the bare engines. Needs a quiet machine."""
    session.run(sys.executable, "-m", "bench", *session.posargs)


@task
def demo(session: nox.Session) -> None:
    """Catch the bug that is planted in an example: `-- c` for the C one."""
    example = Path("fuzz/examples", *(session.posargs or ["python"]))
    if not (example / "fuzz/targets.yml").exists():
        session.error(f"there is no example {example}")
    smoke = [sys.executable, "-m", "fuzzgate", "smoke", "--seconds", "6", "--seed", "1"]
    if subprocess.run(smoke, cwd=example, env=os.environ | {"FUZZGATE_NOX": ""}).returncode != 1:
        session.error("the planted bug was not caught")
    session.log(f"Caught. To reproduce it: . .venv/bin/activate; cd {example}; then as above.")
