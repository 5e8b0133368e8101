"""The sanitizers' run-time options."""

import platform
from collections.abc import Mapping
from pathlib import Path

from fuzzgate.system import machine, process

_DEFAULTS = {
    "ASAN_OPTIONS": "detect_odr_violation=0:handle_sigill=1",
    "LSAN_OPTIONS": "",
    "MSAN_OPTIONS": "",
    "TSAN_OPTIONS": "report_signal_unsafe=0",
    "UBSAN_OPTIONS": "print_stacktrace=1:report_error_type=1",
}
# Last, so that they win: a report must be fatal, whole, and on standard error.
_FORCED = "halt_on_error=1:exitcode=1:abort_on_error=0:log_path=stderr:color=never"


def with_malloc_limit(env: Mapping[str, str], limit_mb: int) -> dict[str, str]:
    """ASan refuses a huge block at once; libFuzzer sees it only after its shadow is written."""
    own = env.get("ASAN_OPTIONS", "")
    if "allocator_may_return_null" in own:
        return dict(env)
    limit = f"allocator_may_return_null=0:max_allocation_size_mb={limit_mb}"
    return {**env, "ASAN_OPTIONS": ":".join(filter(None, [limit, own]))}


def sanitizer_environment(env: Mapping[str, str]) -> dict[str, str]:
    """`env` with our options around the ones that the target's `env` gives."""
    # Symbolizing in the process costs more than the rest of a crash, but suppressions need it.
    in_process = any("suppressions=" in env.get(name, "") for name in _DEFAULTS)
    symbolize = f"symbolize={int(in_process)}"
    options = {
        name: ":".join(filter(None, [default, symbolize, env.get(name), _FORCED]))
        for name, default in _DEFAULTS.items()
    }
    return {**env, **options}


def stack_trace_preload(env: Mapping[str, str], cwd: Path) -> dict[str, str]:
    """What gives UBSan's stacks to a program with no sanitizer; nothing if clang lacks them."""
    if not (clang := machine.find_tool("clang")):
        return {}
    # Debian's clang puts the architecture in the file's name, and LLVM's own in its folder's.
    for suffix in (f"-{platform.machine()}", ""):
        question = [clang, f"-print-file-name=libclang_rt.ubsan_standalone{suffix}.so"]
        library = Path(process.run(process.Command(question, cwd, env), timeout=60).log.strip())
        if library.is_absolute():
            return {"LD_PRELOAD": f"{library} {env.get('LD_PRELOAD', '')}"}
    return {}
