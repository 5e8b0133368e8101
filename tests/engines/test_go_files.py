"""Go's corpus encoding and source files. Nothing here needs Go."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fuzzgate.engines.go import GoTarget, encoding
from fuzzgate.engines.go.discovery import DISCOVERER
from fuzzgate.engines.go.encoding import BYTES, STRING, Argument
from fuzzgate.engines.go.source import own_code
from fuzzgate.system.sources import SourceTree

TEXTS = st.builds(
    Argument, st.sampled_from([BYTES, STRING]), st.binary() | st.text().map(str.encode)
)
NUMBERS = st.sampled_from(
    [Argument("int", "int(-1)"), Argument("uint8", "byte(')')"), Argument("bool", "bool(true)")]
)


@given(st.lists(TEXTS | NUMBERS, min_size=1), st.data())
def test_any_arguments_survive_writing_and_cutting(arguments, data):
    assert encoding.parse(encoding.render(arguments)) == arguments
    cut = [text[data.draw(st.integers(0, len(text))) :] for text in encoding.texts(arguments)]
    again = encoding.parse(encoding.render(encoding.with_texts(arguments, cut)))
    assert [a.type for a in again] == [a.type for a in arguments]
    assert encoding.texts(again) == cut


@given(st.text(alphabet='\\"`xuU0178dDf )\n'))
def test_any_literal_is_read_or_refused(literal):
    try:
        arguments = encoding.parse(b'go test fuzz v1\nstring("%b")' % literal.encode())
    except ValueError:
        return
    assert encoding.parse(encoding.render(arguments)) == arguments


def test_a_file_as_people_save_it_reads_like_a_clean_one():
    saved = b'\xef\xbb\xbfgo test fuzz v1\r\n\r\n string(`a\\b`) \r\n[]byte("\\101\\u00e9") // x'
    assert encoding.texts(encoding.parse(saved)) == [b"a\\b", "Aé".encode()]


@pytest.mark.parametrize(
    "line", [b"", b"text", b"complex64(1)", b'string("\\q")', b'string("\\ud800")', b"string(1)"]
)
def test_what_go_would_refuse_is_refused(line):
    with pytest.raises(ValueError):
        encoding.parse(b"go test fuzz v1\n" + line)


def harness(name, constraint=""):
    return f'{constraint}\n\npackage p\n\nimport "testing"\n\nfunc {name}(f *testing.F) {{\n}}\n'


def test_discovery_finds_what_go_would_run_and_nothing_else(project):
    decoys = """
        /*
        func FuzzComment(f *testing.F) {}
        */
        const text = `
        func FuzzText(f *testing.F) {}
        `
        func Fuzzy(f *testing.F) {}
        func FuzzOld(data []byte) int { return 0 }
        func (s suite) FuzzMethod(f *testing.F, n int) {}
        func (s suite) FuzzSuite(f *testing.F) {}
        func Fuzz_renamed(
        \tfz *tst.F,
        ) {}
    """
    files = {
        "go.mod": "module example.org/m\n",
        "a_test.go": "\ufeff" + harness("FuzzParse").replace("\n", "\r\n") + decoys,
        "a.go": harness("FuzzNotATest"),
        "tools/go.mod": "module example.org/tools\n",
        "tools/x/x_test.go": harness("FuzzParse"),
        "tag/a_test.go": harness("FuzzTag", "//go:build go1.18 && (gofuzz || js) && !windows"),
        "tag/b_test.go": harness("FuzzNever", "//go:build ignore"),
        "tag/c_test.go": harness("FuzzOldGo", "//go:build !go1.18"),
        "tag/d_windows_test.go": harness("FuzzWindows"),
        "tag/e_linux_test.go": harness("FuzzLinux", "//go:build !purego"),
        "testdata/a_test.go": harness("FuzzData"),
        "_old/a_test.go": harness("FuzzOldFolder"),
    }
    for path, content in files.items():
        project.write(path, content.encode())
    found = DISCOVERER.discover(SourceTree(project.root))
    assert {harness.name: harness.keys for harness in found} == {
        "FuzzParse": {"engine": "go"},
        "Fuzz_renamed": {"engine": "go"},
        "FuzzTag": {"engine": "go", "package": "./tag", "args": ["-tags=gofuzz"]},
        "FuzzLinux": {"engine": "go", "package": "./tag"},
        "tools_x_FuzzParse": {"engine": "go", "package": "./tools/x", "func": "FuzzParse"},
    }
    for one in found:
        covered = [
            other for other in found if DISCOVERER.covers(one.name, GoTarget(**one.keys), other)
        ]
        assert covered == [one]


@pytest.mark.parametrize(
    "keys",
    [
        {"package": "m/p"},
        {"dir": "m", "package": "./p"},
        {"dir": "m", "package": "example.org/m/p"},
    ],
)
def test_a_package_is_a_folder_or_an_import_path(project, keys):
    project.write("m/go.mod", "module example.org/m\n")
    project.write("m/p/p_test.go", harness("FuzzA"))
    target = GoTarget(engine="go", **keys)
    corpus = target.native_corpus("FuzzA", project.root)
    assert corpus == project.root / "m/p/testdata/fuzz/FuzzA"
    assert DISCOVERER.covers("FuzzA", target, *DISCOVERER.discover(SourceTree(project.root)))


@pytest.mark.parametrize("flag", ["-fuzztime=1s", "-test.run=X", "-race", "./..."])
def test_a_flag_that_would_undo_the_gate_is_refused(flag):
    with pytest.raises(ValueError, match=r"fuzzgate sets|not a flag"):
        GoTarget(engine="go", args=[flag])


SOURCE = """
package p

const (
\tlimit = 9
)

func short(s string) bool { return len(s) < limit }

func FuzzA(f *testing.F) {
\tf.Add("one")
\tf.Fuzz(func(t *testing.T, s string) {
\t\tif short(s) {
\t\t\tParse(s) // The point.
\t\t}
\t})
}
"""


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("func FuzzA", 'func TestB(t *testing.T) {\n\tParse("b")\n}\n\nfunc FuzzA', True),
        ('f.Add("one")', 'f.Add("one")\n\tf.Add("two")', True),
        ("The point.", "Reworded.", True),
        ("Parse(s)", "Parse(s[1:])", False),
        ("len(s) <", "len(s) >", False),
        ("limit = 9", "limit = 1", False),
    ],
)
def test_only_what_the_fuzz_function_uses_is_its_harness(old, new, is_same):
    assert (own_code(SOURCE.replace(old, new), "FuzzA") == own_code(SOURCE, "FuzzA")) is is_same
