"""Finding the sanitizers' libraries, with the real clang."""

import os
import platform

import pytest

from fuzzgate.engines.sanitizers import stack_trace_preload

pytestmark = pytest.mark.needs("clang")


@pytest.mark.parametrize("suffix", [f"-{platform.machine()}", ""], ids=["Debian", "LLVM"])
def test_the_handlers_are_found_under_either_name(tmp_path, suffix):
    env = {**os.environ, "CCC_OVERRIDE_OPTIONS": f"#^-resource-dir={tmp_path}"}
    library = tmp_path / f"libclang_rt.ubsan_standalone{suffix}.so"
    assert stack_trace_preload(env, tmp_path) == {}
    library.touch()
    assert stack_trace_preload(env, tmp_path)["LD_PRELOAD"].split() == [str(library)]
