"""With no harness, `init` writes one that calls the project's code, and runs as written."""

import pytest

from fuzzgate.adopt.discovery import OwnTree
from fuzzgate.engines import starters
from support.kits import cargo_fuzz, jazzer

SOURCE = ("--source", f"git+https://example.invalid/fuzzgate@{'a' * 40}")
CRATE = '[package]\nname = "my-demo"\nversion = "0.1.0"\nedition = "2021"\n'
GO_MOD = "module example.org/t\n\ngo 1.18\n"

C = {
    "include/doc.h": """
        typedef struct doc doc;
        doc *doc_parse(const char *text, char *error, int error_size);
        void doc_free(doc *d);
    """,
    "src/doc.c": """
        #include <stdlib.h>
        #include <string.h>
        #include "../include/doc.h"
        struct doc { size_t length; };
        doc *doc_parse(const char *text, char *error, int error_size) {
          if (*text == '!') { memset(error, 0, error_size); return NULL; }
          doc *d = malloc(sizeof *d);
          d->length = strlen(text);
          return d;
        }
        void doc_free(doc *d) { free(d); }
    """,
}
ONE_HEADER = {
    "doc.h": """
        #include <stddef.h>
        typedef struct { int step; } reader;
        typedef struct { int at; } token;
        #ifdef DOC_IMPLEMENTATION
        void reader_init(reader *r) { r->step = 1; }
        int scan(reader *r, const char *text, size_t length, token *tokens, unsigned num_tokens) {
          for (size_t i = 0; i < length && i < num_tokens; i++) tokens[i].at = text[i] / r->step;
          return 0;
        }
        #endif
    """
}
CXX = {
    "src/doc.hpp": """
        #include <string>
        namespace doc {
        enum Mode { STRICT };
        struct Doc {
          static int parse(const std::string &text, std::string &error, Mode mode = STRICT);
        };
        }
    """,
    "src/doc.cpp": """
        #include <stdexcept>
        #include "doc.hpp"
        namespace doc {
        int Doc::parse(const std::string &text, std::string &error, Mode mode) {
          if (text.size() > 2) throw std::runtime_error("too long");
          return 0;
        }
        }
    """,
}
PYTHON = {
    "src/doc/__init__.py": "",
    "src/doc/errors.py": "class DocError(Exception):\n    pass\n",
    "src/doc/reader.py": """
        from doc.errors import DocError

        def parse(text: str, strict=False):
            if len(text) > 2:
                raise DocError(text + "is too long")
    """,
}
GO = {"go.mod": GO_MOD, "doc/doc.go": 'package doc\nfunc Parse(s string) bool { return s > "a" }'}
RUST = {
    "Cargo.toml": CRATE,
    "src/lib.rs": "mod reader;\npub use reader::{parse, Doc};\n",
    "src/reader.rs": "pub struct Doc;\npub fn parse(s: &str) -> Option<usize> { s.find('a') }",
}
JAVA = {
    "src/main/java/com/example/Doc.java": """
        package com.example;
        public class Doc {
          public static int parse(String text) throws java.io.IOException {
            if (text.length() > 3) throw new java.io.IOException("too long");
            return Integer.parseInt(text);
          }
        }
    """
}


def write(project, files):
    for path, text in files.items():
        project.write(path, text)


def case(*values, needs=()):
    return pytest.param(*values, marks=[pytest.mark.needs(*needs)] * bool(needs), id=values[-1])


@pytest.mark.parametrize(
    ("files", "callee", "starter"),
    [
        case(C, "doc_parse", "fuzz/starter.c", needs=["clang"]),
        case(ONE_HEADER, "scan", "fuzz/starter.c", needs=["clang"]),
        case(CXX, "doc::Doc::parse", "fuzz/starter.cc", needs=["clang"]),
        case(PYTHON, "doc.reader.parse", "fuzz/starter.py"),
        case(GO, "doc.Parse", "doc/starter_fuzz_test.go", needs=["go"]),
        case(RUST, "my_demo::parse", "fuzz/fuzz_targets/starter.rs", needs=cargo_fuzz.NEEDS),
        case(JAVA, "com.example.Doc.parse", "fuzz/StarterFuzzer.java", needs=jazzer.KIT.needs),
    ],
)
def test_the_starter_calls_a_real_function_and_passes(project, init, files, callee, starter):
    write(project, files)
    assert f"{starter} is a starter that calls {callee}." in init(*SOURCE)
    assert project.smoke(expect=0, seconds=2, env=cargo_fuzz.ENV).leg["executions"] > 0


@pytest.mark.parametrize(
    ("files", "starter"),
    [
        case({"a.c": ""}, "fuzz/starter.c", needs=["clang"]),
        case({"a.cpp": ""}, "fuzz/starter.cc", needs=["clang"]),
        case({"a.py": ""}, "fuzz/starter.py"),
        case({"a.go": "package a", "go.mod": GO_MOD}, "fuzz/starter_fuzz_test.go", needs=["go"]),
        case(
            {"src/main.rs": "fn main() {}", "Cargo.toml": CRATE},
            "fuzz/fuzz_targets/starter.rs",
            needs=cargo_fuzz.NEEDS,
        ),
        case({"A.java": "class A {}"}, "fuzz/StarterFuzzer.java", needs=jazzer.KIT.needs),
    ],
)
def test_a_starter_that_calls_nothing_real_runs_and_exits_3(project, init, files, starter):
    write(project, files)
    assert f"{starter} is a starter that fuzzes none of your code" in init(*SOURCE)
    leg = project.smoke(expect=3, seconds=2, env=cargo_fuzz.ENV).leg
    assert f"{starter} is still the starter" in leg["error"]
    assert leg["executions"] > 0


def test_a_starter_that_the_user_has_filled_in_passes(project, init):
    project.write("a.py", "")
    init(*SOURCE)
    project.write("a.py", "def loads(data):\n    return data and 1\n")
    project.edit("fuzz/starter.py", "import json", "import a")
    project.edit("fuzz/starter.py", "json.loads", "a.loads")
    project.smoke(expect=0)


BYTES = "(const unsigned char *p, size_t n)"


@pytest.mark.parametrize(
    ("engine", "files", "callee"),
    [
        ("atheris", {"a.py": "def parse(path: str): pass\ndef count(text): pass"}, "a.count"),
        ("atheris", {"a.py": "def f(s): os.system(s)\ndef parse(text): f(text)"}, ""),
        ("atheris", {"a.py": "def parse(text, mode): pass\ndef _parse(text): pass"}, ""),
        ("atheris", {"tests/a.py": "def parse(text): pass"}, ""),
        ("atheris", {"a.py": "def up(s: str): pass\ndef decode(x: bytes): pass"}, "a.decode"),
        ("libfuzzer", {"a.h": f"static inline int sum{BYTES} {{ return *p; }}"}, "sum"),
        ("libfuzzer", {"a.c": f"static int f{BYTES} {{}}\nint g{BYTES} {{}}", "a.h": ""}, ""),
        ("libfuzzer", {"a.c": "int f(char *s) { unlink(s); }", "a.h": "int f(char *s);"}, ""),
        ("libfuzzer", {"a.c": "T *f(char *s) { return 0; }", "a.h": "T *f(char *s);"}, ""),
        ("libfuzzer", {"a.cc": "int A::operator[](const char *s) {}", "a.h": "operator[]"}, ""),
        ("libfuzzer", {"a.cc": "int A::f(std::string s) {}", "a.h": "int f(std::string s);"}, ""),
        ("libfuzzer", {"a.h": "typedef struct {int n;} T;\nint f(T *t, char *s) {}"}, ""),
        (
            "cargo-fuzz",
            {
                "Cargo.toml": CRATE + '[features]\ndefault = ["std"]\nstd = ["x"]',
                "src/lib.rs": '#[cfg(feature = "x")]\npub fn f<T: AsRef<[u8]>>(data: T) {}',
            },
            "my_demo::f",
        ),
        ("go", {"go.mod": GO_MOD, "a.go": "package a\nfunc MustParse(s string) {}"}, ""),
        ("go", {"go.mod": GO_MOD, "a.go": "package a\nfunc (t T) Parse(s string) {}"}, ""),
        ("go", {"go.mod": GO_MOD, "a.go": "package a\nfunc F(r io.Reader, o ...O) {}"}, "a.F"),
        (
            "cargo-fuzz",
            {"Cargo.toml": CRATE, "src/lib.rs": "mod m;", "src/m.rs": "pub fn f(s: &str) {}"},
            "",
        ),
        (
            "cargo-fuzz",
            {"Cargo.toml": CRATE, "src/lib.rs": '#[cfg(feature = "x")]\npub fn f(s: &str) {}'},
            "",
        ),
        (
            "cargo-fuzz",
            {
                "Cargo.toml": CRATE,
                "src/lib.rs": "pub mod m;",
                "src/m.rs": "pub struct V;\nimpl FromStr for V { fn from_str(s: &str) {} }",
            },
            "str::parse::<my_demo::m::V>",
        ),
        ("jazzer", {"A.java": "public class A { public int f(byte[] b) {} }"}, "A.f"),
        ("jazzer", {"A.java": "public class A { static int f(byte[] b) {} }"}, ""),
    ],
)
def test_only_what_is_public_and_safe_to_call_is_chosen(project, engine, files, callee):
    write(project, files)
    assert starters()[engine].draft(OwnTree(project.root)).callee == callee


def test_a_java_starter_lies_in_the_module_of_its_method(project):
    write(project, {f"core/{path}": text for path, text in JAVA.items()})
    draft = starters()["jazzer"].draft(OwnTree(project.root))
    assert list(draft.files) == ["core/fuzz/StarterFuzzer.java"]
