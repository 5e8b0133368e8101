"""Kills fuzzgate at a chosen moment, and checks what it had saved."""

import hashlib
import json
import random
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import psutil

from support.harnesses import c_target

_MINIMA = ["--seconds", 2, "--checked", 1, "--seeds", 2]
COMMANDS = {
    "smoke": ["smoke", "--seconds", 1],
    "deep": ["deep", "--seconds", 1],
    "prune": ["corpus", "prune"],
    "campaign": ["campaign", *_MINIMA],
}
_KEYS = b"abcdefgh"
_BRANCHES = "\n".join(f"if (size == 9 && data[0] == {key}) sink += {key};" for key in _KEYS)


def arrange(project):
    """A prebuilt target with a shallow known bug, and a branch for each key."""
    c_target(project, f"{_BRANCHES}\nassert(size != 4 || data[0] != '!');")
    build = "clang -g -fsanitize=fuzzer,address fuzz/t.c src/t.c -o t"
    subprocess.run(build.split(), cwd=project.root, check=True)
    project.catalog({"t": {"engine": "libfuzzer", "binary": "t"}})
    project.write("input", b"!abc")
    known = project.run("triage", "t", "input", expect=1).finding["id"]
    project.run("quarantine", "add", known, "--reason", "planted", expect=0)
    project.write("corpus/t/seed", b"!ab")


def at_random(project, name, seed):
    deadline = time.monotonic() + random.Random(seed).uniform(0.2, 0.9 if name == "prune" else 3)
    return lambda run: time.monotonic() > deadline


def once_the_target_runs(project, name, seed):
    def has_come(run):
        with suppress(psutil.NoSuchProcess):
            return "t" in [p.name() for p in psutil.Process(run.pid).children(recursive=True)]

    return has_come


def once_an_input_is_saved(project, name, seed):
    """The input waits in the working corpus, so finding it takes no luck."""
    data = b"!%03d" % seed
    project.write(f".fuzzgate/corpus/t/{hashlib.sha1(data).hexdigest()}", data)
    return lambda run: _saved_inputs(project)


def kill_and_check(project, name, seed, moment=at_random):
    """Asserts that nothing is lost and that it runs again. False if the kill came too late."""
    command = [*COMMANDS[name], *([] if name == "prune" else ["--seed", seed])]
    corpus = project.root / ".fuzzgate/corpus/t"
    for data in (b"%c%08d" % (key, copy) for key in _KEYS for copy in range(20)):
        project.write(corpus / hashlib.sha1(data).hexdigest(), data)
    shutil.rmtree(project.root / "fuzz-out", ignore_errors=True)
    before = {file for file in corpus.iterdir() if not _shows_the_bug(file.read_bytes())}

    has_come = moment(project, name, seed)
    run = project.start(*command)
    while run.poll() is None and not has_come(run):
        time.sleep(0.005)
    saved = _saved_inputs(project)
    run.kill()
    was_killed = project.finish(run).code == -signal.SIGKILL

    assert all(_shows_the_bug(file.read_bytes()) for file in saved)
    contents = {file: file.read_bytes() for file in before if file.exists()}
    assert all(map(_is_whole, contents))
    assert all(json.loads(file.read_bytes()) for file in project.root.glob("fuzz-out/**/*.json"))
    assert name == "prune" or contents.keys() == before
    kept = (
        (file.read_bytes() for file in corpus.iterdir()) if name == "prune" else contents.values()
    )
    assert {data[0] for data in kept if len(data) == 9} >= set(_KEYS)
    resumable = name == "campaign" and (project.root / "fuzz-out/campaign.json").exists()
    project.run(*(["campaign", "--resume", "fuzz-out"] if resumable else command), expect=0)
    assert all(file.exists() for file in saved)
    # Only now, because the killed run's fuzzer goes on writing until its budget ends.
    assert all(map(_is_whole, corpus.iterdir()))
    return was_killed


def _saved_inputs(project):
    return list(project.root.glob("fuzz-out/findings/*/input"))


def _is_whole(file):
    return hashlib.sha1(file.read_bytes()).hexdigest() == file.name


def _shows_the_bug(data):
    return len(data) == 4 and data.startswith(b"!")
