"""The smoke against bare cargo-fuzz and bare Jazzer, on the examples with their bugs mended."""

import os
import shutil
import subprocess
from pathlib import Path

from bench.measuring import LIMITS, bare_executions, forget_corpus
from bench.table import Table
from fuzzgate.engines.jazzer import jars
from support.kits.cargo_fuzz import ENV
from support.project import ROOT, Project

SECONDS = 10
# What Jazzer's own launcher passes, so that the bare side is at its best.
JAVA = [
    "java",
    "-XX:+IgnoreUnrecognizedVMOptions",
    "-XX:-OmitStackTraceInFastThrow",
    "-XX:+UseParallelGC",
    "-XX:+CriticalJNINatives",
    "-Xmx4096m",
]


def measure(project: Project, table: Table) -> None:
    for example in ("rust", "java"):
        shutil.copytree(ROOT / "fuzz/examples" / example, project.root, dirs_exist_ok=True)
    project.edit("src/lib.rs", "&rest[size + 2..]", "rest.get(size + 2..).ok_or(Error::Truncated)?")
    project.edit("src/main/java/example/Query.java", "at + 3)", "Math.min(at + 3, text.length()))")
    rust = f"defaults: {{steer: false}}\ntargets:\n  decode: {{engine: cargo-fuzz, env: {ENV}}}"
    project.edit("fuzz/targets.yml", "targets:", rust)
    project.run("check", expect=0)
    _compare(project, table, "cargo-fuzz", "decode", _rust(project), "fuzz/corpus/decode")
    _compare(project, table, "Jazzer", "query", _java(project), "corpus/query")


def _rust(project: Project) -> list[str | Path]:
    """The program that `cargo fuzz run` would start, built with its flags alone."""
    env = {**os.environ, **ENV, "RUSTC_BOOTSTRAP": "1"}
    build = ["cargo", "fuzz", "build", "--target-dir=target", "decode"]
    subprocess.run(build, cwd=project.root, env=env, check=True, capture_output=True)
    return [next(project.root.glob("target/*/release/decode")), *LIMITS]


def _java(project: Project) -> list[str | Path]:
    classpath = os.pathsep.join(["classes", str(jars.JAZZER.path), str(jars.API.path)])
    sources = ["src/main/java/example/Query.java", "fuzz/example/QueryFuzzer.java"]
    build = ["javac", "-d", "classes", "-cp", classpath, *sources]
    subprocess.run(build, cwd=project.root, check=True)
    jazzer = ["com.code_intelligence.jazzer.Jazzer", "--target_class=example.QueryFuzzer"]
    return [*JAVA, "-cp", classpath, *jazzer, "-timeout=60"]


def _compare(
    project: Project, table: Table, engine: str, target: str, program: list[str | Path], seeds: str
) -> None:
    ratios = []
    for seed in table.rounds:
        forget_corpus(project)
        corpus = project.root / f"bare-{target}-{seed}"
        corpus.mkdir()
        flags = [f"-max_total_time={SECONDS}", f"-seed={seed}"]
        bare = bare_executions(project, *program, *flags, corpus, seeds)
        result = project.run("smoke", target, "--seconds", SECONDS, "--seed", seed, expect=0)
        ratios.append(result.leg["executions"] / bare)
    table.row(f"{engine}, unsteered: executions, against the bare engine", ratios, at_least=0.95)
