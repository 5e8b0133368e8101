"""What is particular to libFuzzer, on the real tool. tests/conformance has the rest."""

import pytest

from support import new_toolchains
from support.builders import subjects
from support.harnesses import c_target

pytestmark = pytest.mark.needs("clang")


@pytest.fixture
def libfuzzer(project):
    """Gives a function from the body of `parse`, and catalog keys, to a built harness."""
    with subjects(project, engine="libfuzzer", binary="$OUT/t") as subject:
        yield lambda body, **keys: subject(**c_target(project, body, **keys))


def test_symbolize_in_one_variable_makes_compiled_in_suppressions_work(libfuzzer):
    body = "kept = malloc(size); kept = NULL;"
    before = 'const char *__lsan_default_suppressions(void) { return "leak:^parse$"; }'
    assert libfuzzer(body, before=before).replay(b"x").failure.kind == "leak"
    suppressed = libfuzzer(body, before=before, env={"ASAN_OPTIONS": "symbolize=1"})
    assert suppressed.replay(b"x").failure is None


def test_flags_that_name_functions_work(libfuzzer):
    args = ["-focus_function=parse", "-print_coverage=1"]
    result, _ = libfuzzer("if (size % 2) sink++;", args=args).fuzz(b"x")
    assert "Focus function is set to 'parse'" in result.log
    assert "COVERED_FUNC" in result.log


@pytest.mark.parametrize("sanitizer", ["address", "none"])
def test_the_input_of_a_trap_is_saved(libfuzzer, sanitizer):
    subject = libfuzzer("if (size > 1) raise(SIGTRAP);", sanitizers=[sanitizer])
    (found,) = subject.fuzz(b"x", seconds=60)[1].failing_inputs
    assert subject.diagnose(found.data).title == "TRAP in parse"


def test_pruning_keeps_what_value_profile_found(libfuzzer, tmp_path):
    body = "if (size == 4 && *(const uint32_t *)data == 0x7fffffff) sink++;"

    def kept(*args):
        subject = libfuzzer(body, args=list(args))
        for bits in range(20):
            (subject.corpus / str(bits)).write_bytes((2**bits - 1).to_bytes(4, "little"))
        (folder := tmp_path / f"kept{len(args)}").mkdir()
        subject.harness.prune(subject.corpus, folder)
        return [file.read_bytes() for file in folder.iterdir()]

    assert len(kept()) == 1
    assert [len(data) for data in kept("-use_value_profile=1", "-max_len=2")] == [4] * 20


@pytest.mark.needs(new_toolchains.CLANG)
def test_llvm_tools_are_those_of_the_compilers_release(project, monkeypatch):
    new_toolchains.use_new_clang(monkeypatch)
    knows_nothing = "#!/bin/sh\nwhile read _; do printf '??\\n??:0:0\\n\\n'; done\n"
    for name in ("llvm-symbolizer", "llvm-cov", "llvm-profdata"):
        project.write(f"other-release/{name}", knows_nothing).chmod(0o755)
    monkeypatch.setenv("PATH", str(project.root / "other-release"), prepend=":")
    project.catalog({"t": c_target(project, "if (size == 2) abort();")})
    project.write("corpus/t/passes", b"a")
    assert project.run("coverage", expect=0).leg["lines"]["reached"] > 0
    project.write("corpus/t/fails", b"ab")
    assert project.run("replay", expect=1).finding["title"] == "abort in parse"
