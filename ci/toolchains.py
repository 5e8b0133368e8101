"""Installs what the tests need. Whatever is there already is left alone."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import openapi

HOME = Path(__file__).resolve().parents[1] / ".toolchains"
"""For what Debian lacks. `ci/nox` and the tests put its `bin` on the PATH."""
CASES = HOME.with_name("tests") / "cases"

DEBIAN_PACKAGES = [
    "afl++",
    "autoconf",
    "automake",
    "chromium",
    "clang",
    "clang-22",
    "cmake",
    "default-jdk-headless",
    "g++",
    "gcc",
    "gdb",
    "git",
    "libclang-rt-22-dev",
    "libclang-rt-dev",
    "libcrowbar-ocaml-dev",
    "lldb",
    "llvm",
    "llvm-22",
    "make",
    "meson",
    "ninja-build",
    "nodejs",
    "maven",
    "ocaml-findlib",
    "ocaml-nox",
    "zip",
]


def run(*argv: str | Path) -> None:
    print("+", *argv, flush=True)
    subprocess.run(argv, check=True)


def install_debian_packages(packages: Sequence[str] = DEBIAN_PACKAGES) -> None:
    if not shutil.which("apt-get"):
        sys.exit(f"This needs apt-get. Install the equivalents of: {' '.join(packages)}")
    if missing := [package for package in packages if not is_installed(package)]:
        apt = [*([] if os.geteuid() == 0 else ["sudo"]), "env", "DEBIAN_FRONTEND=noninteractive"]
        run(*apt, "apt-get", "update", "-qq")
        run(*apt, "apt-get", "install", "-y", "-qq", "--no-install-recommends", *missing)


def is_installed(package: str) -> bool:
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status}", package]
    return subprocess.run(query, capture_output=True).stdout == b"installed"


def install_cargo_fuzz() -> None:
    if not shutil.which("cargo"):
        sys.exit("This needs Rust. Install the stable toolchain with rustup.")
    if not shutil.which("cargo-fuzz") and not (HOME / "bin/cargo-fuzz").exists():
        run("cargo", "install", "--locked", "--debug", "--root", HOME, "cargo-fuzz")


def build_rust_libfuzzer() -> None:
    """The libFuzzer in libfuzzer-sys takes a minute to compile, so the tests share one."""
    library = HOME / "libfuzzer/libfuzzer.a"
    if library.exists():
        return
    with tempfile.TemporaryDirectory(dir=HOME) as scratch:
        crate = shutil.copytree(HOME.parent / "fuzz/examples/rust", Path(scratch, "rust")) / "fuzz"
        places = [f"--manifest-path={crate}/Cargo.toml", f"--target-dir={crate}/built"]
        run("cargo", "build", "--release", "--package=libfuzzer-sys", *places)
        library.parent.mkdir(exist_ok=True)
        next(crate.glob("built/**/libfuzzer.a")).replace(library)


def install_github_description() -> None:
    if not shutil.which("npm"):
        install_debian_packages(["npm"])
    openapi.install(HOME / "github-openapi.json")


def install_from_conda(folder: str, pins: Sequence[str], programs: Sequence[str]) -> None:
    conda = shutil.which("micromamba") or shutil.which("conda")
    if not conda:
        sys.exit(
            f"This needs {' and '.join(pins)} from conda-forge. Install micromamba or conda and "
            f"run this again, or put the programs in {HOME / 'bin' if programs else HOME / folder}."
        )
    prefix = HOME / folder
    run(conda, "create", "-qy", "-p", prefix, "--override-channels", "-c", "conda-forge", *pins)
    for program in programs:
        (HOME / "bin" / program).unlink(missing_ok=True)
        (HOME / "bin" / program).symlink_to(prefix / "bin" / program)


def link_new_clang() -> None:
    """A folder for the PATH in which only the compilers are new, as on many users' machines."""
    (folder := HOME / "new-clang").mkdir(exist_ok=True)
    for name in ("clang", "clang++"):
        (folder / name).unlink(missing_ok=True)
        (folder / name).symlink_to(f"/usr/bin/{name}-22")


def install_new_python() -> None:
    """Atheris has another release, and other bytecode to instrument, from Python 3.12 on."""
    python = HOME / "python/bin/python"
    if not python.exists():
        install_from_conda("python", ["python=3.13", "pip"], [])
    if not any(HOME.glob("python/lib/*/site-packages/atheris")):
        run(python, "-m", "pip", "install", "--quiet", "atheris")


def install_workflow_tools() -> None:
    tools = {"act": "0.2.87", "actionlint": "1.7.12"}
    if not all((HOME / "bin" / tool).exists() for tool in tools):
        install_from_conda("workflow-tools", [*map("=".join, tools.items())], [*tools])


def install_go() -> None:
    """Debian 12's is from before 1.21, which the tests need."""
    go = shutil.which("go", path=HOME / "bin") or shutil.which("go")
    tags = ["list", "-f", "{{context.ReleaseTags}}", "runtime"]
    if not go or b"go1.21" not in subprocess.run([go, *tags], capture_output=True).stdout:
        install_from_conda("go", ["go-nocgo>=1.24"], ["go"])


def install_delve() -> None:
    """Debian 12's cannot read what today's Go compiles."""
    if not (HOME / "bin/dlv").exists():
        install_from_conda("delve", ["delve"], ["dlv"])


def download_go_modules() -> None:
    """Those that the tests' projects require."""
    go = shutil.which("go", path=HOME / "bin") or "go"
    for sums in sorted(CASES.glob("**/go.sum")):
        cache = f"GOMODCACHE={HOME / 'go-modules'}"
        run("env", cache, go, "-C", sums.parent, "mod", "download", "-modcacherw")


def install_gradle() -> None:
    """Debian's is too old for today's build scripts."""
    if not shutil.which("gradle", path=HOME / "bin") and not shutil.which("gradle"):
        install_from_conda("gradle", ["gradle>=8"], ["gradle"])


def download_jars() -> None:
    """Measuring a Maven project's @FuzzTest fetches Jazzer, JUnit, JaCoCo and Maven's plugins."""
    with tempfile.TemporaryDirectory() as scratch:
        project = shutil.copytree(CASES / "junit-fuzztest", Path(scratch, "project"))
        repository = f"MAVEN_OPTS=-Dmaven.repo.local={HOME / 'maven-repository'}"
        ours = f"PYTHONPATH={HOME.with_name('ci')}"
        run("git", "init", "-q", project)
        (corpus := project / ".fuzzgate/corpus/DatesTest-year").mkdir(parents=True)
        (corpus / "seed").write_text("12")
        fuzzgate = ("env", "-C", project, repository, ours, sys.executable, "-m", "fuzzgate")
        run(*fuzzgate, "init")
        run(*fuzzgate, "coverage", "DatesTest-year")


def download_wheels() -> None:
    """For the tests that install fuzzgate, which reach no registry."""
    locks = sorted(HOME.with_name("ci").glob("fuzzgate/**/*.lock"))
    stamp = HOME / "wheels" / "wanted.txt"
    state = "\n".join([sys.version, *(lock.read_text() for lock in locks)])
    if not stamp.exists() or stamp.read_text() != state:
        for lock in locks:
            run(sys.executable, "-m", "pip", "download", "-q", "-d", stamp.parent, "-r", lock)
        stamp.write_text(state)


def install_rust_llvm() -> None:
    """Only the LLVM release inside rustc reads its coverage. Debian has some, and rustup all."""
    about = subprocess.run(["rustc", "-vV"], capture_output=True, text=True, check=True).stdout
    package = f"llvm-{about.partition('LLVM version: ')[2].partition('.')[0]}"
    if subprocess.run(["apt-cache", "show", package], capture_output=True).stdout:
        install_debian_packages([package])
    else:
        run("rustup", "component", "add", "llvm-tools")


STEPS = [
    install_debian_packages,
    link_new_clang,
    install_new_python,
    install_github_description,
    install_go,
    install_delve,
    download_go_modules,
    install_gradle,
    download_jars,
    install_cargo_fuzz,
    build_rust_libfuzzer,
    install_rust_llvm,
    download_wheels,
    install_workflow_tools,
]

if __name__ == "__main__":
    (HOME / "bin").mkdir(parents=True, exist_ok=True)
    for step in STEPS:
        step()
