"""What the real logs in fixtures/ do not show: other spellings, edits, and hostile messages."""

import textwrap
from pathlib import Path

import pytest

from fuzzgate.crashes import diagnose, jvm, parse, rust
from fuzzgate.model.failure import SourceFile

FIXTURES = Path(__file__).parent / "fixtures"

RUST = """
    impl<'a, R: Read + 'a> Decode<Vec<u8>> for io::Reader<'a, R> where R: Fn() -> u8 {
        #[doc = "a { brace"]
        pub(crate) fn decode<'b>(&'b mut self, open: char) -> [u8; 2] {
            let text = r#"} "quoted" {"#;
            let wide = if open == '{' { true } else { false };
            let first = self.bytes
                .next()
                .unwrap(); // one
            let second = self.bytes
                .next()
                .unwrap(); // two
            'scan: for byte in self.bytes.by_ref().map(|byte| { byte + 1 }) {
                match byte {
                    0 => { continue 'scan; }
                    1 | 2 => unreachable!(), // low
                    _ => {
                        unreachable!() // high
                    }
                }
            }
        }
    }
"""


class OneFile:
    def __init__(self, text):
        self.lines = text.split("\n")

    def find(self, file):
        return SourceFile("src/lib.rs", self.lines) if file == "src/lib.rs" else None


def panic_at(mark, source=RUST):
    sources = OneFile(source)
    line = next(n for n, text in enumerate(sources.lines, 1) if text.endswith(f"// {mark}"))
    column = sources.lines[line - 1].index("un") + 1
    log = f"thread 'main' panicked at src/lib.rs:{line}:{column}:\nno\n"
    return diagnose(parse(log, "rust"), sources, scope="t", input_digest="")


def test_equal_lines_of_a_rust_function_are_different_bugs_that_survive_edits():
    marks = ["one", "two", "low", "high"]
    assert {panic_at(mark).title for mark in marks} == {"panic in Reader::decode"}
    ids = [panic_at(mark).signature.id for mark in marks]
    assert len(set(ids)) == len(marks)
    edited = "use std::io;\r\n" + textwrap.dedent(RUST).replace("let text", "let _ = 1;\nlet text")
    assert [panic_at(mark, edited).signature.id for mark in marks] == ids


@pytest.mark.parametrize(
    "symbol",
    [
        "read",
        "read<u8, png::Filter>",
        "<(u8, u16) as png::Decode>::read::<(u8,), fn(u8) -> (u8, u8)>",
        "png::read::<()>::{closure#0}",
        "png::Reader<R>::read::h0123456789abcdef",
        "<png[c1f1a4ba060b9bfa]::Reader<R> as std::io::Read>::read::<fn() -> u8>::{closure#0}",
        "_$LT$png..Reader$u20$as$u20$std..io..Read$GT$::read::_$u7b$$u7b$closure$u7d$$u7d$"
        "::h0123456789abcdef",
    ],
)
def test_each_spelling_of_a_rust_function_has_one_name(symbol):
    assert rust.function_name(symbol) == "read"


def test_the_numbers_of_lambdas_and_anonymous_classes_are_not_part_of_a_name():
    assert jvm.function_name("org.demo.Zip$Entry$1.lambda$read$0") == "Zip.Entry.read"


@pytest.mark.parametrize(
    ("fixture", "runtime", "message"),
    [("rust-helper", "rust", "bad input: width\n"), ("jvm-helper", "jvm", "Exception: width\n")],
)
def test_a_message_that_quotes_the_engines_lines_changes_nothing(fixture, runtime, message):
    log = (FIXTURES / f"{fixture}.txt").read_text().partition("\n\n")[2]
    assert message in log
    quoting = log.replace(message, f"{message}#12\tNEW\nRunning: x\nCaused by: a.B\n")
    assert parse(quoting, runtime) == parse(log, runtime)


@pytest.mark.parametrize(
    ("fixture", "runtime"), [("rust-old-unwrap", "rust"), ("jvm-cause", "jvm")]
)
def test_a_failure_that_the_run_outlived_did_not_end_it(fixture, runtime):
    log = (FIXTURES / f"{fixture}.txt").read_text().partition("\n\n")[2]
    assert parse(f"{log}#4096\tpulse  cov: 9\n", runtime) is None
