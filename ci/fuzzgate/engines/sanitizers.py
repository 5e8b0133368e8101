"""The sanitizers' run-time options, which every engine gets from here."""

import platform
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from fuzzgate.system import machine, process

_OWN_DEFAULTS = {
    "ASAN_OPTIONS": "detect_odr_violation=0:handle_sigill=1:verify_asan_link_order=0",
    "LSAN_OPTIONS": "",
    "MSAN_OPTIONS": "exit_code=86",  # afl-fuzz insists on these words.
    # Its own format leaves out a module's folder, without which no frame can be symbolized.
    "TSAN_OPTIONS": "report_signal_unsafe=0:stack_trace_format=DEFAULT",
    "UBSAN_OPTIONS": "print_stacktrace=1:report_error_type=1",
}
_OPTION = re.compile(r"""(\w+)=("[^"]*"|'[^']*'|[^\s,:]*)""")
_SIGNALS = ("segv", "sigbus", "sigfpe", "sigill", "sigtrap", "abort")
_ON_STANDARD_ERROR = "halt_on_error=1:exitcode=1:log_path=stderr:color=never"


@dataclass(frozen=True)
class Profile:
    """The options for one way of running a program."""

    defaults: Mapping[str, int]
    """Options that all sanitizers know, and that the target's `env` may change."""
    forced: str


HARNESS = Profile(
    # With 2, a handler that the program installs cannot swallow the crash.
    {f"handle_{name}": 2 for name in _SIGNALS},
    f"{_ON_STANDARD_ERROR}:abort_on_error=0",
)
"""A report is fatal, whole, and on standard error."""

BLACK_BOX = Profile({}, f"{_ON_STANDARD_ERROR}:abort_on_error=1:handle_abort=1")
"""A report ends in a signal, because exit code 1 may well be one of the program's own."""

UNDER_AFL = Profile(
    # A leak is found at exit, which a persistent process reaches on an arbitrary input.
    {"detect_leaks": 0, "malloc_context_size": 0, **{f"handle_{name}": 0 for name in _SIGNALS}},
    "halt_on_error=1:abort_on_error=1:symbolize=0",
)
"""Nobody reads the report, so the program is to die quickly and by a signal."""


def options_in(env: Mapping[str, str]) -> dict[str, str]:
    """The options that `env` gives to any sanitizer."""
    return dict(_OPTION.findall(":".join(env.get(name, "") for name in _OWN_DEFAULTS)))


def sanitizer_environment(
    env: Mapping[str, str], profile: Profile = HARNESS, **defaults: int
) -> dict[str, str]:
    """`env` with our options around its own. `defaults` adds to the profile's."""
    given = options_in(env)
    # Symbolizing in the process costs more than the rest of a crash, but suppressions need it.
    common = {"symbolize": int("suppressions" in given), **profile.defaults, **defaults}
    # A runtime reads several variables, and our default in a later one would undo the user's value.
    shared = ":".join(f"{name}={given.get(name, value)}" for name, value in common.items())
    options = {
        name: ":".join(filter(None, [own, shared, env.get(name), profile.forced]))
        for name, own in _OWN_DEFAULTS.items()
    }
    return {**env, **options}


def libfuzzer_malloc_limit(env: Mapping[str, str], limit_mb: int) -> dict[str, int]:
    """A sanitizer refuses a huge block at once; libFuzzer sees it after its shadow is written."""
    if "allocator_may_return_null" in options_in(env):
        return {}
    return {"allocator_may_return_null": 0, "max_allocation_size_mb": limit_mb}


def with_short_allocation_stacks(env: Mapping[str, str]) -> dict[str, str]:
    return {**env, "ASAN_OPTIONS": f"{env.get('ASAN_OPTIONS', '')}:malloc_context_size=2"}


def for_reader(env: Mapping[str, str], sanitizer: str, given: Collection[str]) -> dict[str, str]:
    """For a person's own run: with named frames, and no options of other sanitizers."""
    used = {"ASAN_OPTIONS", "UBSAN_OPTIONS", f"{sanitizer[0].upper()}SAN_OPTIONS", *given}
    return {
        name: value.replace("symbolize=0", "symbolize=1") if name in _OWN_DEFAULTS else value
        for name, value in env.items()
        if name in used or name not in _OWN_DEFAULTS
    }


def under_debugger(env: Mapping[str, str]) -> dict[str, str]:
    """A report ends in a signal. The search for leaks cannot run in a traced process."""
    forced = "abort_on_error=1:handle_abort=0:detect_leaks=0"
    return {**env, **{name: f"{env[name]}:{forced}" for name in _OWN_DEFAULTS if name in env}}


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
