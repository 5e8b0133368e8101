import pytest

from fuzzgate.syntax import Language
from fuzzgate.syntax.literals import constants, literals


def values(code, language):
    return [literal.value for literal in literals(code.encode(), Language(language))]


@pytest.mark.parametrize(
    ("language", "code", "expected"),
    [
        ("c", r'f("a\n" "\x89\0\"", 0x10u, 017); // "no"', [b'a\n\x89\0"', 16, 15]),
        ("c", "char m[] = {0x89, 'P', /* a remark */ 1};", [b"\x89P\1"]),
        ("c", "f(1.5, 1e9, 300, 400, 500);", [300, 400, 500]),
        ("cpp", r'auto s = R"x(a\n)")x"; auto n = 1' "'000;", [rb'a\n)"', 1000]),
        (
            "go",
            'var s = f("a" + `\\n`, "\\u00e9\\xe9", \'\\t\')',
            [rb"a\n", b"\xc3\xa9\xe9", b"\t"],
        ),
        ("go", "var b = []byte{1, 'a', 0b11}", [b"\1a\3"]),
        (
            "rust",
            r'fn f() { assert!(g(r#"a"b"#, b"\xff", "\u{e9}")); }',
            [b'a"b', b"\xff", b"\xc3\xa9"],
        ),
        ("rust", "fn f() { g(vec![1u8, 2, 255], 1_000usize); }", [b"\1\2\xff", 1000]),
        (
            "java",
            'class A { byte[] b = {(byte) 0x89, 1, 2}; String s = "a" + "b"; }',
            [b"\x89\1\2", b"ab"],
        ),
        (
            "python",
            r"""f(b"\xe9", "\xe9", r"\n", '''a'b''')""",
            [b"\xe9", b"\xc3\xa9", rb"\n", b"a'b"],
        ),
        ("python", r'f("\xzz", "\U99999999", 09)', [rb"\xzz", rb"\U99999999"]),
    ],
)
def test_a_literal_is_read_as_its_language_means_it(language, code, expected):
    assert values(code, language) == expected


def test_a_file_with_a_bom_and_crlf_reads_like_a_clean_one():
    clean = b'x = 1\ny = """a\nb"""\n'
    saved = b"\xef\xbb\xbf" + clean.replace(b"\n", b"\r\n")
    assert literals(saved, Language.PYTHON) == [(1, 1), (b"a\nb", 2)]


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("c", '#define MAGIC "RIFF"\n#define OTHER 7\nenum { LIMIT = 64, MORE = 9 };'),
        ("cpp", 'constexpr char MAGIC[] = "RIFF"; static const int LIMIT = 64, MORE = 9;'),
        ("go", 'package p\nconst (\nMAGIC = "RIFF"\nLIMIT = 64\nMORE = 9\n)\n'),
        ("rust", 'const MAGIC: &[u8] = b"RIFF"; static LIMIT: usize = 64; const MORE: u8 = 9;'),
        ("java", 'class A { static final String MAGIC = "RIFF"; int LIMIT = 64, MORE = 9; }'),
        ("python", 'MAGIC = b"RIFF"\nLIMIT: int = 64\nMORE = 9\n'),
    ],
)
def test_named_constants_give_their_values(language, code):
    assert [*constants(code.encode(), Language(language), {b"MAGIC", b"LIMIT"})] == [b"RIFF", 64]


def test_broken_or_much_commented_code_is_read_to_its_end():
    assert values('"a"\n' + "[" * 100_000, "python") == [b"a"]
    assert values("x = [1,\r\n" + "# remark\r\n" * 100 + "f(2)]", "python") == [1, 2]


def test_a_number_has_at_most_64_bits():
    assert values(f"f(0o1{'7' * 21}, 0o{'7' * 22})", "python") == [2**64 - 1]
