"""The project that the fuzzing commands run in: a tiny C target, with a history and a record."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from support.harnesses import c_target
from support.project import Project

NEW_BUG, KNOWN_BUG = b"BUG!", b"OLD!"
"""An input that starts with one of these fails. The fuzzer cannot find either by itself."""

KEYS = b"abcdefgh"
"""An input of 9 bytes that starts with one of these reaches a branch of its own."""

_COMMITS, _CULPRIT = 6, 3
_MIX = 2654435761

# Daemons would never end by themselves, as a short build or a second of fuzzing does.
_BUILD = 'setsid sleep 600 >&- 2>&- &\ncat edition\ncp "$PREBUILT/$(cat variant)" "$OUT/t"'
_BEFORE = """
    int LLVMFuzzerInitialize(int *argc, char ***argv) {
      for (char **flag = *argv; *flag; flag++)
        if ((strstr(*flag, "-max_total_time=") || strstr(*flag, "-merge=")) && !fork()) {
          close(1), close(2), setsid();
          _exit(execlp("sleep", "sleep", "600", NULL));
        }
      return 0;
    }
    FN void new_bug(void) { assert(!"new"); }
    FN void known_bug(void) { assert(!"known"); }
"""


def _mixed(start):
    return int.from_bytes(start, "little") * _MIX % 2**32


_BRANCHES = "\n".join(f"if (size == 9 && data[0] == {key}) sink += {key};" for key in KEYS)
_BODY = f"""
uint32_t start = 0;
usleep(500); /* A second of fuzzing then takes little of a core. */
if (size >= 4) memcpy(&start, data, 4);
if (start * {_MIX}u == {_mixed(NEW_BUG)}u) new_bug();
if (start * {_MIX}u == {_mixed(KNOWN_BUG)}u && HAS_KNOWN_BUG) known_bug();
{_BRANCHES}
"""


@dataclass(frozen=True)
class Template:
    root: Path
    known: str
    """The id of the quarantined finding."""
    culprit: str
    passed: Path
    """The `--out` folder of a run that passed."""


def make_template(folder):
    """Its build only copies one of two programs, which are compiled here."""
    project, prebuilt = Project(folder / "project"), folder / "prebuilt"
    prebuilt.mkdir()
    entry = c_target(project, _BODY, before=_BEFORE, build=_BUILD, env={"PREBUILT": str(prebuilt)})
    for variant in "01":
        flags = ["-g", "-fsanitize=fuzzer,address", "-fdebug-compilation-dir=."]
        sources = [f"-DHAS_KNOWN_BUG={variant}", "fuzz/t.c", "src/t.c"]
        compile_ = ["clang", *flags, *sources, "-o", prebuilt / variant]
        subprocess.run(compile_, cwd=project.root, check=True)
    project.catalog({"t": entry})
    project.write("corpus/t/seed", b"seed")
    commits = []
    for number in range(_COMMITS):
        project.write("edition", str(number))
        project.write("variant", str(int(number >= _CULPRIT)))
        commits.append(project.commit())
    out = ["--out", folder / "out"]
    found = project.run("triage", "t", project.write(folder / "input", KNOWN_BUG), *out, expect=1)
    project.run("quarantine", "add", found.finding["id"], "--reason", "planted", *out, expect=0)
    project.commit()
    passed = project.run("check", "--out", folder / "passed", expect=0).out
    shutil.rmtree(project.root / ".fuzzgate")
    return Template(project.root, found.finding["id"], commits[_CULPRIT], passed)
