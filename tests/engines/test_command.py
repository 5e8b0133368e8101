"""Black-box commands: outcomes, mutation, repeatability and the manifest."""

import re
import signal
import sys
import time

import psutil
import pytest

from fuzzgate.engines.command import CommandTarget
from fuzzgate.engines.command.dictionary import read_dictionary
from fuzzgate.engines.command.engine import ENGINE
from fuzzgate.engines.command.mutate import Mutator, Parent
from fuzzgate.model.errors import ToolError
from support.commands import command_target, copy_example, manifest, triage
from support.project import ROOT

OUTCOMES = """
case "$(cat)" in
  reject) echo "syntax error" >&2; exit 2;;
  segv*) kill -SEGV $$;;
  odd*) echo "cannot place item $$" >&2; exit 3;;
  other) echo "table is full" >&2; exit 3;;
  shout) echo "INTERNAL ERROR: lost track";;
  whisper) echo "INTERNAL ERROR: bad state" >&2; exit 2;;
  flood) { yes | head -c 400000; echo "INTERNAL ERROR: drowned"; yes | head -c 400000; } >&2;;
esac
"""


def rebuild(line, root):
    """With the very code that the manual gives."""
    names = {}
    page = (ROOT / "docs/engines/command.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    return names["rebuild"](line, root)


def mutants(count, *seeds, words=(), max_len=1 << 20, seed=1):
    mutator = Mutator([Parent(data, None) for data in seeds], words, max_len, seed)
    return [mutator.mutant(number) for number in range(count)]


def test_each_way_to_fail_is_one_finding_and_a_diagnostic_is_none(project):
    command_target(project, OUTCOMES, allowed_exits=[2], fatal_text=["INTERNAL ERROR"])
    inputs = [b"fine", b"reject", b"segv", b"segv2", b"odd", b"odd2", b"other", b"shout"]
    result = triage(project, *inputs, b"whisper", b"flood", expect=1)
    assert {f["title"]: f["sources"] for f in result.findings} == {
        "killed by SIGSEGV in t": ["2", "3"],
        "exit code 3 in t: cannot place item": ["4", "5"],
        "exit code 3 in t: table full": ["6"],
        "fatal text in t: INTERNAL ERROR lost track": ["7"],
        "fatal text in t: INTERNAL ERROR bad state": ["8"],
        "fatal text in t: INTERNAL ERROR drowned": ["9"],
    }
    assert {line["exit_code"] for line in manifest(result)} == {-11, 3, 2, 0}
    assert "may be several bugs" in result.leg["notices"][0]


SILENT = r"""
#include <stdio.h>
int *volatile nowhere;
volatile int spin = 1;
void read_name(void) { *nowhere = 1; }
void read_size(void) { *nowhere = 2; }
void skip_gap(void) { while (spin) {} }
void skip_tail(void) { while (spin) {} }
int main(void) {
  int first = getchar();
  if (first == 'n') read_name();
  if (first == 's') read_size();
  if (first == 'g') skip_gap();
  if (first == 't') skip_tail();
}
"""


def silent_target(project, flags, command="$OUT/t"):
    project.write("t.c", SILENT)
    build = f'cc {flags} t.c -o "$OUT/t"'
    project.catalog({"t": {"engine": "command", "build": build, "commands": command, "timeout": 1}})


@pytest.mark.needs("clang")
@pytest.mark.parametrize(("flags", "command"), [("-g", "$OUT/t"), ("", 'cat {input} | "$OUT/t"')])
def test_silent_deaths_of_a_native_program_are_told_apart(project, flags, command):
    silent_target(project, flags, command)
    result = triage(project, b"n1", b"n2", b"s", b"g", b"t", expect=1)
    assert {f["title"].split()[-1]: f["sources"] for f in result.findings} == {
        "read_name": ["0", "1"],
        "read_size": ["2"],
        "skip_gap": ["3"],
        "skip_tail": ["4"],
    }


@pytest.mark.needs("clang")
def test_fuzzing_tells_silent_deaths_apart(project):
    silent_target(project, "-g")
    project.edit("t.c", "spin = 1", "spin = 0")
    project.write("corpus/t/seed", "x n s\nn\ns\n")
    result = project.smoke(expect=1)
    assert {f["title"] for f in result.findings} == {"SEGV in read_name", "SEGV in read_size"}
    assert {line["exit_code"] for line in manifest(result)} == {-signal.SIGSEGV}


@pytest.mark.needs("cc")
def test_a_stripped_program_is_not_named_by_offsets(project):
    silent_target(project, "-s")
    assert triage(project, b"n", b"s", expect=1).finding["title"] == "killed by SIGSEGV in t"


def test_a_message_that_echoes_the_input_is_still_one_bug(project):
    command_target(project, 'echo "unknown word $(cat)" >&2; exit 9')
    assert triage(project, b"apple", b"Pear 12", b"plum\nfig", expect=1).finding["kind"] == "crash"


def test_rejected_inputs_are_counted_and_pass(project):
    command_target(project, "grep -q ab", allowed_exits=1)
    leg = project.smoke(seconds=2, expect=0).leg
    counters = leg["counters"]
    assert min(counters["clean"], counters["contained"]) > 0
    assert counters["clean"] + counters["contained"] == counters["checked"] == leg["executions"]


def test_every_command_gets_the_whole_input_as_a_file_or_on_standard_input(project):
    project.write("a tool", '#!/bin/sh\n[ "$2" = "a b" ] && mv "$1" "$SRC/${1##*/}"\n').chmod(0o755)
    commands = [["$SRC/a tool", "{input}", "a b"], "cat | tee piped", "cp {input} copied"]
    project.catalog({"t": {"engine": "command", "commands": commands, "suffix": ".x.json"}})
    triage(project, b"\0\xff data", expect=0)
    for name in ("input.x.json", "piped", "copied"):
        assert (project.root / name).read_bytes() == b"\0\xff data"


def test_a_pipeline_fails_with_any_part_but_not_for_unread_input(project):
    script = '[ "$(head -c 1)" != X ] || kill -SEGV $$'
    command_target(project, script, commands=["cat {input} | sh a.sh | cat"])
    assert triage(project, b"a" * 500_000, b"X", expect=1).finding["sources"] == ["1"]


@pytest.mark.parametrize(
    "command",
    ["./missing", "no-such-program", "./a.sh", "cat | no-such-program", "sh missing.sh"]
    + [f"{sys.executable} {what}" for what in ("missing.py", "-m missing")],
)
def test_a_command_that_cannot_start_is_an_error(project, command):
    command_target(project, "true", commands=[command], allowed_exits=[1, 2, 127])
    result = project.smoke(expect=3)
    assert "cannot start" in result.leg["error"]
    assert result.findings == []


def test_doctor_advises_clang_only_where_a_built_program_lacks_it(monkeypatch):
    built = CommandTarget(engine="command", commands=["t"], build="make")
    monkeypatch.setattr("fuzzgate.engines.command.engine.find_tool", lambda name: None)
    assert "apt-get install clang" in ENGINE.advice(built)[0]
    assert ENGINE.advice(CommandTarget(engine="command", commands=["t"])) == []


def test_the_memory_limit_is_for_the_whole_tree(project):
    hog = f"{sys.executable} -c 'import time; kept = b\"x\" * (120 << 20); time.sleep(60)'"
    script = f'[ -n "$(cat)" ] || exit 0\n({hog} &)\n{hog}'
    command_target(project, script, rss_limit_mb=200)
    assert triage(project, b"x", expect=1).finding["kind"] == "oom"


def test_a_traceback_names_the_bug(project):
    source = """
        import sys
        def first(text):
            return text[5]
        def second(text):
            return text[6]
        text = sys.stdin.read()
        text and (first if "a" in text else second)(text)
    """
    project.write("tool.py", source)
    command_target(project, f"exec {sys.executable} -S tool.py")
    result = triage(project, b"a", b"aa", b"b", expect=1)
    titles = sorted(finding["title"] for finding in result.findings)
    assert titles == ["IndexError in first", "IndexError in second"]


@pytest.mark.needs("clang", "llvm-symbolizer")
def test_the_example_shows_its_sanitizer_report_although_exit_1_is_allowed(project):
    copy_example(project, "command")
    inputs = project.write("rejected", b"?"), project.write("deep", b"(" * 16)
    result = project.run("triage", "calc", *inputs, "--no-minimize", expect=1)
    assert result.finding["title"] == "stack-buffer-overflow in evaluate"
    assert result.finding["location"]["file"] == "src/calc.c"


def test_the_manifest_rebuilds_the_same_input_on_any_number_of_cores(project):
    project.write("words.dict", 'magic="BOOM"\n')
    script = 'case "$(tr -d "\\0")" in *BOOM*) echo "went off" >&2; exit 7;; esac'
    command_target(project, script, seeds=[b"one two\n", b"(3)\n"], dict="words.dict")
    lines = []
    for jobs in (1, 3):
        result = project.smoke("--jobs", jobs, "--out", f"out{jobs}", seconds=2, expect=1)
        (line,) = manifest(result)
        assert rebuild(line, project.root) == (result.out / line["original"]).read_bytes()
        assert (result.out / line["input"]).read_bytes() == b"BOOM"
        lines.append(line)
    assert lines[0] == lines[1]
    expected = {"kind": "crash", "size": 4, "minimized": True, "seed": 1, "exit_code": 7}
    expected |= {"argv": ["sh", "a.sh"], "stderr_head": "went off\n"}
    assert expected.items() <= line.items()
    assert line["execution"] >= 1
    assert line["seed_file"].startswith("corpus/t/")
    assert "dictionary" in [edit["op"] for edit in line["mutations"]]


def test_the_manifest_describes_the_failing_seed_that_is_kept(project):
    command_target(project, "! grep -q X", seeds=[b"long X", b"X", b"longer X"])
    result = project.run("replay", expect=1)
    (line,) = manifest(result)
    assert (line["status"], line["seed_file"]) == ("regression", "corpus/t/seed1")
    assert rebuild(line, project.root) == (result.out / line["original"]).read_bytes() == b"X"


def test_an_installed_program_is_never_taken_for_the_base(project):
    project.catalog({"t": {"engine": "command", "commands": ["grep -q a"]}})
    base = project.commit()
    project.write("input", b"b")
    result = project.run("triage", "t", "input", "--base", base, "--no-minimize", expect=1)
    assert result.finding["status"] == "new"


def test_a_killed_run_leaves_no_process(project):
    command_target(project, '[ -n "$(cat)" ] || exit 0\ntouch stuck\nexec sleep 600', seeds=[])
    run = project.start("smoke", "--seed", 1, "--jobs", 2)
    while not (project.root / "stuck").exists():
        assert run.poll() is None
        time.sleep(0.05)
    started = psutil.Process(run.pid).children(recursive=True)
    run.send_signal(signal.SIGKILL)
    project.finish(run, expect=-signal.SIGKILL)
    assert len(started) >= 3
    left = psutil.wait_procs(started, timeout=30)[1]
    assert [process for process in left if process.status() != psutil.STATUS_ZOMBIE] == []


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"commands": []}, "commands"),
        ({"fatal_text": ["("]}, "not a regular expression"),
        ({"allowed_exits": [-11]}, "allowed_exits"),
        ({"suffix": "/../x"}, "suffix"),
        ({"differential": True}, "two `commands`"),
        ({"differential": "perhaps"}, "differential"),
        ({"commands": ["a", "b"], "differential": {"skipp": "x"}}, "skipp"),
    ],
)
def test_bad_keys_are_refused(project, keys, complaint):
    command_target(project, "true", **keys)
    assert complaint in project.run("matrix", expect=2).stderr


def test_mutation_reaches_every_kind_of_input():
    made = mutants(6000, b"key = (1)\nsecond line\n", b"OTHER", words=[b"WORD"])
    inputs = [mutant.data for mutant in made]
    ops = {edit.op.split()[-1] for mutant in made for edit in mutant.edits}
    assert ops >= {"byte", "line", "token", "splice", "dictionary", "nest", "boundary", "number"}
    for wanted in (b"WORD", b"(" * 20_000, b"2147483648", b"line\nsecond line\n", b"\0"):
        assert any(wanted in data for data in inputs), wanted[:20]
    assert any(b"key" in data and b"OTHER" in data for data in inputs)
    assert {255, 256, 257, 4096} <= set(map(len, inputs))


@pytest.mark.parametrize("seed", [b"", b"a", b"<a>[1, 2]</a>\n" * 20])
def test_mutants_keep_to_max_len_and_to_their_recipes(seed):
    made = mutants(1000, seed, max_len=100)
    assert all(rebuild(m.recipe(), ".") == m.data and len(m.data) <= 100 for m in made)
    assert made == mutants(1000, seed, max_len=100) != mutants(1000, seed, max_len=100, seed=2)


def test_a_dictionary_reads_as_people_save_it(tmp_path):
    file = tmp_path / "words.dict"
    file.write_bytes(b'\xef\xbb\xbf# note\r\nkw@1="a\\x00\\"\\\\"\r\n\r\n "#b" \r\nplain\r\n')
    assert read_dictionary(file) == [b'a\0"\\', b"#b", b"plain"]
    file.write_bytes(b'"ok"\nkw="unclosed\n')
    with pytest.raises(ToolError, match="line 2"):
        read_dictionary(file)


def test_a_run_in_which_every_input_fails_proves_nothing_even_if_that_is_excused(project):
    rule = {"match": "exit code 9", "reason": "not ours"}
    command_target(project, "exit 9", ignore=[rule])
    assert "no input was checked" in project.smoke(expect=3).leg["error"]


def test_hangs_are_told_apart_by_their_stacks_also_behind_a_wrapper(project):
    source = """
        import sys
        def first():
            while True:
                pass
        def second():
            while True:
                pass
        text = sys.stdin.read()
        text and (first if "a" in text else second)()
    """
    project.write("tool.py", source)
    command_target(project, f"{sys.executable} -S tool.py | cat", timeout=2)
    result = triage(project, b"a", b"b", expect=1)
    assert sorted(f["title"] for f in result.findings) == ["hang in first", "hang in second"]
    assert result.leg["notices"] == []
