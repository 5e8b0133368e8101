"""Each fixture is the expected fields, an empty line, and a real log of programs/reports.*."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fuzzgate.crashes import diagnose, exit_failure, normalize, parse
from fuzzgate.crashes.runtimes import RUNTIMES
from fuzzgate.crashes.symbols import function_name
from fuzzgate.model.failure import RSS_LIMIT, Diagnosis, Failure, Frame, Kind, SourceFile

HERE = Path(__file__).parent
FIXTURES = sorted(path.stem for path in (HERE / "fixtures").glob("*.txt"))


class Programs:
    def find(self, file):
        name = Path(file).name
        is_ours = file in (name, f"/project/{name}", "demo/Reports.java")
        if not is_ours or not (HERE / "programs" / name).is_file():
            return None
        return SourceFile(name, (HERE / "programs" / name).read_text().split("\n"))


class NoSource:
    def find(self, file):
        return None


def fixture(name):
    header, _, log = (HERE / "fixtures" / f"{name}.txt").read_text().partition("\n\n")
    return dict(line.split(": ", 1) for line in header.split("\n")), log


def read(failure, sources=None, scope="reports", digest="digest"):
    return diagnose(failure, sources or Programs(), scope=scope, input_digest=digest)


def signature(name):
    fields, log = fixture(name)
    return read(parse(log, fields["runtime"])).signature


@pytest.mark.parametrize("name", FIXTURES)
def test_a_log_gives_its_fields(name):
    fields, log = fixture(name)
    found = {"command": fields["command"], "runtime": fields["runtime"]}
    if failure := parse(log, fields["runtime"]):
        diagnosis = read(failure)
        found |= {
            "kind": diagnosis.kind,
            "title": diagnosis.title,
            "class": diagnosis.impact,
            "location": str(diagnosis.location),
            "message": diagnosis.message,
        }
    assert found == fields


@pytest.mark.parametrize("name", [name for name in FIXTURES if "title" in fixture(name)[0]])
@pytest.mark.parametrize("earlier", ["ubsan-gcc", "assertion-bare", "python-logged"])
def test_noise_colours_and_line_ends_change_nothing(name, earlier):
    fields, log = fixture(name)
    noise = "\x00\ufffd #0 0x1 in fake fake.c:1\nscript:1:1: runtime error: no\n"
    if "ERROR" in log or "WARNING: T" in log:
        noise += fixture(earlier)[1] + "going on\n" * 3
    noisy = f"{noise}\x1b[1m{log}\x1b[0m".replace("\n", "\r\n")
    assert parse(noisy, fields["runtime"]) == parse(log, fields["runtime"])


@pytest.mark.parametrize(
    "names",
    [
        ("tsan-write-first", "tsan-read-first"),
        ("assertion", "assertion-asan", "assertion-bare"),
        ("ubsan", "ubsan-gcc"),
        ("python-atheris", "python-chain"),
    ],
)
def test_one_bug_in_different_reports(names):
    assert len({signature(name).id for name in names}) == 1


@pytest.mark.parametrize(
    ("freed_by", "expected"),
    [
        ("in fuzzer::RunOneTest(char const*) (/t+0x2e30f)", "wild-access"),
        ("in __vasprintf_internal libio/./libio/vasprintf.c:75:4", "wild-access"),
        ("(/lib/x86_64-linux-gnu/libc.so.6+0x7d066)", "wild-access"),
        ("in release /project/p.c:9", "heap-use-after-free"),
    ],
)
def test_a_freed_block_that_was_never_the_programs_is_a_wild_access(freed_by, expected):
    log = (
        "==1==ERROR: AddressSanitizer: heap-use-after-free on address 0x612000000050\n"
        "    #0 0x1 in pick /project/p.c:3\n\nfreed by thread T0 here:\n"
        f"    #0 0x2 in __interceptor_free (/t+0xe0962)\n    #1 0x3 {freed_by}\n"
    )
    assert parse(log).type == expected


def test_a_peak_that_has_passed_is_not_named_after_the_engines_block():
    log = (
        "==1== ERROR: libFuzzer: out-of-memory (used: 520Mb; limit: 400Mb)\n"
        "24121326 byte(s) (99%) in 13 allocation(s)\n"
        "    #0 0x1 in malloc (/t+0xdebfe)\n"
        "    #1 0x2 in operator new(unsigned long) (/lib/libstdc++.so.6+0xa958b)\n"
        "    #2 0x3 in main (/t+0x5be72)\n"
    )
    assert read(parse(log)).title == "rss limit exceeded in reports"


def test_a_printed_input_is_not_a_report():
    log = fixture("asan-segv")[1]
    dump = "MS: 0 ; base unit: 00\n0x3d,0x3d,\n==1==ERROR: libFuzzer: timeout\n"
    assert parse(log + dump) == parse(log)


def test_a_source_line_is_not_a_groups_margin():
    log = fixture("python-chain")[1]
    assert parse(log.replace("    decode(data)", "    | flags"), "python") == parse(log, "python")


def test_a_native_crash_under_python_is_read_as_native():
    log = " === Uncaught Python exception: ===\nNoise: yes\n" + fixture("asan-overflow")[1]
    assert parse(log, "python") == parse(log)


def test_without_source_the_function_and_the_condition_remain():
    found = read(parse(fixture("assertion")[1]), NoSource()).signature
    assert (found.sites[0].function, found.sites[0].text) == ("check", "")
    assert found.detail == 'size > 10 && "too short"'


def test_prebuilt_harnesses_that_fail_in_their_entry_functions_stay_apart():
    failure = parse(fixture("libfuzzer-trap")[1])
    assert read(failure, NoSource(), "a").signature != read(failure, NoSource(), "b").signature
    assert read(failure, scope="a").signature == read(failure, scope="b").signature


def test_a_stripped_binary_is_named_by_offsets_past_the_engines_handler():
    assert signature("stripped-abort").sites != signature("stripped-exception").sites


@pytest.mark.parametrize(
    ("code", "type"), [(-9, "killed by SIGKILL"), (3, "exit code 3"), (0, "unexpected exit")]
)
def test_unreadable_failures_are_never_merged(code, type):
    failure = exit_failure(code, "one\nlast words\n")
    assert (failure.type, failure.message, failure.readable) == (type, "last words", False)
    assert read(failure, digest="a").signature != read(failure, digest="b").signature


def test_a_stack_overflow_without_a_stack_is_unreadable():
    log = "==1==ERROR: AddressSanitizer: stack-overflow on address 0x1\n    <empty stack>\n"
    assert not parse(log).readable


def test_a_failure_with_no_stack_is_named_by_its_identity_or_else_its_target():
    assert read(Failure(Kind.OOM, RSS_LIMIT)).signature.detail == "reports"
    assert read(Failure(Kind.MISMATCH, "mismatch", identity="a, b")).signature.detail == "a, b"


@pytest.mark.parametrize(
    ("line", "frame"),
    [
        ("#0 0x1 in f /a b/c.c:12:3", Frame("f", "/a b/c.c", 12, call_column=3)),
        ("#0 0x1 in f(int, char) const src/c.cc:7", Frame("f(int, char) const", "src/c.cc", 7)),
        ("#0 0x1 in f(int, char) const /c.cc", Frame("f(int, char) const", "/c.cc")),
        ("#0 0x1 in f (/lib/z.so+0x12) (BuildId: ab)", Frame("f", module="/lib/z.so")),
        ("#0 0x1  (/out/bin+0x12)", Frame("bin+0x12", module="/out/bin")),
        ("#0 f() /c.cc:3:1 (bin+0x12)", Frame("f()", "/c.cc", 3, "bin", call_column=1)),
        ("#0 f <null> (bin+0x12)", Frame("f", module="bin")),
    ],
)
def test_frames(line, frame):
    assert parse(f"==1==ERROR: AddressSanitizer: SEGV on x\n    {line}\n").frames == (frame,)


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("parse.part.0.cold", "parse"),
        ("parse(int) (.llvm.123)", "parse"),
        ("parse(int) [clone .isra.0]", "parse"),
        (
            "std::vector<int, A<int> > const& ns::Box<int>::get[abi:cxx11](long) const",
            "ns::Box::get",
        ),
        ("(anonymous namespace)::f(void (*)(int))", "f"),
        ("ns::f(int)::$_3::operator()(int) const", "ns::f::lambda"),
        ("ns::f(int) const::{lambda(int)#2}::operator()(int) const", "ns::f::lambda"),
        ("bool ns::operator< <int>(A<int>, A<int>)", "ns::operator<"),
        ("ns::Out::operator<<(int)", "ns::Out::operator<<"),
        ("ns::Box::operator bool() const", "ns::Box::operator bool"),
        ("ns::Box<int>::~Box()", "ns::Box::~Box"),
    ],
)
def test_function_names(symbol, name):
    assert function_name(symbol) == name


def test_normalize():
    message = "can't open /tmp/a1/b.txt: bad tag 'x\\'y' at 0x7f, offset -12 of 3.5 (\"z\")"
    assert (
        normalize(message) == "can't open <path>: bad tag <text> at <n>, offset <n> of <n> (<text>)"
    )


LINES = [line for name in FIXTURES for line in fixture(name)[1].split("\n")]


@st.composite
def damaged_logs(draw):
    lines = fixture(draw(st.sampled_from(FIXTURES)))[1].split("\n")
    for _ in range(draw(st.integers(0, 6))):
        at = draw(st.integers(0, len(lines)))
        other = draw(st.sampled_from(LINES))[: draw(st.integers(0, 200))] + draw(
            st.text(max_size=4)
        )
        lines[at : at + draw(st.integers(0, 8))] = [other]
    return "\n".join(lines)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(damaged_logs(), st.sampled_from(sorted(RUNTIMES)))
def test_any_log_gives_a_diagnosis_that_can_be_stored(log, runtime):
    diagnosis = read(parse(log, runtime) or exit_failure(1, log, runtime))
    assert Diagnosis.model_validate_json(diagnosis.model_dump_json()) == diagnosis
    assert 0 < len(diagnosis.title) <= 140
    assert "\n" not in diagnosis.title + diagnosis.message


def test_a_failures_size_is_bounded_whatever_the_log_claims():
    repeats = '  File "a.py", line 1, in f\n  [Previous line repeated 999999999 more times]\n'
    link = "KeyError\n\nThe above exception was the direct cause of the following exception:\n\n"
    start = " === Uncaught Python exception: ===\n"
    assert len(parse(f"{start}{repeats * 1000}KeyError\n", "python").frames) < 6000
    failure, links = parse(f"{start}{link * 3000}ValueError\n", "python"), 0
    while failure:
        failure, links = failure.cause, links + 1
    assert links == 32
