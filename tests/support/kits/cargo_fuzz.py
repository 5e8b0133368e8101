import subprocess

from support.kit import CHECKSUM, Kit
from support.project import ROOT

LIBFUZZER = "libfuzzer/libfuzzer.a"
NEEDS = ["cargo-fuzz", "llvm-symbolizer", LIBFUZZER]
# The libFuzzer of libfuzzer-sys, which `toolchains` compiles once, and not each test for a minute.
ENV = {"CUSTOM_LIBFUZZER_PATH": str(ROOT / ".toolchains" / LIBFUZZER)}

LIBRARY = """
use std::hint::black_box;
use std::sync::OnceLock;

extern "C" {
    fn _exit(code: i32) -> !;
}

fn first_bug() -> u8 {
    black_box(None).unwrap()
}

fn second_bug(data: &[u8]) -> u8 {
    data[black_box(data.len())]
}

fn endless() {
    while black_box(true) {}
}

fn hoard() {
    black_box((0..16).map(|_| vec![1u8; 64 << 20]).collect::<Vec<_>>());
}

pub fn run(data: &[u8]) {
    static BUGS: OnceLock<String> = OnceLock::new();
    let file = || std::env::var("SRC").unwrap() + "/bugs";
    let bugs = BUGS.get_or_init(|| std::fs::read_to_string(file()).unwrap_or_default());
    if bugs.contains('X') {
        unsafe { _exit(0) }
    }
    let checksum = data.iter().fold(0u64, |n, &byte| (31 * n + byte as u64) % (1 << 31));
    if checksum == CHECKSUM && data.len() > 20 {
        if bugs.contains('S') {
            first_bug();
        }
    }
    for &byte in data {
        match byte {
            b'C' if bugs.contains('C') => _ = first_bug(),
            b'D' if bugs.contains('D') => _ = second_bug(data),
            b'H' if bugs.contains('H') => endless(),
            b'M' if bugs.contains('M') => hoard(),
            _ => {}
        }
    }
}
""".replace("CHECKSUM", str(CHECKSUM))


def write_crate(project, library, harnesses, more=""):
    """The crate `demo`, and a fuzz crate with a `[[bin]]` for each named `fuzz_target!` closure."""
    project.write("Cargo.toml", '[package]\nname = "demo"\nversion = "0.1.0"\nedition = "2021"\n')
    project.write("src/lib.rs", library)
    manifest = f"""
[package]
name = "demo-fuzz"
version = "0.0.0"
edition = "2021"

[package.metadata]
cargo-fuzz = true

[dependencies]
libfuzzer-sys = "0.4"
demo = {{ path = ".." }}
{more}
"""
    for name, closure in harnesses.items():
        manifest += f'\n[[bin]]\nname = "{name}"\npath = "fuzz_targets/{name}.rs"\n'
        source = f"#![no_main]\nlibfuzzer_sys::fuzz_target!({closure});\n"
        project.write(f"fuzz/fuzz_targets/{name}.rs", source)
    project.write("fuzz/Cargo.toml", manifest)
    subprocess.run(["cargo", "generate-lockfile", "-q"], cwd=project.root / "fuzz", check=True)
    return {"engine": "cargo-fuzz", "env": ENV}


KIT = Kit(
    lambda project: write_crate(project, LIBRARY, {"t": "|data: &[u8]| demo::run(data)"}),
    "src/lib.rs",
    needs=NEEDS,
    corpus="fuzz/corpus/t",
)
