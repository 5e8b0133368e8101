"""The executions that a target keeps when it has one shallow bug, which the gate has to get past.

One parser is written in C, Rust and Go. `$BUG` turns on a crash on one byte value among an input's
first bytes. Each input costs about as much as one of a small real parser, and it has 1,000 seeds.
"""

import random
from typing import Any

from bench.measuring import forget_corpus
from bench.table import Table
from support.harnesses import c_target
from support.kits.cargo_fuzz import write_crate
from support.project import Project, Result

SECONDS = 15
SEEDS = 1000

C = """
static int bug = -1;
if (bug < 0) bug = !!getenv("BUG");
char *token = malloc(8);
if (size > 1 && data[1] == '!') token[7 + bug] = 0;
free(token);
for (size_t round = 0; size && round < 300; round++) {
  size_t length = 1 + data[round % size] % 32;
  kept = malloc(length);
  for (size_t at = 0; at < length; at++) kept[at] = data[(round + at) % size];
  if (kept[0] == '(') sink++; else if (kept[0] == ')') sink--; else if (kept[0] > 'm') sink ^= 1;
  free(kept);
}
"""
RUST = """
use std::{hint::black_box, sync::OnceLock};

pub fn parse(data: &[u8]) {
    static BUG: OnceLock<bool> = OnceLock::new();
    let bug = *BUG.get_or_init(|| std::env::var("BUG").is_ok());
    if data.get(1) == Some(&b'!') {
        black_box(data[1 + bug as usize * data.len()]);
    }
    for round in 0..300 * data.len().min(1) {
        let length = 1 + data[round % data.len()] as usize % 32;
        let token: Vec<u8> = (0..length).map(|at| data[(round + at) % data.len()]).collect();
        match black_box(token)[0] {
            b'(' => black_box(1),
            b')' => black_box(2),
            _ => 0,
        };
    }
}
"""
GO = """
package t

import (
	"os"
	"testing"
)

var bug = len(os.Getenv("BUG"))
var kept []byte
var sink int

func FuzzParse(f *testing.F) {
	f.Fuzz(func(t *testing.T, data []byte) {
		if len(data) > 1 && data[1] == '!' {
			sink = int(data[1+bug*len(data)])
		}
		for round := 0; len(data) > 0 && round < 300; round++ {
			kept = make([]byte, 1+data[round%len(data)]%32)
			for at := range kept {
				kept[at] = data[(round+at)%len(data)]
			}
			if kept[0] == '(' {
				sink++
			}
		}
	})
}
"""


def measure(project: Project, table: Table) -> None:
    c, rust, go = (Project(project.root.with_name(name)) for name in ("c", "rust", "go"))
    _compare(c, table, "libFuzzer", c_target(c, C))
    crate = write_crate(rust, RUST, {"t": "|data: &[u8]| demo::parse(data)"})
    _compare(rust, table, "cargo-fuzz", crate)
    go.write("go.mod", "module example.org/t\n\ngo 1.18\n")
    go.write("t_test.go", GO)
    _compare(go, table, "Go", {"engine": "go", "func": "FuzzParse"})


def _compare(project: Project, table: Table, engine: str, keys: dict[str, Any]) -> None:
    chance = random.Random(1)
    for number in range(SEEDS):
        text = bytes(chance.choices(b"abcxyz019 ()", k=chance.randint(4, 64)))
        project.write(f"seeds/{number}", text)

    def smoke(seed: int, **env: str) -> Result:
        forget_corpus(project)
        project.catalog({"t": {**keys, "seeds": ["seeds"], "env": keys.get("env", {}) | env}})
        return project.run("smoke", "--seconds", SECONDS, "--seed", seed, expect=len(env))

    shares, rates = [], []
    for seed in table.rounds:
        without_bug = smoke(seed).leg["executions"]  # The next run replaces this report.
        buggy = smoke(seed, BUG="1")
        shares.append(buggy.leg["executions"] / without_bug)
        rates.append(buggy.finding["occurrences"][0]["count"] / buggy.leg["fuzz_seconds"])
    table.row(f"{engine}: crashes of a shallow bug, each second", rates)
    table.row(f"{engine}: executions kept with that bug", shares, at_least=0.7)
