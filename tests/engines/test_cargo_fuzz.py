"""cargo-fuzz on one real workspace, which is built once and holds every kind of failure."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from fuzzgate.adopt.discovery import discover, unlisted
from fuzzgate.model.report import RetestResult
from fuzzgate.store.catalog import parse_catalog
from support.kits.cargo_fuzz import ENV, NEEDS, write_crate
from support.project import ROOT, Project

needs_rust = pytest.mark.needs(*NEEDS)
pytestmark = pytest.mark.xdist_group("cargo-fuzz-engine")

REPORTS = (ROOT / "tests/crashes/programs/reports.rs").read_text()
LIBRARY = """
pub fn area(width: u8, height: u8) -> u8 {
    width * height
}
"""
HARNESSES = {
    "reports": "",
    "typed": "|size: (u8, u8)| { std::hint::black_box(demo::area(size.0, size.1)); }",
    "gated": '|data: &[u8]| assert!(cfg!(feature = "extra") && data != b"never")',
    "silent": """|data: &[u8]| {
        use std::panic::{catch_unwind, resume_unwind, set_hook};
        fn first(data: &[u8]) -> u8 { data[9] }
        fn second(data: &[u8]) -> u8 { *data.get(9).unwrap() }
        set_hook(Box::new(|_| {}));
        let _ = catch_unwind(|| panic!("expected"));
        match data {
            b"a" => _ = first(data),
            b"b" => _ = second(data),
            b"c" => resume_unwind(catch_unwind(|| second(data)).unwrap_err()),
            b"d" => std::process::abort(),
            _ => {}
        }
    }""",
    "stale": "|data: &[u8]| demo::removed(data)",
}
# What it ships is stripped and optimized at link time, which a fuzzer cannot use.
WORKSPACE = """
[workspace]
members = ["fuzz"]

[profile.release]
lto = true
strip = true
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("rust") / "my project")
    entry = write_crate(project, LIBRARY, HARNESSES, more="\n[features]\nextra = []")
    project.write("fuzz/fuzz_targets/reports.rs", REPORTS)
    project.edit("fuzz/Cargo.toml", 'gated.rs"\n', 'gated.rs"\nrequired-features = ["extra"]\n')
    project.write("Cargo.toml", project.read("Cargo.toml") + WORKSPACE)
    (project.root / "fuzz/Cargo.lock").rename(project.root / "Cargo.lock")
    # A namesake of a file in the standard library, whose frames must not be taken for it.
    project.write("src/raw_vec/mod.rs", "// unused\n" * 999)
    project.catalog(dict.fromkeys(HARNESSES, entry))
    return project, project.commit()


@pytest.fixture
def workspace(built):
    project, commit = built
    project.git("reset", "-q", "--hard", commit)
    project.git("clean", "-qfd")
    shutil.rmtree(project.root / "fuzz-out", ignore_errors=True)
    return project


def configure(project, name, **keys):
    entry = {"engine": "cargo-fuzz", "env": ENV}
    project.catalog(dict.fromkeys(HARNESSES, entry) | {name: entry | keys})


def triage(project, target, inputs, *arguments, expect=1, env=None):
    for name, data in inputs.items():
        project.write(f"inputs/{name}", data)
    return project.run("triage", target, "inputs", *arguments, expect=expect, env=env)


def titles(result):
    return {"".join(finding["sources"]): finding["title"] for finding in result.findings}


@needs_rust
def test_each_failure_is_its_own_finding_and_the_inherited_environment_hides_none(workspace):
    expected = {
        "a": "unwrap of None in Reader::header",
        "b": "unwrap of None in Reader::header",
        "c": "panic in Reader::limits",
        "d": "assertion `which != b'd'` failed in Reader::limits",
        "e": "failed assert_eq! in Reader::limits",
        "f": "index out of bounds in Reader::next",
        "g": "panic in chained",
        "h": "arithmetic overflow in total",
        "i": "panic in sizes",
        "j": "panic in sizes",
        "kz": "stack-overflow in nested",
        "lm": "out-of-memory in table",
        "n": "heap-buffer-overflow in peek",
        "pq": "panic in lookup",
        "r": "division by zero in callback",
        "s": "memory leak in table",
        "u": "unreachable code in fuzz_target",
        "w": "abort in fuzz_target",
        "x": "unwrap of None in one_line",
        "y": "unwrap of None in one_line",
    }
    hiding = {
        "RUST_LIBFUZZER_DEBUG_PATH": "/dev/null",
        "RUST_BACKTRACE": "full",
        "ASAN_OPTIONS": "exitcode=0:detect_leaks=0",
        "CARGO_TARGET_DIR": str(workspace.root / "elsewhere"),
    }
    inputs = {letter: letter.encode() for letter in "".join(expected)}
    result = triage(workspace, "reports", inputs, "--no-minimize", env=hiding)
    assert titles(result) == expected
    assert {f["location"]["file"] for f in result.findings} == {"fuzz/fuzz_targets/reports.rs"}
    assert not any(f["occurrences"][0].get("decoded") for f in result.findings)
    assert workspace.git("status", "--porcelain") == "?? inputs/"


@needs_rust
def test_a_panic_in_a_dependency_says_so(workspace):
    result = triage(workspace, "reports", {"t": b"t"}, "--no-minimize")
    assert re.fullmatch(r"panic in Unstructured::\w+ \(dependency arbitrary\)", titles(result)["t"])
    assert result.finding["dependency"] == "arbitrary"
    assert result.finding["location"]["file"] == "fuzz/fuzz_targets/reports.rs"


@needs_rust
def test_panics_under_a_silent_hook_are_told_apart_by_where_they_began(workspace):
    inputs = {letter: letter.encode() for letter in "abcde"}
    assert titles(triage(workspace, "silent", inputs, "--no-minimize")) == {
        "a": "panic in first",
        "bc": "panic in second",
        "d": "abort in fuzz_target",
    }


@needs_rust
def test_the_rustflags_that_cargo_is_configured_with_apply(project):
    shutil.copytree(ROOT / "tests/cases/cargo-rustflags", project.root, dirs_exist_ok=True)
    project.run("init", expect=0)
    project.write("input", b"v")
    env = {**ENV, "CARGO_NET_OFFLINE": "true"}
    assert "index out of bounds" in project.run("repro", "read", "input", env=env, expect=1).stdout

    # A `cfg` table outranks `build`. A flag may hold a space, and a warning fails no build.
    table = """
    [target.'cfg(unix)']
    rustflags = ["--cfg", 'mode="very strict"', "-Dwarnings"]
    """
    project.write(".cargo/config.toml", project.read(".cargo/config.toml") + table)
    checks = '#[cfg(any(ledger_unstable, not(mode = "very strict")))] compile_error!("flags");'
    project.edit("crates/ledger/src/lib.rs", "pub fn", f"{checks}\nfn unused() {{}}\npub fn")
    project.run("check", env=env, expect=0)


@needs_rust
def test_an_arbitrary_input_is_shown_in_its_debug_form(workspace):
    workspace.write("input", bytes([200, 3]))
    shown = workspace.run("repro", "typed", "input", expect=1).stdout
    assert "arithmetic overflow in area" in shown
    assert re.search(r"\(\s+200,\s+3,\s+\)", shown)


@needs_rust
def test_the_check_links_nothing_and_one_stale_target_does_not_fail_the_others(workspace):
    result = workspace.run("check", "typed", "stale", expect=3)
    assert {leg["name"]: leg["verdict"] for leg in result.report["targets"]} == {
        "typed": "pass",
        "stale": "error",
    }
    assert "removed" in result.text("logs/stale/check.log")
    assert not list(workspace.root.glob(".fuzzgate/build/*/out/*"))


@needs_rust
def test_targets_share_their_dependencies_and_say_what_they_got(workspace):
    workspace.write("fuzz/corpus/gated/seed", b"seed")
    leg = workspace.smoke("gated", expect=0).leg
    assert (leg["corpus"], leg["replayed"]) == ("fuzz/corpus/gated", 1)
    assert re.fullmatch(r"cargo-fuzz, rustc \S+, address sanitizer", leg["toolchain"])
    workspace.run("replay", "typed", expect=0)
    (library,) = workspace.root.glob(
        ".fuzzgate/build/*/work/target/*/release/**/liblibfuzzer*.rlib"
    )
    assert library.is_file()


@needs_rust
def test_a_binary_from_an_earlier_run_does_not_pass_for_a_broken_build(workspace):
    workspace.run("replay", "typed", expect=0)
    workspace.edit("src/lib.rs", "width * height", "width *")
    configure(workspace, "typed", check="true")
    assert "cargo fuzz build" in workspace.run("replay", "typed", expect=3).leg["error"]


@needs_rust
def test_the_base_is_built_from_its_own_code_beside_todays_dependencies(workspace, tmp_path):
    workspace.edit("src/lib.rs", "width * height", "width.wrapping_mul(height)")
    base = workspace.commit()
    workspace.edit("src/lib.rs", "width.wrapping_mul(height)", "width * height")
    # It notes each crate that is compiled.
    wrapper = tmp_path / "note"
    wrapper.write_text(f'#!/bin/sh\necho "$3" >> "{tmp_path}/built"\nexec "$@"\n')
    wrapper.chmod(0o700)
    workspace.run("replay", "typed", expect=0)
    env = {"RUSTC_WRAPPER": str(wrapper)}
    result = triage(workspace, "typed", {"big": b"\xff\xff"}, "--base", base, env=env)
    assert result.finding["status"] == "new"
    assert not result.leg["notices"]
    compiled = (tmp_path / "built").read_text().split()
    assert "demo" in compiled
    assert not {"libfuzzer_sys", "arbitrary", "cc"} & set(compiled)


@needs_rust
def test_a_base_that_would_compile_todays_code_excuses_nothing(workspace, tmp_path):
    workspace.write("Cargo.toml", workspace.read("Cargo.toml").replace(WORKSPACE, ""))
    workspace.edit("fuzz/Cargo.toml", 'path = ".."', f'path = "{workspace.root}"')
    (workspace.root / "Cargo.lock").rename(workspace.root / "fuzz/Cargo.lock")
    result = triage(workspace, "typed", {"big": b"\xff\xff"}, "--base", workspace.commit())
    assert result.finding["status"] == "new"
    assert "today's Cargo.toml" in result.output


@needs_rust
def test_the_crates_own_toolchain_is_used_even_if_it_has_no_sanitizer(workspace, tmp_path):
    def rustc(what):
        return Path(subprocess.check_output(["rustc", "--print", what], text=True).strip())

    real, bare = rustc("sysroot"), tmp_path / "toolchain"
    libraries = bare / rustc("target-libdir").relative_to(real)
    for folder in (libraries, bare / "bin"):
        folder.mkdir(parents=True)
    for file in rustc("target-libdir").iterdir():
        if "_rt." not in file.name:
            (libraries / file.name).symlink_to(file)
    (libraries.parent / "bin").symlink_to(rustc("target-libdir").parent / "bin")
    (bare / "bin/cargo").symlink_to(real / "bin/cargo")
    (bare / "bin/rustc").write_text(f'#!/bin/sh\nexec "{real}/bin/rustc" --sysroot "{bare}" "$@"\n')
    (bare / "bin/rustc").chmod(0o700)
    overflow = triage(workspace, "reports", {"n": b"n"}, "--no-minimize").finding["id"]
    workspace.run("quarantine", "add", overflow, "--reason", "later", expect=0)
    workspace.write("fuzz/rust-toolchain.toml", f'[toolchain]\npath = "{bare}"\n')

    configure(workspace, "reports", sanitizers=["address"])
    assert "without the address sanitizer" in workspace.run("check", "reports", expect=3).output
    (libraries / "librustc-stable_rt.tsan.a").touch()
    configure(workspace, "reports", sanitizers=["thread"])
    assert "rustup component add rust-src" in workspace.run("check", "reports", expect=3).output
    # Another build folder, so that the other tests keep theirs.
    configure(workspace, "reports", env=ENV | {"BARE": "1"})
    result = triage(workspace, "reports", {"x": b"x", "y": b"y", "i": b"i"}, "--no-minimize")
    assert titles(result) == {
        "i": "panic in sizes",
        "x": "unwrap of None in one_line",
        "y": "unwrap of None in one_line",
    }
    assert result.leg["toolchain"].endswith("no sanitizer")
    assert result.leg["sanitizer"] == "none"
    assert "ran with no sanitizer" in result.leg["notices"][0]
    # Only a sanitizer shows the overflow, so passing here does not make it fixed.
    assert [retest["result"] for retest in workspace.run("replay", "reports").leg["retests"]] == [
        RetestResult.NOT_RUN
    ]


@needs_rust
def test_with_no_sanitizer_a_stack_overflow_is_saved_and_a_hang_is_named(workspace):
    source = """
    #![no_main]
    use std::hint::black_box;
    fn nested(depth: u64) -> u64 {
        if black_box(true) { black_box(nested(depth + 1)) + 1 } else { 0 }
    }
    fn endless() {
        while black_box(true) {}
    }
    libfuzzer_sys::fuzz_target!(|data: &[u8]| match data {
        b"the endless loop" => endless(),
        [_, _, ..] => _ = nested(0),
        _ => {}
    });
    """
    workspace.write("fuzz/fuzz_targets/typed.rs", source)
    workspace.write("fuzz/corpus/typed/hang", b"the endless loop")
    configure(workspace, "typed", sanitizers=["none"], timeout=2, triage_seconds=20)
    assert workspace.run("replay", "typed", expect=1).finding["title"] == "hang in endless"
    (workspace.root / "fuzz/corpus/typed/hang").unlink()
    result = workspace.smoke("typed", expect=1)
    assert result.finding["title"] == "stack-overflow in nested"
    assert len(result.input_of(result.finding)) == 2


@needs_rust
@pytest.mark.parametrize("keys", [{}, {"check": "cargo generate-lockfile --offline"}])
def test_a_workspace_without_a_lockfile_is_left_without_one(workspace, keys):
    (workspace.root / "Cargo.lock").unlink()
    configure(workspace, "typed", **keys)
    workspace.commit()
    workspace.run("check", "typed", expect=0)
    assert workspace.git("status", "--porcelain") == ""


@needs_rust
def test_a_target_that_the_manifest_lacks_is_an_error(workspace):
    configure(workspace, "typed", bin="tyepd")
    error = workspace.run("check", "typed", expect=3).leg["error"]
    assert "no [[bin]] named tyepd; it has reports, typed" in error
    # `cargo fuzz list` and `build` succeed on a crate with no targets.
    workspace.write("fuzz/Cargo.toml", workspace.read("fuzz/Cargo.toml").partition("[[bin]]")[0])
    assert "it has none" in workspace.run("check", "typed", expect=3).leg["error"]


@needs_rust
def test_the_example_holds_its_planted_bug(workspace):
    # In the workspace's place, to use the dependencies that are built there.
    shutil.rmtree(workspace.root / "fuzz")
    shutil.copytree(ROOT / "fuzz/examples/rust", workspace.root, dirs_exist_ok=True)
    workspace.edit("fuzz/targets.yml", "targets:", f"defaults: {{env: {ENV}}}\ntargets:")
    workspace.run("replay", expect=0)
    workspace.write("input", b"1\r\nx")
    assert "bad slice range in decode" in workspace.run("repro", "decode", "input", expect=1).stdout


def test_the_variable_that_skips_the_targets_body_is_refused(project):
    project.write("fuzz/Cargo.toml", "")
    project.catalog({"t": {"engine": "cargo-fuzz", "env": {"RUST_LIBFUZZER_DEBUG_PATH": "x"}}})
    assert "never runs" in project.run("check", expect=2).output


def manifest(*names, marked="true"):
    bins = "".join(f'[[bin]]\nname = "{name}"\npath = "targets/{name}.rs"\n' for name in names)
    return f'[package]\nname = "f"\n[package.metadata]\ncargo-fuzz = {marked}\n{bins}'


def test_init_lists_twelve_targets_and_a_thirteenth_is_missed_by_the_gate(project):
    names = [f"format_{number}" for number in range(12)]
    project.write("fuzz/Cargo.toml", manifest(*names))
    project.run("init", expect=0)
    catalog = parse_catalog((project.root / "fuzz/targets.yml").read_bytes())
    assert sorted(catalog.targets) == sorted(names)
    assert unlisted(project.root, catalog) == []
    project.write("fuzz/Cargo.toml", manifest(*names, "added"))
    assert [found.harness.name for found in unlisted(project.root, catalog)] == ["added"]


def test_discovery_reads_every_fuzz_crate_and_nothing_else(project):
    saved_on_windows = b"\xef\xbb\xbf" + manifest("parse", "png").replace("\n", "\r\n").encode()
    project.write("fuzz/Cargo.toml", saved_on_windows)
    project.write("fuzz/png.dict", '"PNG"')
    project.write("crates/zip/fuzz/Cargo.toml", manifest("parse"))
    project.write("tools/Cargo.toml", manifest("tool", marked="false"))
    project.write("broken/Cargo.toml", "cargo-fuzz = [")
    project.write("odd/Cargo.toml", "package = 'cargo-fuzz'")
    found = {f.harness.name: (f.harness.file, dict(f.harness.keys)) for f in discover(project.root)}
    assert found == {
        "parse": ("fuzz/targets/parse.rs", {}),
        "png": ("fuzz/targets/png.rs", {"dict": "fuzz/png.dict"}),
        "crates_zip-parse": (
            "crates/zip/fuzz/targets/parse.rs",
            {"fuzz_dir": "crates/zip/fuzz", "bin": "parse"},
        ),
    }
