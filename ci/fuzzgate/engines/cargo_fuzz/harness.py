"""A program built by cargo-fuzz."""

from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from fuzzgate.crashes.rust_log import mark_standard_library
from fuzzgate.engines.cargo_fuzz import DEBUG_PATH
from fuzzgate.engines.cargo_fuzz.crate import Crate
from fuzzgate.engines.libfuzzer.counters import CounterWatch
from fuzzgate.engines.libfuzzer.hangs import HangWatch
from fuzzgate.engines.libfuzzer.native import NativeHarness
from fuzzgate.engines.sanitizers import stack_trace_preload
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.failure import Failure
from fuzzgate.system import process

_LONGEST_DEBUG_FORM = 64 * 1024


class RustHarness(NativeHarness):
    runtime = "rust"
    how_to_instrument = "Build it with cargo-fuzz, and with no CARGO_ENCODED_RUSTFLAGS set."

    def __init__(self, builder: Builder, crate: Crate) -> None:
        is_bare = crate.sanitizer == "none"
        # Without them a hang has no stack, and a stack overflow dies before its input is saved.
        handlers = stack_trace_preload(builder.environment(), builder.cwd) if is_bare else {}
        # A sanitizer prints the stack for less. Backtraces in error values would slow every run.
        backtrace = "full" if is_bare and not handlers else "0"
        defaults = {"RUST_BACKTRACE": backtrace, "RUST_LIB_BACKTRACE": "0", **handlers}
        preloaded = builder.environment(handlers).get("LD_PRELOAD", "")
        library = builder.workspace.once("panic stacks", lambda: _panic_stacks_library(builder))
        defaults["LD_PRELOAD"] = f"{library} {preloaded}".strip()
        super().__init__(builder, crate.build(), defaults)
        sanitizer = "no" if is_bare else crate.sanitizer
        self.facts = replace(
            self.facts,
            toolchain=f"cargo-fuzz, {crate.compiler}, {sanitizer} sanitizer",
            source=crate.folder / crate.bin.source,
            lacks_sanitizer=crate.sanitizer != builder.leg.sanitizer,
        )
        if self.facts.lacks_sanitizer:
            self.notices = [
                f"{crate.compiler} comes without AddressSanitizer, so this ran with no sanitizer: "
                "panics are found, but memory errors are not. "
                "Install a toolchain with rustup, or set `sanitizers: none`."
            ]

    def hang_watch(self, timeout: float) -> HangWatch:
        return _RustWatch(timeout, self.symbolizer)

    def decode(self, file: Path) -> str:
        with self.builder.scratch() as scratch:
            form = scratch / "debug"
            form.touch()
            command = self.command([f"-artifact_prefix={scratch}/", file.absolute()], scratch)
            env = {**command.env, DEBUG_PATH: str(form)}
            process.run(replace(command, env=env), timeout=self.target.timeout + 20)
            with form.open(errors="replace") as written:
                text = written.read(_LONGEST_DEBUG_FORM).rstrip()
        # A harness that takes bytes prints them as a list.
        return "" if str(list(file.read_bytes()[:_LONGEST_DEBUG_FORM])).startswith(text) else text


def _panic_stacks_library(builder: Builder) -> Path:
    """In the scratch folder, because `LD_PRELOAD` takes no path with a space."""
    library = builder.workspace.scratch / "panic_stacks.so"
    source = str(files(__package__) / "panic_stacks.c")
    options = ["-shared", "-fPIC", "-fexceptions", "-Wl,--no-as-needed", "-ldl", "-lgcc_s"]
    builder.step(["cc", source, *options, "-o", library], "compiling panic_stacks.c")
    return library


class _RustWatch(CounterWatch):
    def hang(self, last_words: Failure) -> Failure:
        hang = super().hang(last_words)
        samples = tuple(tuple(map(mark_standard_library, stack)) for stack in hang.samples)
        # The signal may strike code with no line, which gets the file of whatever precedes it.
        return replace(hang, frames=samples[0] if samples else hang.frames, samples=samples)
