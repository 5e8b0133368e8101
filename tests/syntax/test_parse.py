"""What is read from source text, in each language."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fuzzgate.syntax import Language, language_of, parse, spell


def functions(text, language):
    return [
        (".".join(found.path), [parameter.name for parameter in found.parameters])
        for found in parse(text, Language(language)).functions
    ]


@pytest.mark.parametrize(
    ("language", "text", "name", "parameters"),
    [
        ("c", "int f(a, b)\n  int a; /* why */\n  char *b;\n{ return a; }", "f", "ab"),
        ("c", "char *ZEXPORT f(a, b)\n  char *a;\n  int b;\n{ return a; }", "f", "ab"),
        ("c", "ZEXTERN int ZEXPORT f(int a) { return a; }", "f", "a"),
        ("c", "API Integer f (State *a, int b) { return a; }", "f", "ab"),
        ("c", "API(const char *) f(char *a, int (*b)(int c)) { return a; }", "f", "ab"),
        ("c", '__attribute__((noinline, section(".x"))) static int f(void) { g(); }', "f", ""),
        ("c", "int f(int a[]) { list_for_each(n, a) { g(n); } each(n) { g(n); } }", "f", "a"),
        ("cpp", "auto f(int &a) noexcept(true) -> int { return a; }", "f", "a"),
        ("cpp", "class API A : B { public: [[nodiscard]] int f() const { g(); } };", "A.f", ""),
        ("cpp", "BEGIN namespace a::b { int f(T a = {}) { g(); } }", "a.b.f", "a"),
        ("cpp", "template <class T> T &B<T>::operator[](int a) { g(); }", "B.operator[]", "a"),
        ("cpp", "A::A(int a) : x_{a}, y_(a) { g(); }", "A.A", "a"),
        ("go", "func (s *S[T]) f(a, b int, c ...T) interface{} { return a }", "S.f", "abc"),
        ("rust", "/* a /* b */ fn g() {} */ fn f(mut a: [u8; 2]) { g(); }", "f", "a"),
        ("rust", "impl<T> A for &m::B<T> { #[inline] fn f(&self, a: u8) { g() } }", "B.f", "a"),
        ("rust", "fuzz_target!(|data: &[u8]| { g(data); });", "fuzz_target", ""),
        ("java", "class A { @Test(a = {1}) void f(int[] a, T... b) throws E {} }", "A.f", "ab"),
        ("python", "class A:\n  @g(1)\n  async def f(a, b: int = 1, *c): g()", "A.f", "abc"),
    ],
)
def test_a_function_has_its_name_and_parameters(language, text, name, parameters):
    assert functions(text, language) == [(name, list(parameters))]


@pytest.mark.parametrize(
    ("language", "text", "types"),
    [
        ("cpp", "int f(const uint8_t *data, size_t) {}", ["const uint8_t*", "size_t"]),
        ("go", "func f(t *testing.T, data []byte) {}", ["*testing.T", "[]byte"]),
        ("rust", "fn f(data: &[u8]) {}", ["&[u8]"]),
    ],
)
def test_parameters_have_types(language, text, types):
    (function,) = parse(text, Language(language)).functions
    assert [parameter.type for parameter in function.parameters] == types


BRANCHES = """\ufeff#define OPEN {
#ifdef WIDE
int f(long a) {
#else
int f(int a) {
#endif
#if FAST
  if (a) {
#else
  if (a > 0) {
#endif
    box->put("}", 'x', g(0x10, 2)); // 3
  }
}
void h(void) {}
"""


def calls_in(outline):
    return [call for statement in outline.statements for call in statement.calls]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_branches_of_the_preprocessor_may_open_one_block(newline):
    outline = parse(BRANCHES.replace("\n", newline), language_of("src/a.c"))
    assert [(f.name, f.line, f.last_line) for f in outline.functions] == [
        ("f", 5, 14),
        ("h", 15, 15),
    ]
    assert [guard.text for guard in outline.lines[12][0].guards()] == ["if(a>0)"]
    tokens = [token for statement in outline.statements for token in statement.tokens]
    literals = [token.text for token in tokens if token.kind in ("string", "character", "number")]
    assert literals == ["0", '"}"', "'x'", "0x10", "2"]
    calls = calls_in(outline)
    assert [(call.name, call.line, [*map(spell, call.arguments)]) for call in calls] == [
        ("put", 12, ['"}"', "'x'", "g(0x10,2)"]),
        ("g", 12, ["0x10", "2"]),
    ]


def test_a_closure_is_a_function_inside_another():
    text = "void A::f() {\n  each(v, [&](int a) {\n    g(a);\n  });\n}"
    assert functions(text, "cpp") == [("A.f", []), ("A.f.lambda", ["a"])]


def test_code_may_nest_deeper_than_python_recurses():
    text = f"int f() {{ {'if (a) {' * 3000} return {'a + ' * 3000} 1; {'}' * 3000} }}"
    assert len(list(parse(text, Language.C).functions[0].walk())) == 3001


def test_threads_may_parse_at_once():
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda n: functions(f"int f{n}() {{ {'g();' * 99} }}", "c"), range(16))
    assert list(found) == [[(f"f{n}", [])] for n in range(16)]


def test_a_grammar_is_loaded_only_for_its_language():
    code = "import sys; from fuzzgate.syntax import *; parse('', Language.GO); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {m for m in modules if m.startswith("tree_sitter_") and "." not in m} == {
        "tree_sitter_go"
    }


WORDS = "#if #else #endif if else do while case def fn func class match => /* x f 1"


@given(
    st.lists(st.sampled_from([*WORDS.split(), *"{}()[];:,#=\\\n\"'\0\ud800"]), max_size=60),
    st.sampled_from(Language),
)
@settings(derandomize=True, deadline=None, database=None, max_examples=400)
def test_any_text_can_be_read(pieces, language):
    text = " ".join(pieces)
    outline = parse(text, language)
    assert all(
        0 < found.line <= text.count("\n") + 1
        for found in (*calls_in(outline), *outline.statements)
    )
