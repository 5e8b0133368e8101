"""The sanitizers' libraries and options, with the real clang."""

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


def test_a_data_race_is_named_by_its_function(project):
    project.write(
        "race.c",
        """
        #include <pthread.h>
        #include <unistd.h>
        int total;
        void *bump(void *unused) { total++; usleep(50000); return 0; }
        int LLVMFuzzerTestOneInput(const char *data, unsigned long size) {
          pthread_t one, two;
          pthread_create(&one, 0, bump, 0), pthread_create(&two, 0, bump, 0);
          return pthread_join(one, 0) + pthread_join(two, 0);
        }
        """,
    )
    build = '$CC $CFLAGS race.c $LIB_FUZZING_ENGINE -o "$OUT/t"'
    project.catalog({"t": {"engine": "libfuzzer", "build": build, "sanitizers": ["thread"]}})
    assert "data race in bump" in project.run("repro", "t", "race.c", expect=1).stdout
