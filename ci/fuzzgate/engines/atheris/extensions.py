"""Native extensions under AddressSanitizer: how they are built, and how Python then runs."""

import os
import tempfile
from pathlib import Path

from fuzzgate.engines.compiler_flags import DEBUG_FLAGS, SANITIZER_FLAGS
from fuzzgate.engines.coverage import output_of
from fuzzgate.engines.sanitizers import HARNESS, libfuzzer_malloc_limit, sanitizer_environment
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError

_FLAGS = f"{DEBUG_FLAGS} -fsanitize=fuzzer-no-link {SANITIZER_FLAGS['address']}"
_RUNTIME = "asan_with_fuzzer.so"

BUILD_VARIABLES = {
    "CC": "clang",
    "CXX": "clang++",
    "CFLAGS": _FLAGS,
    "CXXFLAGS": _FLAGS,
    "LDSHARED": "clang -shared",
    "LDCXXSHARED": "clang++ -shared",
    # Or a wheel that needs the sanitizer would be left in the user's cache, for other projects.
    "PIP_NO_CACHE_DIR": "1",
    # These build systems strip an extension by default, and its stacks would have no lines.
    "SKBUILD_INSTALL_STRIP": "false",
    "SKBUILD_CMAKE_BUILD_TYPE": "Debug",
}


def with_sanitizer(builder: Builder, python: str, env: dict[str, str]) -> dict[str, str]:
    """The interpreter has no sanitizer, so Atheris's own runtime is loaded ahead of it."""
    folder = output_of(builder, [python, "-c", "import atheris; print(atheris.path())"])
    runtime = Path(folder.splitlines()[-1], _RUNTIME)
    if not runtime.is_file():
        raise ToolError(
            f"this Atheris comes without {_RUNTIME}. Install it from its wheel, "
            "or set `sanitizers: none`."
        )
    # The loader splits a path at its spaces.
    link = Path(tempfile.mkdtemp(dir=builder.workspace.scratch), _RUNTIME)
    link.symlink_to(runtime)
    preload = os.pathsep.join(filter(None, [str(link), env.get("LD_PRELOAD")]))
    # Python's own allocator would hide an overflow of a small object.
    env = {"PYTHONMALLOC": "malloc", **env, "LD_PRELOAD": preload}
    limit = libfuzzer_malloc_limit(env, builder.leg.target.malloc_limit_mb)
    # The interpreter itself frees little at exit.
    return sanitizer_environment(env, HARNESS, detect_leaks=0, **limit)
