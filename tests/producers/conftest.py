import os
import signal
import subprocess
import sys

import pytest

from fuzzgate.engines.compiler_flags import DEBUG_FLAGS
from support.harnesses import c_target
from support.project import Project

# Nothing that a fuzzer can feel its way through: it sees neither the hashes' steps nor the
# comparison. `overflow` lies three bytes behind a sealed header of 16.
GUARDED = """
__attribute__((no_sanitize("coverage"))) FN int is_sealed(const uint8_t *header, size_t size) {
  uint64_t hash = 14695981039346656037u, stated;
  if (size < 16) return 0;
  for (size_t i = 8; i < size; i++) hash = (hash ^ header[i]) * 1099511628211u;
  memcpy(&stated, header, 8);
  return hash == stated;
}
FN void overflow(void) { char *p = calloc(8, 1); sink = p[8]; free(p); }
FN void use_after_free(void) { char *p = calloc(8, 1); free(p); sink = p[0]; }
FN void endless(void) { for (;;) sink++; }
FN void note(const uint8_t *data, size_t size) {
  FILE *file = fopen(getenv("NOTES"), "a");
  fprintf(file, "%d %zu\\n", getpid(), size);
  fclose(file);
}
"""
BODY = """
if (size && data[0] == 'E' && getenv("EASY")) use_after_free();
if (size < 20) return;
if (is_sealed(data, size)) {
  if (!memcmp(data + 8, "crash---", 8)) use_after_free();
  if (!memcmp(data + 8, "endless-", 8)) endless();
  if (!memcmp(data + 8, "note----", 8)) note(data, size);
}
if (!is_sealed(data, 16)) return;
if (data[16] > 'Z') if (data[17] < '0') if (data[18] > 'Z') overflow();
"""
FOLDERS = ("seeds", "candidates", "sample")
SEAL = """
import hashlib, os, pathlib, time

def sealed(text):
    digest = 14695981039346656037
    for byte in text:
        digest = (digest ^ byte) * 1099511628211 % 2**64
    return digest.to_bytes(8, "little") + text

def holds(folder, data):
    return (folder / hashlib.sha1(data).hexdigest()).exists()

def wait_for(is_ready):
    while not is_ready():
        time.sleep(0.05)

seeds, candidates, sample = (
    pathlib.Path(os.environ[f"FUZZ_{name}"]) for name in ("SEEDS", "CANDIDATES", "SAMPLE")
)
corpus = pathlib.Path(".fuzzgate/corpus/t")
CRASH = sealed(b"crash--- and more")
"""


@pytest.fixture(autouse=True)
def without_a_real_key(monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)


@pytest.fixture(scope="session")
def guarded_binary(tmp_path_factory):
    home = Project(tmp_path_factory.mktemp("guarded"))
    c_target(home, BODY, before=GUARDED)
    flags = [*DEBUG_FLAGS.split(), "-fsanitize=fuzzer,address"]
    subprocess.run(["clang", *flags, "fuzz/t.c", "src/t.c", "-o", "t"], cwd=home.root, check=True)
    return home.root / "t"


@pytest.fixture
def deep_until(project):
    """Runs `deep` until it has printed these texts, however long a loaded machine takes."""

    def run(*texts):
        options = ("--seconds", 300, "--seed", 1, "--jobs", 1, "--verbose")
        process, said = project.start("deep", *options), b""
        while not all(text.encode() in said for text in texts):
            more = os.read(process.stdout.fileno(), 4096)
            assert more, said.decode()
            said += more
        process.send_signal(signal.SIGINT)
        return project.finish(process)

    return run


@pytest.fixture
def ready_made(project):
    """A producer that only copies what this code wrote beforehand, and so fits a short budget."""

    def make(code):
        folders = {f"FUZZ_{name.upper()}": f"made/{name}" for name in FOLDERS}
        for folder in folders.values():
            (project.root / folder).mkdir(parents=True)
        command = [sys.executable, "-c", f"{SEAL}if True:\n{code}"]
        subprocess.run(command, cwd=project.root, env=folders, check=True)
        return {"command": 'cp -a made/seeds made/candidates "$FUZZ_SEEDS/.."'}

    return make


@pytest.fixture
def deep(project, guarded_binary, deep_until):
    """Runs `deep` on the guarded target, with producers: their catalog entries, or Python code."""

    def entry(name, producer):
        if not isinstance(producer, str):
            return producer
        project.write(f"{name}.py", f"{SEAL}if True:\n{producer}")
        return {"command": f"python {name}.py"}

    def run(producers, *arguments, seconds=2, target=None, until=(), **options):
        keys = {"engine": "libfuzzer", "binary": str(guarded_binary), **(target or {})}
        project.catalog({"t": keys}, producers={n: entry(n, p) for n, p in producers.items()})
        fixed = ("--seconds", seconds, "--seed", 1, "--jobs", 1)
        return deep_until(*until) if until else project.run("deep", *fixed, *arguments, **options)

    return run
