"""Producers beside a real fuzzer."""

import psutil
import pytest

from support.harnesses import c_target
from support.kits import go

pytestmark = [pytest.mark.needs("clang", "llvm-symbolizer"), pytest.mark.alone]

FINISHED = "producer p: finished"
HARMLESS = """
    (seeds / "valid").write_bytes(sealed(b"header--") + b"AAAA")
"""


def tallies(result):
    return {producer["name"]: producer for producer in result.leg["producers"]}


def corpus_of(project):
    return {file.read_bytes() for file in (project.root / ".fuzzgate/corpus/t").iterdir()}


def test_deep_alone_finds_nothing_behind_a_checksum_in_20_seconds(deep):
    result = deep({}, seconds=20, expect=0)
    assert result.findings == []
    assert result.leg["executions"] > 10_000


def test_one_harmless_input_from_a_producer_leads_the_fuzzer_to_the_bug(deep, project):
    result = deep({"sealer": HARMLESS}, until=["producer sealer: finished", "t: found"])
    project.run("repro", result.finding["id"], expect=1)
    assert result.finding["title"] == "heap-buffer-overflow in overflow"
    assert result.finding["occurrences"][0]["found_by"] == "fuzzer"
    sealer = tallies(result)["sealer"]
    assert (sealer["ending"], sealer["kept"], sealer["failing"]) == ("finished", 1, 0)
    assert "producer sealer: 1 seed and 0 candidates (1 kept)" in result.stdout
    assert "producer sealer: 1 seed" in result.text("summary.md")


def test_each_file_gets_its_fate(deep, project, ready_made):
    project.write("corpus/t/committed", b"committed")
    producer = """
    (candidates / "true").write_bytes(CRASH)
    (candidates / "false").write_bytes(b"a wrong guess")
    (seeds / "deadly").write_bytes(sealed(b"crash--- in a seed"))
    (seeds / "nested").mkdir()
    for name in ("one", "nested/twin"):
        (seeds / name).write_bytes(b"twins")
    (seeds / "old").write_bytes(b"committed")
    (seeds / "large").write_bytes(b"x" * 101)
    (seeds / "link").symlink_to(pathlib.Path("fuzz/targets.yml").absolute())
    os.mkfifo(seeds / "pipe")
    (seeds / "next.tmp").write_bytes(b"not yet")
    (seeds / ".next").write_bytes(b"not yet")
    """
    result = deep({"p": {**ready_made(producer), "max_bytes": 100}}, expect=1)
    tally, seen = tallies(result)["p"], result.finding["occurrences"][0]
    counts = ("candidates", "seeds", "kept", "failing", "duplicates", "too_large", "unread")
    assert [tally[count] for count in counts] == [2, 7, 2, 2, 2, 1, 2]
    assert (seen["found_by"], tally["findings"]) == ("p", [result.finding["id"]])
    assert result.finding["sources"] == ["deadly", "true"]
    assert seen["minimization"]
    assert {b"twins", b"a wrong guess"} <= corpus_of(project)
    assert not any(b"not yet" in data or b"crash---" in data for data in corpus_of(project))
    assert result.leg["restarts"] == 0
    assert {s["name"]: s["verdict"] for s in result.leg["stages"]}["fuzz"] == "fail"


def test_a_bug_that_the_fuzzer_found_first_is_one_finding_and_the_fuzzers(deep):
    producer = """
    wait_for(lambda: list(pathlib.Path("fuzz-out").glob("findings/*/input")))
    (candidates / "late").write_bytes(b"E, as the fuzzer knows")
    """
    result = deep({"p": producer}, target={"env": {"EASY": "1"}}, until=[FINISHED])
    assert result.finding["occurrences"][0]["found_by"] == "fuzzer"
    assert "late" in result.finding["sources"]
    assert (tallies(result)["p"]["failing"], tallies(result)["p"]["findings"]) == (1, [])


def test_a_long_seed_reaches_the_running_fuzzer_whole(deep, project):
    notes = project.write("notes", b"")
    producer = """
    wait_for(lambda: any(corpus.iterdir()))
    (seeds / "long").write_bytes(sealed(b"note----" + b"x" * 9984))
    wait_for(lambda: len(set(pathlib.Path("notes").read_text().splitlines())) > 1)
    """
    result = deep({"p": producer}, target={"env": {"NOTES": str(notes)}}, until=[FINISHED])
    # One process screened it, and another, the fuzzer, ran it too.
    assert [line.split()[1] for line in set(notes.read_text().splitlines())] == ["10000"] * 2
    assert result.leg["restarts"] == 0


def test_half_written_files_are_not_taken(deep, project):
    producer = """
    never = (seeds / "never").open("wb", buffering=0)
    never.write(b"never finished")
    with (seeds / "slow").open("wb", buffering=0) as slow:
        slow.write(b"first half")
        (seeds / "later").write_bytes(b"later")
        wait_for(lambda: holds(corpus, b"later"))
        slow.write(b", second half")
    never.write(b", though it grew")
    wait_for(lambda: holds(corpus, b"first half, second half"))
    never.write(b" up to the crash")
    os.kill(os.getpid(), 9)
    """
    tally = tallies(deep({"p": producer}, until=["producer p: failed"]))["p"]
    assert b"first half, second half" in corpus_of(project)
    assert b"first half" not in corpus_of(project)
    assert not any(data.startswith(b"never finished") for data in corpus_of(project))
    assert (tally["kept"], tally["unread"]) == (2, 1)


def test_producers_that_crash_hang_or_flood_are_reported_and_the_fuzzing_goes_on(deep, project):
    crashes = 'cd "$FUZZ_SEEDS"; printf last > .a; mv .a a; echo its words; kill -SEGV $$'
    hangs = 'echo $$ > pid; trap "" TERM; (printf half; sleep 600) > "$FUZZ_SEEDS/a"'
    floods = 'for n in {1..1000}; do echo x > "$FUZZ_SEEDS/$n"; done; sleep 600'
    producers = {
        "crashes": {"command": crashes},
        "absent": {"command": "no-such-program"},
        "hangs": {"command": hangs, "seconds": 2},
        "floods": {"command": floods, "max_files": 50},
        "fills": {"command": 'truncate -s 1G "$FUZZ_CANDIDATES/a"; sleep 600'},
        "tidies": {"command": 'rm -r "$FUZZ_SEEDS" "$FUZZ_CANDIDATES" "$FUZZ_SAMPLE"'},
        "links": {"command": 'rmdir "$FUZZ_SEEDS"; ln -s "$PWD/fuzz" "$FUZZ_SEEDS"'},
    }
    result = deep(producers, seconds=4, expect=0)
    assert {name: (t["ending"], t["problem"]) for name, t in tallies(result).items()} == {
        "crashes": ("failed", "it was ended by signal 11 (Segmentation fault)"),
        "absent": ("failed", "it exited with code 127"),
        "hangs": ("out of time", "it was still running, and was stopped"),
        "floods": ("flooded", "it wrote more than 50 files of seeds"),
        "fills": ("flooded", "it wrote more than 512 MiB of candidates"),
        "tidies": ("finished", ""),
        "links": ("finished", ""),
    }
    assert (tallies(result)["links"]["seeds"], tallies(result)["hangs"]["unread"]) == (0, 1)
    assert result.leg["fuzz_seconds"] >= 4
    assert b"last" in corpus_of(project)
    assert result.text(tallies(result)["crashes"]["log"]) == "its words\n"
    assert "flooded: it wrote more than 50 files" in result.stdout
    assert not psutil.pid_exists(int(project.read("pid")))


def test_a_seed_that_hangs_is_a_finding_and_never_reaches_the_fuzzer(deep, ready_made):
    producer = """
    (seeds / "stuck").write_bytes(sealed(b"endless- for ever"))
    (seeds / "fine").write_bytes(b"fine")
    """
    result = deep({"p": ready_made(producer)}, target={"timeout": 1, "triage_seconds": 8}, expect=1)
    assert (result.finding["kind"], result.leg["hang_seconds"]) == ("hang", 0)
    assert (tallies(result)["p"]["kept"], tallies(result)["p"]["failing"]) == (1, 1)


def test_a_producer_gets_the_facts_and_no_github_token(deep, project):
    project.write("notes.txt", "before\n")
    project.commit()
    project.write("notes.txt", "after\n")
    producer = {"command": 'compgen -e > names; env | grep ^FUZZ_ > facts; cp "$FUZZ_DIFF" diff'}
    tokens = {
        "GITHUB_TOKEN": "token-one",
        "COPY": "token-one",
        "GH_ENTERPRISE_TOKEN": "token-two",
        "ACTIONS_RUNTIME_TOKEN": "token-three",
        "REMOTE": "https://x:ghs_" + "token" * 7 + "@example.invalid",
    }
    target = {"env": {"GH_TOKEN": "token-four"}}
    deep({"p": producer}, "--base", "HEAD", env={**tokens, "KEPT": "1"}, target=target, expect=0)
    names = set(project.read("names").split())
    facts = dict(line.split("=", 1) for line in project.read("facts").splitlines())
    assert not {*tokens, "GH_TOKEN"} & names
    assert (facts["FUZZ_TARGET"], facts["FUZZ_SOURCE"]) == ("t", str(project.root))
    assert (facts["FUZZ_SECONDS"], facts["FUZZ_MAX_BYTES"], "KEPT" in names) == ("2", "16384", True)
    assert "-before\n+after\n" in project.read("diff")


def test_the_sample_is_capped_deduplicated_and_refreshed(deep, project):
    for number in range(800):
        project.write(f"corpus/t/{number}", b"seed %d" % (number % 400))
    producer = """
    def contents():
        return [file.read_bytes() for file in sample.iterdir()]

    first = contents()
    (seeds / "fresh").write_bytes(b"fresh")
    wait_for(lambda: holds(sample, b"fresh"))
    pathlib.Path("counts").write_text(f"{len(first)} {len(set(first))} {len(os.listdir(sample))}")
    """
    deep({"p": producer}, until=[FINISHED])
    first, distinct, later = map(int, project.read("counts").split())
    assert 150 < first == distinct <= 300
    assert later <= 300


def test_a_producers_repro_uses_the_runs_own_build_from_any_folder(project, deep_until):
    target = c_target(project, "if (size == 5000) abort();", max_len=8)
    target["build"] += f"; echo built >> '{project.root.parent}/builds'"
    script = """
        cd "$TMPDIR"; echo > good; head -c 5000 /dev/zero > bad
        for file in good bad; do fuzzgate repro "$FUZZ_TARGET" $file || echo "$file: $?"; done
    """
    project.catalog({"t": target}, producers={"p": {"command": script}})
    result = deep_until(FINISHED)
    log = result.text("logs/t/producer-p.log")
    assert log.startswith("t: the input passes") and log.endswith("bad: 1\n")
    assert "t: abort in parse at src/t.c:" in log
    assert (project.read("../builds"), result.findings) == ("built\n", [])


def test_producers_run_only_in_deep_and_only_for_their_targets(project, guarded_binary):
    target = {"engine": "libfuzzer", "binary": str(guarded_binary)}
    producer = {"command": 'echo "$FUZZ_TARGET" >> served', "targets": ["b"]}
    project.catalog({"a": target, "b": target}, producers={"p": producer})
    project.smoke("b", expect=0)
    project.run("deep", "--seconds", 2, expect=0)
    assert project.read("served") == "b\n"


@pytest.mark.parametrize(
    ("name", "keys", "complaint"),
    [
        ("p", {}, "exactly one of `command`, `grammar` and `agent`"),
        ("p", {"command": "true", "grammar": "g"}, "exactly one of"),
        ("p", {"grammar": "absent.lark"}, "there is no file `absent.lark`"),
        ("p", {"agent": {"model": "m"}}, "budget_usd: is required"),
        ("p", {"comand": "true"}, "Did you mean `command`?"),
        ("p", {"command": "true", "targets": "u"}, "no target `u`"),
        ("fuzzer", {"command": "true"}, "another source of inputs"),
    ],
)
def test_a_bad_producer_is_explained(project, name, keys, complaint):
    project.catalog({"t": {"engine": "libfuzzer"}}, producers={name: keys})
    assert complaint in project.run("deep", expect=2).stderr


@pytest.mark.needs("go")
def test_a_file_that_the_engine_refuses_costs_no_other_file(project):
    script = r"""
        printf 'go test fuzz v1\nint(1)\nint(2)\n' > "$FUZZ_SEEDS/b"
        for name in a c d; do printf "$name" > "$FUZZ_SEEDS/$name"; done
    """
    project.write("bugs", b"")
    project.catalog({"t": go.write(project)}, producers={"p": {"command": script}})
    result = project.run("corpus", "import", "t", "--producer", "p", expect=0)
    assert corpus_of(project) == {b"a", b"c", b"d"}
    assert tallies(result)["p"]["unread"] == 1
    assert "the engine refused a file of the producer p" in result.stdout
