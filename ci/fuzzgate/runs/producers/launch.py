"""A producer's command line and environment."""

import os
import re
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

from fuzzgate.model.producer import Producer
from fuzzgate.runs.leg import LegRun
from fuzzgate.runs.nights import changed_since
from fuzzgate.runs.producers import agent, repro_server
from fuzzgate.system import git, process
from fuzzgate.system.files import write_atomic

_TOKEN_NAME = re.compile(r"(.*_)?(GITHUB|GH|ACTIONS)_(.*_)?(TOKEN|PAT)")
_TOKEN_VALUE = re.compile(r"\b(gh[pousr]_|github_pat_)\w{20}")


def command_for(
    leg: LegRun, producer: Producer, home: Path, variables: Mapping[str, object]
) -> process.Command:
    """`home` is the producer's own folder, which holds the three that it is given."""
    env = _without_tokens(leg.builder.environment())
    env |= {name: str(value) for name, value in {**_facts(leg, home), **variables}.items()}
    env["PATH"] = f"{_fuzzgate_command(home)}{os.pathsep}{env.get('PATH', os.defpath)}"
    return process.Command(_argv(producer, home, env), leg.builder.root, env | agent.credentials())


def _argv(producer: Producer, home: Path, env: Mapping[str, str]) -> list[str]:
    if producer.agent:
        return agent.command_line(producer.agent, home, env)
    if grammar := producer.grammar:
        options = {
            "start": grammar.start,
            "count": min(grammar.count, producer.max_files),
            "max-bytes": env["FUZZ_MAX_BYTES"],
            "seed": env["FUZZ_RANDOM_SEED"],
        }
        flags = [f"--{name}={value}" for name, value in options.items()]
        program = [sys.executable, "-P", "-m", f"{__package__}.grammar"]
        return [*program, *flags, "--", grammar.file, env["FUZZ_SEEDS"]]
    return process.shell(producer.command or "")


def _without_tokens(env: Mapping[str, str]) -> dict[str, str]:
    """Under any name, also one that the target's `env` gives."""
    ours = {value for name, value in os.environ.items() if value and _TOKEN_NAME.fullmatch(name)}
    return {
        name: value
        for name, value in env.items()
        if not (_TOKEN_NAME.fullmatch(name) or _TOKEN_VALUE.search(value) or value in ours)
    }


def _facts(leg: LegRun, home: Path) -> dict[str, object]:
    root = leg.builder.root
    (home / "tmp").mkdir()
    facts: dict[str, object] = {
        "PWD": root,
        "TMPDIR": home / "tmp",
        "HYPOTHESIS_STORAGE_DIRECTORY": home / "tmp",
        "FUZZ_TARGET": leg.leg.target_name,
        "FUZZ_SOURCE": root,
        "FUZZ_HARNESS": leg.harness().facts.source or "",
        "FUZZ_RANDOM_SEED": leg.run.seed,
        "FUZZ_DIFF": "",
    }
    if since := changed_since(leg):
        facts["FUZZ_DIFF"] = diff = home / "change.diff"
        plain = ("--no-color", "--no-ext-diff", "--relative")
        git.git(root, "diff", *plain, f"--output={diff}", since, "--")
    return facts


def _fuzzgate_command(home: Path) -> Path:
    """Someone who came through nox has no `fuzzgate` on the PATH."""
    folder = home / "bin"
    setting = f"{repro_server.VARIABLE}={shlex.quote(str(home / repro_server.FOLDER))}"
    program = f"{shlex.quote(sys.executable)} -P -m fuzzgate"
    write_atomic(folder / "fuzzgate", f'#!/bin/sh\nexport {setting}\nexec {program} "$@"\n')
    (folder / "fuzzgate").chmod(0o700)
    return folder
