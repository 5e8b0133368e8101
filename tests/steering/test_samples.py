"""What steering takes from the repository and from the diff."""

from fuzzgate.steering import samples
from fuzzgate.steering.candidate import Candidate
from fuzzgate.steering.words import vocabulary
from fuzzgate.system.diff import Diff
from fuzzgate.system.sources import SourceTree


def harvested(project, base=None, *, near=(), but=(), seed=1, **options):
    diff = base and Diff(project.root, base)
    found = samples.harvest(project.root, diff, near=near, but=but, seed=seed, **options)
    return samples.mixed(found, [])


def sources(project, **options):
    return {sample.text: sample.source for sample in harvested(project, **options)}


def test_literals_of_tests_and_data_files_are_samples(project):
    project.write("parse_test.go", 'package p\n\nvar cases = []string{"a = 1"}\n')
    project.write("tests/test_frames.py", 'decode(unhexlify("830102"))\n')
    project.write("tests/suite.json", '[{"input": "<a>\\n"}]')
    project.write("examples/tiny.png", b"\x89PNG\0")
    project.write(
        "src/lib.rs", 'const A: &str = "product";\n#[cfg(test)]\nconst B: &str = "tested";'
    )
    project.write("src/parse.c", 'char *message = "not a sample";')
    project.write("vendor/other/tests/theirs.txt", "not ours")
    project.write("corpus/_quarantine/t/abc", "known to fail")
    project.write("corpus/t/seed", "has run already")
    project.commit()

    found = sources(project, but={"corpus/t/seed"})

    assert found == {
        b"a = 1": "the literal at parse_test.go:3",
        b"830102": "the literal at tests/test_frames.py:1",
        b"\x83\1\2": "the literal at tests/test_frames.py:1",
        b'[{"input": "<a>\\n"}]': "the file tests/suite.json",
        b"input": "the literal at tests/suite.json:1",
        b"<a>\n": "the literal at tests/suite.json:1",
        b"\x89PNG\0": "the file examples/tiny.png",
        b"tested": "the literal at src/lib.rs:3",
    }


def test_only_tracked_regular_files_are_read(project, tmp_path):
    (tmp_path / "outside").write_text("not the repository's")
    project.write("tests/gone", "deleted since")
    project.write("tests/kept", "tracked")
    (project.root / "tests/link").symlink_to(tmp_path / "outside")
    project.commit()
    project.write("tests/untracked", "a developer's own file")
    (project.root / "tests/gone").unlink()

    assert [*sources(project)] == [b"tracked"]


def test_a_long_text_gives_its_paragraphs_and_lines():
    text = b"[first]\r\na = 1\r\n\r\n[second]\r\nb = '%b'\r\n" % (b"x" * 200)

    pieces = {piece.text: piece.source for piece in samples.split(Candidate(text, "the seed s"))}

    assert pieces[b"a = 1"] == "line 2 of the seed s"
    assert pieces[b"[first]\r\na = 1\n"] == "line 1 of the seed s"
    assert pieces[b"[second]"] == "line 4 of the seed s"
    assert not [*samples.split(Candidate(b"short\ntext", ""))]
    assert not [*samples.split(Candidate(b"\0binary\n" * 100, ""))]


def test_what_the_change_adds_comes_first_and_then_what_lies_near(project):
    for package in ("css", "js", "xml"):
        cases = "".join(f'var _ = "{package} {number}"\n' for number in range(20))
        project.write(f"{package}/parse_test.go", f"package {package}\n{cases}")
    base = project.commit()
    project.edit("xml/parse_test.go", "xml 7", "edited")
    project.write("testdata/new", "added")
    project.commit()

    texts = [sample.text for sample in harvested(project, base, near=["js/parse.go"])]

    assert set(texts[:2]) == {b"edited", b"added"}
    assert all(text.startswith(b"js ") for text in texts[2:22])
    assert len(texts) == 61


def test_the_seed_decides_the_order(project):
    project.write("tests/test_many.py", "".join(f'f("case {n}")\n' for n in range(50)))
    project.commit()

    assert harvested(project, seed=1) == harvested(project, seed=1)
    assert harvested(project, seed=1) != harvested(project, seed=2)


def test_the_limits_leave_out_other_files_than_those_of_the_change(project, monkeypatch):
    monkeypatch.setattr(samples, "MAX_FILES", 5)
    monkeypatch.setattr(samples, "MAX_FILE_BYTES", 100)
    for number in range(50):
        project.write(f"tests/data/{number}", f"old {number}")
    base = project.commit()
    project.write("tests/data/new", "added")
    project.write("tests/data/large", b"\0" * 101)
    project.commit()

    texts = [sample.text for sample in harvested(project, base)]

    assert (texts[0], len(texts)) == (b"added", 4)


def test_the_nearest_file_is_read_when_time_runs_out(project):
    for package in ("css", "js", "xml"):
        project.write(f"{package}/testdata/sample", package)
    project.commit()

    assert [*sources(project, near=["js/parse.go"], has_time=lambda: False)] == [b"js"]


def test_words_are_the_literals_and_constants_of_added_and_removed_lines(project):
    project.write("include/limits.h", '#define MAX_DEPTH 1000\n#define UNUSED "unused"\n')
    guard = "  if (depth > MAX_DEPTH) return;\n"
    project.write("src/parse.c", f'void parse(void) {{\n{guard}  log("unchanged");\n}}\n')
    base = project.commit()
    project.edit("src/parse.c", guard, '  if (is("@include") || tag == 0xCAFE) return;\n')
    project.write("src/new.c", '#define MAGIC "NEW!"\n')
    project.write("tests/test_parse.c", 'char *s = "a sample, and no word";')
    project.commit()
    project.write("src/local.c", 'char *token = "untracked";\n#define MAX_DEPTH 77\n')

    found = vocabulary(Diff(project.root, base), SourceTree(project.root))

    assert set(found.words) == {
        *(b"@include", b"NEW!"),
        *(b"51966", b"\xca\xfe", b"\xfe\xca"),
        *(b"1000", b"\x03\xe8", b"\xe8\x03"),
    }
    assert set(found.limits) == {1000, 0xCAFE}
