"""Which legs a change runs, given their read sets. A wrong skip is a false green."""

import json
from datetime import UTC, datetime

import pytest

from fuzzgate.change import kinds
from fuzzgate.change.affected import select
from fuzzgate.change.imports import importable
from fuzzgate.change.recording import Fingerprints
from fuzzgate.store import read_sets
from fuzzgate.store.catalog import load_catalog
from fuzzgate.system import git
from fuzzgate.system.checkout import Checkout
from fuzzgate.system.worktree import contents_now
from support.project import Project

FILES = {
    "src/a.c": "int a;\n",
    "src/b.c": "int b;\n",
    "src/unused.c": "int unused;\n",
    "src/b.h": "extern int b;\n",
    "Makefile": ".PHONY: docs\ndocs:\n\ttrue\n",
    "pyproject.toml": 'readme = "README.md"\n',
    "Cargo.lock": "",
    "README.md": "Read me.\n",
    "docs/guide.md": "A guide.\n",
    "docs/picture.png": b"\x89PNG\0",
    "corpus/b/seed": "seed",
    "table.bin": b"\0\1",
    "b.dict": '"b"\n',
    "testdata/sample.md": "data",
    "testdata/sample.c": "data",
}


def adopt(project, files=(), folder="", **keys_of_a):
    for name, content in (FILES | dict(files)).items():
        project.write(name, content)
    targets = {name: {"engine": "libfuzzer", "build": f"cc src/{name}.c"} for name in "ab"}
    targets["a"] |= keys_of_a
    project.write(f"{folder}fuzz/targets.yml", json.dumps({"targets": targets}))
    return project.commit()


def record(project, leg, *more, folder="", suffixes=kinds.SOURCE_SUFFIXES):
    files = [f"src/{leg}.c", *more]
    read_set = read_sets.ReadSet(
        taken=datetime.now(UTC),
        files=files,
        suffixes=suffixes,
        fingerprint=Fingerprints(contents_now(project.root)).of(files, suffixes),
    )
    read_sets.save(project.root / folder / ".fuzzgate/reads", leg, read_set)
    project.write(".git/info/exclude", ".fuzzgate\n")


def recorded(project, *arguments, **options):
    base = adopt(project, *arguments, **options)
    for leg in "ab":
        record(project, leg, folder=options.get("folder", ""))
    return base


def reasons(project, base, folder=""):
    """Of the legs that run."""
    checkout = Checkout.around(project.root / folder)
    legs = load_catalog(checkout.root, check_paths=False).legs
    return {one.leg: one.reason for one in select(checkout, legs, base) if one.runs}


def touch(project, name):
    file = project.root / name
    project.write(name, (file.read_bytes() if file.exists() else b"") + b"\n")


@pytest.mark.parametrize("is_committed", [True, False])
@pytest.mark.parametrize(
    ("name", "legs"),
    [
        *(("src/a.c", "a"), ("src/b.c", "b"), ("src/unused.c", ""), ("src/new.c", "ab")),
        *(("README.md", ""), ("docs/picture.png", ""), ("docs/new page.md", "")),
        *((name, "ab") for name in ("src/b.h", "Makefile", "Cargo.lock", "fuzz/targets.yml")),
        *((name, "ab") for name in ("corpus/b/seed", "b.dict", "table.bin", "fuzz/findings/1.yml")),
        *((name, "ab") for name in ("testdata/sample.md", "testdata/sample.c", "docs/make.bat")),
    ],
)
def test_an_edit_runs_the_legs_that_it_may_reach(project, name, legs, is_committed):
    base = recorded(project)
    touch(project, name)
    if is_committed:
        project.commit()
    assert "".join(reasons(project, base)) == legs


@pytest.mark.parametrize(
    "command",
    [
        "mv src/unused.c src/other.c",
        "mv src/unused.c unused.md",
        "rm src/unused.c",
        # The manifest names it, so no package builds without it.
        "rm README.md",
    ],
)
def test_a_file_that_goes_runs_every_leg(project, command):
    base = recorded(project)
    project.git(*command.split())
    assert list(reasons(project, base)) == ["a", "b"]


def test_a_submodule_a_link_and_a_mode_run_every_leg(project, tmp_path):
    library = Project(project.root / "library.md")
    library.commit()
    (project.root / "src").mkdir()
    (project.root / "src/link.c").symlink_to("a.c")
    base = recorded(project)
    assert reasons(project, base) == {}

    library.commit()
    assert "library.md is a submodule" in reasons(project, base)["a"]

    base = project.commit()
    (project.root / "src/link.c").unlink()
    (project.root / "src/link.c").symlink_to("b.c")
    assert "src/link.c is a submodule or a link" in reasons(project, base)["a"]

    base = project.commit()
    (project.root / "src/unused.c").chmod(0o755)
    assert "new mode" in reasons(project, base)["a"]


@pytest.mark.parametrize("content", [None, b"{", b'{"version": 2, "taken": "2030-01-01T00:00Z"}'])
def test_a_leg_without_a_usable_read_set_runs(project, content):
    base = recorded(project)
    file = project.root / ".fuzzgate/reads/a.json"
    file.write_bytes(content) if content else file.unlink()
    touch(project, "src/b.c")
    assert "no run has listed" in reasons(project, base)["a"]


@pytest.mark.parametrize(
    ("since", "is_stale"),
    [("src/a.c", True), ("Makefile", True), ("src/new.c", True), ("src/unused.c", False)],
)
def test_a_read_set_is_stale_once_the_leg_may_read_other_files(project, since, is_stale):
    recorded(project)
    touch(project, since)
    base = project.commit()
    touch(project, "src/b.c")
    assert reasons(project, base).get("a", "").endswith("is stale") == is_stale


@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_is_told_to_overlook_runs_its_leg(project, mark):
    base = recorded(project)
    project.git("update-index", mark, "src/b.c")
    touch(project, "src/b.c")
    assert list(reasons(project, base)) == ["b"]


def test_a_read_set_speaks_only_for_its_own_languages(project):
    base = recorded(project)
    record(project, "a", suffixes=[".go"])
    touch(project, "src/unused.c")
    assert list(reasons(project, base)) == ["a"]


@pytest.mark.parametrize("is_recorded", [True, False])
@pytest.mark.parametrize(
    ("name", "code", "is_read"),
    [
        ("a.c", 'FILE *f() { return fopen("docs/guide.md", "r"); }', True),
        ("a.c", '#define RULES "../docs/guide.md"', True),
        ("a.c", 'void f() { snprintf(p, 9, "docs/%s", name); }', True),
        ("a.c", 'void f() { system("cat */*.md"); }', True),
        ("a.c", '/* See "docs/guide.md". */ int a; // Or README.md, or "docs"', False),
        ("a.rs", 'const A: &str = include_str!("../docs/guide.md");', True),
        ("a.rs", '/// See `docs/guide.md`.\nfn f() { log("no docs for this"); }', False),
        ("a.py", 'pages = (ROOT / "docs").iterdir()', True),
        ("a.py", 'page = open(f"{folder}/{name}.md")', True),
        ("a.py", '"""See docs/guide.md."""\nimport a  # "docs"', False),
        ("../a.go", "package a\n//go:embed all:d*\nvar pages embed.FS", True),
        ("../a.go", 'package a\nvar is = filepath.Ext(p) == ".md"', True),
    ],
)
def test_a_document_that_code_names_runs_the_leg(project, name, code, is_read, is_recorded):
    name = f"src/{name}".replace("src/../", "")
    base = adopt(project, {name: code})
    if is_recorded:
        record(project, "a", name)
    touch(project, "docs/guide.md")
    assert ("a" in reasons(project, base)) == is_read


@pytest.mark.parametrize(
    "keys",
    [
        {"corpus": "docs"},
        {"seeds": ["$SRC/**/g*"]},
        {"seeds": ["./*"]},
        {"dict": "docs/guide.md"},
        {"env": {"RULES": "$SRC/docs"}},
        {"build": "cp -r docs $OUT"},
    ],
    ids=str,
)
def test_a_document_that_the_catalog_names_runs_that_leg(project, keys):
    base = adopt(project, **keys)
    touch(project, "docs/guide.md")
    assert list(reasons(project, base)) == ["a"]


def test_a_build_script_that_names_a_document_counts_until_the_build_was_watched(project):
    base = adopt(project, {"Makefile": "dist:\n\ttar cf dist.tar README.md\n"})
    touch(project, "README.md")
    assert reasons(project, base)["a"] == "Makefile may name README.md"

    record(project, "a", "Makefile")
    record(project, "b", "Makefile", "README.md")
    assert reasons(project, base) == {"b": "it reads README.md"}


@pytest.mark.parametrize(
    ("script", "legs"),
    [(".github/fuzz.sh", "ab"), (".build.sh", "ab"), (".github/workflows/site.yml", "")],
)
def test_a_hidden_script_may_read_a_document_as_any_other(project, script, legs):
    base = adopt(project, {script: "xxd -i docs/guide.md > guide.h\n"})
    touch(project, "docs/guide.md")
    assert "".join(reasons(project, base)) == legs


@pytest.mark.parametrize("is_recorded", [True, False])
@pytest.mark.parametrize(
    ("name", "is_read"),
    [("docs/grammar.txt", True), ("README.md", False), ("docs/guide.md", False)],
)
def test_setup_py_may_generate_code_from_a_document(project, name, is_read, is_recorded):
    code = 'generate("docs/grammar.txt")\nsetup(about=read("README.md"), exclude=["docs"])\n'
    base = adopt(project, {"setup.py": code, "docs/grammar.txt": "a: b\n"})
    if is_recorded:
        record(project, "a", "setup.py")
    touch(project, name)
    assert ("a" in reasons(project, base)) == is_read


def test_a_new_document_runs_a_leg_that_reads_others(project):
    base = recorded(project)
    record(project, "a", "docs/guide.md")
    touch(project, "docs/new.md")
    assert list(reasons(project, base)) == ["a"]


def test_a_document_is_followed_through_links(project):
    (project.root / "rules.txt").symlink_to("README.md")
    (project.root / "corpus").mkdir()
    (project.root / "corpus/a").symlink_to("../docs")
    base = adopt(project)
    for name in ("README.md", "docs/guide.md"):
        touch(project, name)
        assert "a" in reasons(project, base)
        base = project.commit()


def test_a_source_that_code_may_open_as_data_runs_the_leg(project):
    base = recorded(project, {"src/a.c": 'char *sample = "src/unused.c";'})
    touch(project, "src/unused.c")
    assert list(reasons(project, base)) == ["a"]


def test_a_catalog_in_a_folder_sees_the_whole_repository(project):
    base = recorded(project, folder="tools/", seeds=["../docs"])
    touch(project, "src/b.c")
    assert list(reasons(project, base, "tools")) == ["b"]
    touch(project, "docs/guide.md")
    assert list(reasons(project, base, "tools")) == ["a", "b"]


def test_a_change_that_cannot_be_read_runs_every_leg(project):
    project.write(".gitignore", "ignored/\n")
    base = adopt(project, folder="ignored/")
    assert "git ignores" in reasons(project, base, "ignored")["a"]
    assert "not in this clone" in reasons(project, "a" * 40, "ignored")["a"]


@pytest.mark.parametrize("ref", ["main", "origin/main", "HEAD~1", None])
def test_the_advice_for_a_shallow_clone_fetches_the_base(project, tmp_path, ref):
    base = project.commit()
    project.git("switch", "-qc", "topic")
    project.commit()
    clone = tmp_path / "clone"
    project.git("clone", "-q", "--depth=1", project.root.as_uri(), clone)
    assert not git.commit_of(clone, ref or base)
    git.git(clone, *git.how_to_fetch(ref or base).split()[1:])
    assert git.commit_of(clone, ref or base) == base


def test_a_merge_of_five_thousand_files_is_read_to_its_end(project):
    base = recorded(project)
    project.git("switch", "-qc", "pages")
    for number in range(5000):
        project.write(f"docs/{number}.md", b"page")
    project.commit()
    project.git("switch", "-q", "main")
    project.git("merge", "-q", "--no-ff", "pages")
    assert reasons(project, base) == {}
    project.write("zz/\udcff\n.bin", b"\0")
    assert list(reasons(project, base)) == ["a", "b"]


@pytest.mark.parametrize(
    ("code", "more"),
    [
        ("import os", ""),
        ("def rare():\n    from .pkg import late", "pkg/__init__.py pkg/late.py limits.py"),
        ("HANDLER = 'limits:check'", "limits.py"),
        ("importlib.import_module(name)", "pkg/__init__.py pkg/late.py limits.py other.py"),
        ("def broken(:", "pkg/__init__.py pkg/late.py limits.py other.py"),
    ],
)
def test_python_may_import_more_than_it_has(project, code, more):
    files = {"pkg/__init__.py": "", "pkg/late.py": "import limits", "limits.py": "", "other.py": ""}
    for name, text in (files := files | {"start.py": code}).items():
        project.write(name, text)
    assert importable(project.root, ["start.py"], files) == {"start.py", *more.split()}
