"""Real programs, really run: each planted bug gets one signature, and no two share one."""

import re
import shutil
import subprocess
import sys
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import pytest

from crashes.edits import EditedSources
from fuzzgate.crashes import diagnose, parse
from fuzzgate.engines.compiler_flags import DEBUG_FLAGS
from fuzzgate.engines.sanitizers import sanitizer_environment
from fuzzgate.engines.symbolizer import Symbolizer
from fuzzgate.system.machine import find_tool
from fuzzgate.system.sources import SourceTree

PROGRAMS = Path(__file__).parent / "programs"
ZOO = Path(__file__).parents[1] / "zoo"
ZOO_HANGS = "ij"
EDITED_VARIANTS = 8
SANITIZERS = "-fsanitize=fuzzer,address,undefined"

pytestmark = pytest.mark.needs("clang", "llvm-symbolizer")


def native_logs(source, inputs, level, hangs=""):
    compiler = "clang++" if source.suffix == ".cc" else "clang"
    binary = source.with_suffix("")
    flags = [*DEBUG_FLAGS.split(), level, "-D_GLIBCXX_ASSERTIONS", SANITIZERS]
    subprocess.run([compiler, *flags, source, "-o", binary], check=True)

    def replay(bug, path, options=""):
        run = subprocess.run(
            [binary, f"-timeout={1 if bug in hangs else 120}", "-malloc_limit_mb=64", path],
            env=sanitizer_environment({"ASAN_OPTIONS": options}),
            stderr=subprocess.PIPE,
            errors="replace",
        )
        return parse(symbolizer.symbolize(run.stderr))

    with closing(Symbolizer(find_tool("llvm-symbolizer"))) as symbolizer:
        for bug, path in inputs:
            failure = replay(bug, path)
            yield bug, failure if failure.readable else replay(bug, path, "malloc_context_size=2")


def python_logs(source, inputs):
    paths = [path for _, path in inputs]
    subprocess.run([sys.executable, PROGRAMS / "tracebacks.py", source, *paths], check=True)
    for bug, path in inputs:
        yield bug, parse(path.with_suffix(".log").read_text(), "python")


def write_inputs(root, bugs, variants, prefix=""):
    inputs = []
    for bug in bugs:
        for variant in variants:
            path = root / f"input-{ord(bug)}-{variant}"
            path.write_text(f"{prefix}{bug}{variant}")
            inputs.append((bug, path))
    return inputs


def group(source, failures):
    """Each bug's diagnoses, after checking that bugs and signatures are one to one.

    They must stay so under harmless edits, and keep their ids unless their own lines are edited.
    """
    subprocess.run(["git", "init", "-q", source.parent], check=True)
    sources, failures = SourceTree(source.parent), list(failures)
    by_bug = one_to_one(sources, failures)
    for seed in range(EDITED_VARIANTS):
        edited = EditedSources(sources, source.name, seed)
        after = one_to_one(edited, [(bug, edited.failure(failure)) for bug, failure in failures])
        for bug, found in by_bug.items():
            for old, new in zip(found, after[bug], strict=True):
                assert len(old.signature.sites) == len(new.signature.sites)
                assert old.signature == new.signature or edited.touches(old.signature.sites)
                assert old.route_id == new.route_id or edited.touches(old.route)
    return by_bug


def one_to_one(sources, failures):
    by_bug, by_id = defaultdict(list), defaultdict(set)
    for bug, failure in failures:
        assert failure, f"bug {bug} left no report"
        diagnosis = diagnose(failure, sources, scope="target", input_digest="digest")
        by_bug[bug].append(diagnosis)
        by_id[diagnosis.signature.id].add(bug)
    wrong = {
        f"{''.join(sorted(by_id[d.signature.id]))}: {d.signature}"
        for found in by_bug.values()
        for d in found
        if len(by_id[d.signature.id]) > 1 or any(d.signature != e.signature for e in found)
    }
    if wrong:
        pytest.fail("Split or merged:\n" + "\n".join(sorted(wrong)))
    return by_bug


def ids(by_bug):
    return {bug: found[0].signature.id for bug, found in by_bug.items()}


def zoo_ids(root, variants, lines_above=0):
    shutil.copytree(ZOO, root)
    for source in (root / "zoo.c", root / "zoo.py"):
        source.write_text("\n" * lines_above + source.read_text())
    inputs = write_inputs(root, "abcdefghijklmn", variants, "@")
    in_c = group(root / "zoo.c", native_logs(root / "zoo.c", inputs, "-O1", hangs=ZOO_HANGS))
    inputs = write_inputs(root, "abcdefghi", variants, "@")
    assert all(len({d.route_id for d in found}) == 1 for found in in_c.values())
    return ids(in_c), ids(group(root / "zoo.py", python_logs(root / "zoo.py", inputs)))


def test_the_zoos_bugs_keep_one_id_each_when_the_code_moves(tmp_path):
    in_c, in_python = zoo_ids(tmp_path / "zoo", variants=(0, 5))
    assert (len(in_c), len(in_python)) == (14, 9)
    assert zoo_ids(tmp_path / "another folder", variants=(3,), lines_above=7) == (in_c, in_python)


def planted(source):
    return dict(re.findall(r"=> (\w) (.*?)(?: \*/)?$", source.read_text(), re.MULTILINE))


def check_titles(source, by_bug):
    titles = planted(source)
    found = {(bug, diagnosis.title) for bug in titles for diagnosis in by_bug[bug]}
    assert {(bug, title) for bug, title in found if not re.fullmatch(titles[bug], title)} == set()
    assert {d.location.file for found in by_bug.values() for d in found} == {source.name}


@pytest.mark.parametrize("name", ["hard.c", "hard.cc"])
def test_hard_native_bugs_have_one_id_at_every_optimization_level(tmp_path, name):
    root = shutil.copytree(PROGRAMS, tmp_path / "project")
    inputs = write_inputs(root, planted(root / name), range(1, 4))
    failures = [
        failure
        for level in ("-O0", "-O1", "-O2")
        for failure in native_logs(root / name, inputs, level)
    ]
    check_titles(root / name, group(root / name, failures))


def test_hard_python_bugs(tmp_path):
    root = shutil.copytree(PROGRAMS, tmp_path / "project")
    inputs = write_inputs(root, planted(root / "hard.py"), range(4))
    by_bug = group(root / "hard.py", python_logs(root / "hard.py", inputs))
    check_titles(root / "hard.py", by_bug)
    assert {bug for bug, found in by_bug.items() if found[0].dependency == "tinyconf"} == {*"yzA"}
