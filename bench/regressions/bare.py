"""Each program under its engine alone, built with the flags that fuzzgate uses."""

import os
import shutil
import subprocess
import sys
import tempfile
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path

from bench.measuring import LIMITS
from fuzzgate.engines.cargo_fuzz.crate import RUSTFLAGS
from fuzzgate.engines.compiler_flags import DEBUG_FLAGS, SANITIZER_FLAGS
from support.kits.cargo_fuzz import ENV


class Bare(ABC):
    """One commit, built into `out` once its unit tests have passed. It outlives the checkout."""

    def __init__(self, source: Path, out: Path) -> None:
        self.source, self.out = source, out
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir(parents=True)
        self._test_and_build()

    @abstractmethod
    def _test_and_build(self) -> None: ...

    @abstractmethod
    def passes(self, data: bytes) -> bool: ...

    @abstractmethod
    def first_failure(self, seconds: float, seed: int) -> bytes | None: ...

    def _step(self, *argv: str | Path, **env: str) -> None:
        done = subprocess.run(argv, cwd=self.source, env=os.environ | env, capture_output=True)
        assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")


class _LibFuzzerFamily(Bare):
    seeds: str

    def _program(self) -> list[str | Path]:
        return [self.out / "fuzzer"]

    def _run(self, folder: str, *arguments: str | Path, seconds: float | None = None) -> int:
        argv = [*self._program(), *LIMITS, *arguments]
        env = {"ASAN_OPTIONS": "symbolize=0", "PYTHONHASHSEED": "0", "PYTHONPATH": str(self.out)}
        return subprocess.run(
            argv, cwd=folder, env=os.environ | env, capture_output=True, timeout=seconds
        ).returncode

    def passes(self, data: bytes) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "input").write_bytes(data)
            return self._run(folder, "input") == 0

    def first_failure(self, seconds: float, seed: int) -> bytes | None:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "corpus").mkdir()
            arguments = [f"-seed={seed}", "-exact_artifact_path=failure", "corpus"]
            failure = Path(folder, "failure")
            # `-max_total_time` counts whole seconds only.
            with suppress(subprocess.TimeoutExpired):
                self._run(folder, *arguments, self.source / self.seeds, seconds=seconds)
                assert failure.exists(), "the engine ended early, and saved no input"
            return failure.read_bytes() if failure.exists() else None


class LibFuzzer(_LibFuzzerFamily):
    seeds = "corpus/document"

    def _test_and_build(self) -> None:
        self._step("clang", "tests/test_cos.c", "src/cos.c", "-o", self.out / "tests")
        self._step(self.out / "tests")
        flags = f"{DEBUG_FLAGS} {SANITIZER_FLAGS['address']} -fsanitize=fuzzer".split()
        self._step("clang", *flags, "fuzz/document.c", "src/cos.c", "-o", self.out / "fuzzer")


class Atheris(_LibFuzzerFamily):
    seeds = "corpus/evaluate"

    def _test_and_build(self) -> None:
        self._step(sys.executable, "-B", "-m", "unittest", "tests/test_formula.py")
        shutil.copytree(self.source / "formula", self.out / "formula")

    def _program(self) -> list[str | Path]:
        return [sys.executable, self.source / "fuzz/evaluate.py"]


class CargoFuzz(_LibFuzzerFamily):
    seeds = "fuzz/corpus/decode"

    def _test_and_build(self) -> None:
        shared = self.out.with_name("target")
        self._step("cargo", "test", f"--target-dir={shared}")
        build = ["cargo", "fuzz", "build", f"--target-dir={shared}", "decode"]
        self._step(*build, **ENV, RUSTFLAGS=RUSTFLAGS, RUSTC_BOOTSTRAP="1")
        shutil.copy(next(shared.glob("*/release/decode")), self.out / "fuzzer")


class Go(Bare):
    """Its inputs are kept in Go's corpus encoding, which a witness is given here."""

    _INPUTS = "testdata/fuzz/FuzzParse"
    _HEADER = b"go test fuzz v1\n"

    def _test_and_build(self) -> None:
        self._step("go", "test", "-c", "-fuzz=.", "-vet=off", "-o", self.out / "fuzzer")
        self._step(self.out / "fuzzer")

    def _run(self, folder: str, *flags: str, **env: str) -> subprocess.CompletedProcess[bytes]:
        argv = [self.out / "fuzzer", *flags]
        return subprocess.run(argv, cwd=folder, env=os.environ | env, capture_output=True)

    def passes(self, data: bytes) -> bool:
        if not data.startswith(self._HEADER):
            data = self._HEADER + b'[]byte("%s")\n' % b"".join(b"\\x%02x" % byte for byte in data)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, self._INPUTS).mkdir(parents=True)
            Path(folder, self._INPUTS, "input").write_bytes(data)
            return self._run(folder, "-test.run=FuzzParse/input").returncode == 0

    def first_failure(self, seconds: float, seed: int) -> bytes | None:
        flags = ["-test.run=^$", "-test.fuzz=.", "-test.fuzzcachedir=cache", "-test.parallel=1"]
        # Go's minimizer would spend much of so short a run on inputs that pass.
        flags += [f"-test.fuzztime={seconds:.2f}s", "-test.fuzzminimizetime=0"]
        with tempfile.TemporaryDirectory() as folder:
            done = self._run(folder, *flags, GODEBUG=f"fuzzseed={seed}")
            assert b"now fuzzing" in done.stdout + done.stderr, done
            return next((file.read_bytes() for file in Path(folder, self._INPUTS).glob("*")), None)


ENGINES = {"c": LibFuzzer, "go": Go, "python": Atheris, "rust": CargoFuzz}
