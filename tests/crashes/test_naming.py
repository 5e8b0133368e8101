"""Which lines name a bug, on small sources and made-up stacks."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crashes.project import Project
from fuzzgate.model.failure import Frame, Kind, Signature, Site
from fuzzgate.triage.matcher import _same_but_for_names


def sites(diagnosis):
    return [(site.function, site.text) for site in diagnosis.signature.sites]


C_HELPERS = [
    "void verify(int ok) { if (!ok) MY_TRAP(); }",
    'void fail(void) { puts("failed"); abort(); }',
    "void corrupt(void) { __builtin_trap(); }",
    "_Noreturn void stop(int code) { exit(code + 1); }",
    "void syntax_error(struct parser *p, int token) { report(p, token); abort(); }",
    'void log_and_stop(const char *text) { fprintf(stderr, "%s", text); abort(); }',
    "void panic(void) { *(volatile int *)0 = 0; }",
    "void holds(bool b) { if (!b) abort(); }",
    "void holds(bool b) { if (b) return; abort(); }",
    "void holds(bool b) { if (unlikely(!b)) abort(); }",
    "void holds(bool b) { if (b) { return; } else { abort(); } }",
    'void holds(bool b) { assert(b && "broken"); }',
    "void fail_if(bool bad) { if (bad) abort(); }",
    "void check(int ok) { if (ok == 0) { abort(); } }",
    "void holds(int ok) { MY_CHECK(ok); }",
    'FILE *load(char *path) { FILE *f = fopen(path, "r"); if (!f) abort(); return f; }',
    "void check_range(int i, int n) { if (i < 0 || i >= n) abort(); }",
    "void *must(void *p) { if (p == NULL) abort(); return p; }",
    "void expect(struct lexer *l, int token) { if (next(l) != token) abort(); }",
]
C_BUGS = [
    "int handle(struct packet *msg) { assert(msg); return msg->kind; }",
    "void check_size(int size) { if (size > 9) abort(); }",
    "void parse(int deep) { if (deep) abort(); }",
    "int length(char *s) { assert(s); return strlen(s); }",
    "void handle_error_frame(struct frame *f) { if (f->code == 3) abort(); }",
    "int find(int key) { for (int i = 0; i < n; i++) if (keys[i] == key) return i; abort(); }",
    'void read_v3(const char *data) { puts("to do"); abort(); }',
    "void parse(char *data, int size) { if (size > 3 && data[0] == 'x') abort(); }",
    "void parse(int a, int b) { int sum = a + b; assert(sum < 10); }",
    "void parse(int size) { MY_CHECK(size < 10); }",
]
PYTHON_HELPERS = [
    "def stop(text): raise ValueError(text)",
    "def _unexpected(self, token: str): raise ValueError(f'unexpected {token}')",
    "def eat(self, kind):\n  t = self.next()\n  if t.kind != kind: raise ValueError('no')",
    "def holds(ok): assert ok",
    "def holds(ok, msg):\n  if not ok: raise ValueError(msg)",
    "def assert_equal(a, b): assert a == b, f'{a}, {b}'",
    "def _error(self, msg):\n  if self.strict: raise ValueError(msg)",
]
PYTHON_BUGS = [
    "def read_v3(self): raise NotImplementedError",
    "def read_tempo(v): raise ValueError(f'tempo {v}')",
    "def validate(size):\n  if size > 9: raise ValueError(size)",
    "def check_mode(strict):\n  if strict: raise ValueError('a')\n  raise ValueError('b')",
]


def callers_are_told_apart(source, **failure):
    python = source.startswith("def ")
    name = source.partition("(")[0].split()[-1].lstrip("*")
    template = (
        "def {0}(x):\n  y = {1}(x.{0}) # @{0}"
        if python
        else "void {0}(T x) {{ {1}(x.{0}); }} // @{0}"
    )
    lines = [f"{source} {'#' if python else '//'} @it", *(template.format(c, name) for c in "ab")]
    project = Project("p.py" if python else "p.c", "\n".join(lines))
    a, b = (project.diagnose(f"{name}@it", f"{c}@{c}", **failure).signature for c in "ab")
    assert _same_but_for_names(a, b) == (a == b)
    return a != b


@pytest.mark.parametrize("source", C_HELPERS + PYTHON_HELPERS)
def test_each_caller_of_a_helper_is_a_bug(source):
    assert callers_are_told_apart(source)


@pytest.mark.parametrize("source", C_BUGS + PYTHON_BUGS)
def test_a_functions_own_bug_is_one_whoever_calls(source):
    assert not callers_are_told_apart(source)


def test_a_call_that_has_a_frame_is_no_macro():
    project = Project("p.c", "void copy(T to, T from) { strcpy(to, from); } // @x")
    found = project.diagnose(Frame("__strcpy_chk"), "copy@x", Frame("caller"))
    assert sites(found) == [("copy", "strcpy(to,from)")]


@pytest.mark.parametrize(
    ("source", "kind", "apart"),
    [
        ("void *get(size_t n) { return calloc(n, 1); }", Kind.OOM, True),
        ("void buf_grow(B *b, size_t n) { b->p = realloc(b->p, b->n + n); }", Kind.OOM, True),
        ("void *table(int v) { return malloc((3ul << 30) + v); }", Kind.OOM, False),
        ("void load(F *f) { f->rows = malloc(f->count); }", Kind.OOM, False),
        ("N *node(void) { N *n = malloc(sizeof *n); n->next = 0; return n; }", Kind.LEAK, True),
        ("N *node(int v) { N *n = malloc(8); if (v) n->v = v; return n; }", Kind.LEAK, True),
        ("N *last(int v) { N *n; while (v--) n = malloc(8); return n; }", Kind.LEAK, False),
        ("N *swap(int v) { N *n = malloc(8); if (v) n = old; return n; }", Kind.LEAK, False),
        ("void *get(int n) { if (!n) n++; int m = n; T p = malloc(m); return p; }", Kind.OOM, True),
        ("R *rows(int n) { if (n < 0) return 0; R *r = malloc(n); return r; }", Kind.OOM, False),
        ("N *read(int v) { N *n = malloc(8); if (v) return 0; return n; }", Kind.LEAK, False),
    ],
)
def test_an_allocation_is_the_callers_if_the_size_or_the_block_is(source, kind, apart):
    assert callers_are_told_apart(source, kind=kind) == apart


def test_comments_and_white_space_do_not_count():
    tight = Project("a.c", "int f(int*p){\nreturn p[1]+2; // @x\n}")
    loose = Project("b.c", "\n\nint f(int *p)\n{\n\treturn p[ 1 ] /* one */ + 2 ; // two @x\n}")
    assert tight.diagnose("f@x").signature == loose.diagnose("f@x").signature


def test_equal_lines_get_as_much_context_as_tells_them_apart():
    project = Project(
        "p.c",
        """
        void f(int a, int b) {
        #if FAST
          if (a) {
        #else
          if (a > 0) {
        #endif
            if (b)
              abort(); // @1
          } else {
            if (b)
              abort(); // @2
          }
          p[a] = 0; // @3
          p[a] = 0; // @4
        }
        """,
    )
    assert [sites(project.diagnose(f"f@{n}"))[0][1] for n in "1234"] == [
        "abort() <- if(_) <- if(_>0)",
        "abort() <- if(_) <- else",
        "p[a]=0",
        "p[a]=0 #2",
    ]


def test_braces_that_are_not_blocks_leave_a_function_whole():
    project = Project(
        "p.cc",
        """
        namespace doc {
        Table::Table(int a, int b) : rows_{a}, columns_{b} {
          for (int limit : {1, 2})
            if (Size{a} == Size{limit})
              abort(); // @1
          each(rows_, [&](int row) -> bool {
            if (row > b) abort(); // @2
          });
          if (b)
            abort(); // @3
        }
        }
        """,
    )
    assert [sites(project.diagnose(f"Table@{n}"))[0][1] for n in "123"] == [
        "abort() <- if(Size{_}==Size{_})",
        "if(row>b);abort()",
        "abort() <- if(_)",
    ]


def test_a_second_abort_leaves_the_first_its_id():
    old = "void f(int v) {\n if (v == 1)\n  abort(); // @x\n}"
    new = old.replace("{\n", "{\n if (v == 2)\n  abort();\n")
    assert sites(Project("p.c", old).diagnose("f@x")) == sites(Project("p.c", new).diagnose("f@x"))


def test_a_variable_in_a_guard_may_be_renamed_and_the_first_releases_id_is_kept():
    source = "void f(int length) {\n if (length > LIMIT)\n  abort(); // @x\n}"
    old, new = (
        Project("p.c", source.replace("length", n)).diagnose("f@x") for n in ("length", "n")
    )
    assert sites(old) == sites(new) == [("f", "abort() <- if(_>LIMIT)")]
    released = Site(function="f", text="abort() <- if(length>LIMIT)")
    assert old.earlier_ids == [Signature(kind=Kind.CRASH, type="abort", sites=[released]).id]


def test_a_look_alike_guard_added_above_does_not_take_the_old_ones_id():
    old = "void f(int a, int b) {\n if (b > 9)\n  abort(); // @x\n}"
    new = old.replace("{\n", "{\n if (a > 9)\n  abort(); // @new\n")
    assert sites(Project("p.c", old).diagnose("f@x")) != sites(
        Project("p.c", new).diagnose("f@new")
    )


@pytest.mark.parametrize(
    ("file", "symbol", "template"),
    [
        ("p.cc", "operator()", "void NAME() {\n each([&](int i) {\n p[i] = 0; // @NAME\n });\n}"),
        ("p.cc", "$_0::operator()(int)", "auto NAME = [](int i) {\n p[i] = 0; // @NAME\n};"),
        ("p.cc", "f(T)", "void f(NAME i) {\n p[i] = 0; // @NAME\n}"),
        ("p.py", "<lambda>", "NAME = (\n lambda i: p[i] # @NAME\n)"),
        ("p.go", "m/p.init.func1", "var NAME = func(i int) {\n p[i] = 0 // @NAME\n}"),
        ("p.rs", "f", "mod NAME {\n fn f() {\n p[i] = 0; // @NAME\n }\n}"),
        ("p.rs", "g", "fn NAME() {\n fn g() {\n p[i] = 0; // @NAME\n }\n}"),
        ("P.java", "d.P$1.run", "void NAME() { new R() { void run() {\n p[i] = 0; // @NAME\n}}; }"),
    ],
)
def test_equal_lines_in_two_functions_of_one_symbol_are_two_bugs(file, symbol, template):
    project = Project(file, "\n".join(template.replace("NAME", name) for name in "ab"))
    a, b = (project.diagnose(f"{symbol}@{name}", type="SEGV") for name in "ab")
    assert a.signature.id != b.signature.id


@pytest.mark.parametrize(
    "symbol", ["operator()", "$_1::operator()(int) const", "ns::A::f()::$_0::operator()(int) const"]
)
def test_a_lambda_is_named_after_the_function_around_it(symbol):
    source = "namespace ns { void A::f() {\n each([&](int i) { p[i] = 0; }); // @x\n} }"
    project = Project("p.cc", source)
    assert project.diagnose(f"{symbol}@x").title == "abort in ns::A::f::lambda"


def test_two_harnesses_with_one_line_are_two_bugs():
    source = "int LLVMFuzzerTestOneInput(char *d, size_t n) {\n  abort(); // @x\n}"
    a, b = (Project(f, source).diagnose("LLVMFuzzerTestOneInput@x") for f in ("a.c", "b.c"))
    assert a.signature.id != b.signature.id


def test_a_dependency_is_named_and_the_location_is_the_users():
    project = Project("p.c", "void f(void) { inflate(z); } // @x")
    diagnosis = project.diagnose(Frame("inflate", module="/usr/lib/libz.so.1"), "f@x")
    assert (diagnosis.dependency, str(diagnosis.location)) == ("libz", "p.c:1")
    assert sites(diagnosis) == [("inflate", ""), ("f", "inflate(z)")]


RENAMED = """
    void die(const char *m) { abort(); } // @die
    void walk(int v) {
      if (v > 9) die("deep"); // @call
      walk(v + table[v]); // @self
    }
"""


@pytest.mark.parametrize(
    ("places", "type"),
    [
        (["die@die", "walk@call"], "abort"),
        (["walk@self"], "SEGV"),
        (["walk@self"] * 50, "stack-overflow"),
    ],
)
@pytest.mark.parametrize("name", ["die", "walk"])
def test_a_rename_is_the_same_failure(places, type, name):
    def renamed(text):
        return text.replace(f"{name}(", "other(").replace(f"{name}@", "other@")

    old = Project("p.c", RENAMED).diagnose(*places, type=type).signature
    new = Project("p.c", renamed(RENAMED)).diagnose(*map(renamed, places), type=type).signature
    assert _same_but_for_names(old, new)
    assert not _same_but_for_names(old, new.model_copy(update={"type": "FPE"}))


LOOPS = Project(
    "p.c",
    """
    void mix(void) {
      for (int i = 0; i < 50; i++) sum += i; // @mix
    }
    void scan(char *p) {
      while (*p != ';') {
        if (*p) // @test
          mix(); // @call
        for (char *q = p; *q; q++)
          sum++; // @inner
      }
      do {
        mix(); // @second
      } while (*p); // @tail
    }
    void descend(int depth) {
      if (depth) descend(depth - 1); // @deeper
      else scan(text); // @scan
    }
    void retry(void) {
    again:
      sum++; // @label
      goto again; // @goto
    }
    void visit(struct node *n) {
      list_for_each(n, first) {
        sum++; // @first
      } // @brace
      list_for_each(n, last) {
        mix(); // @last
      }
    }
    """,
)
FIRST_LOOP = [("scan", "while(*p!=';')")]


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        ([["scan@test"], ["mix@mix", "scan@call"]], FIRST_LOOP),
        ([["mix@mix", "scan@call"]], FIRST_LOOP),
        ([["scan@inner"], ["scan@call"]], FIRST_LOOP),
        ([[Frame("scan", "/project/p.c", 0)], ["scan@call"]], FIRST_LOOP),
        ([["scan@inner"], ["scan@inner"]], [("scan", "for(char*q=p;*q;q++)")]),
        ([["mix@mix", "scan@second"], ["scan@tail"]], [("scan", "do")]),
        ([["visit@first"], ["visit@brace"]], [("visit", "list_for_each(n,first)")]),
        ([["mix@mix", "visit@last"]], [("visit", "list_for_each(n,last)")]),
        ([["retry@label"], ["retry@goto"]], [("retry", "")]),
        (
            [
                ["scan@test", "descend@scan", *["descend@deeper"] * 3],
                ["mix@mix", "scan@call", "descend@scan", *["descend@deeper"] * 200],
            ],
            FIRST_LOOP,
        ),
    ],
)
def test_a_hang_is_named_after_its_loop(samples, expected):
    assert sites(LOOPS.hang(*samples)) == expected


def test_a_sample_cut_short_at_its_outer_end_changes_nothing():
    cut = tuple(map(LOOPS.frame, ["mix@mix", "scan@call"]))
    hang = LOOPS.diagnose("scan@test", "descend@scan", kind=Kind.HANG, samples=(cut,))
    assert (sites(hang), hang.title, hang.location.line) == (FIRST_LOOP, "hang in scan", 6)


def test_two_slow_library_calls_in_one_function_are_two_hangs():
    project = Project("p.py", "def f(s):\n  re.match(A, s) # @a\n  re.match(B, s) # @b")
    library = Frame("match", "/usr/lib/python3.11/re/__init__.py", 166)
    assert sites(project.hang([library, "f@a"])) == [("f", "re.match(A,s)")]
    assert sites(project.hang([library, "f@b"])) == [("f", "re.match(B,s)")]


CYCLE = Project(
    "p.py",
    """
    def leaf(n): return leaf(n - 1) # @leaf
    def a(): b() # @a
    def b(): c() # @b
    def c(): a() # @c
    def enter(n): enter(n - 1) # @enter
    """,
)


@given(st.integers(0, 2), st.integers(0, 30), st.integers(0, 700))
@settings(derandomize=True, deadline=None, database=None, max_examples=40)
def test_a_stack_overflow_is_named_after_its_cycle(rotation, leaves, entries):
    stack = ["leaf@leaf"] * leaves + (["c@c", "b@b", "a@a"] * 90)[rotation:]
    diagnosis = CYCLE.diagnose(*stack, *["enter@enter"] * entries, type="RecursionError")
    assert sites(diagnosis) == [("a", "b()"), ("b", "c()"), ("c", "a()")]
    assert len(diagnosis.stack) <= 6


@pytest.mark.parametrize("lookup", ["getattr(self, 'on_' + n.kind)", "HANDLERS[n.kind]"])
def test_a_recursion_through_a_dispatcher_is_one_bug_whatever_it_dispatches_to(lookup):
    project = Project(
        "p.py",
        f"""
        def visit(n): return {lookup}(n) # @visit
        def on_list(n): return visit(n.item) # @list
        def on_map(n): return visit(n.value) # @map
        """,
    )
    lists, maps = ["visit@visit", "on_list@list"], ["visit@visit", "on_map@map"]
    for cycle in (lists, maps, lists + maps):
        diagnosis = project.diagnose(*cycle * 40, type="RecursionError")
        assert [function for function, _ in sites(diagnosis)] == ["visit"]


WORDS = ["#if", "#else", "if", "else", "do", "while", "case", "def", "return", "raise", "abort"]
PIECES = [*"{}();:,#=\\\n\"'fx", "\n\t", "/*", *WORDS]


@given(
    st.lists(st.sampled_from(PIECES), max_size=60),
    st.sampled_from(["p.c", "p.cc", "p.go", "p.java", "p.py", "p.rs"]),
    st.sampled_from(Kind),
    st.sampled_from(["abort", "stack-overflow"]),
)
@settings(derandomize=True, deadline=None, database=None, max_examples=400)
def test_any_source_can_be_read(pieces, file, kind, type):
    project = Project(file, " ".join(pieces))
    for line in range(len(project.lines) + 2):
        frames = [Frame("f", f"/project/{file}", line)] * 15
        assert project.diagnose(*frames, kind=kind, type=type).signature.sites
