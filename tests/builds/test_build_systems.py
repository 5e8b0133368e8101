"""`init` asks CMake, Meson or Make how to build each harness."""

import pytest

from fuzzgate.adopt.discovery import unlisted
from fuzzgate.engines.libfuzzer.engine import ENGINE
from fuzzgate.store.catalog import load_catalog

HARNESS = """
    #include "parse.h"
    int LLVMFuzzerTestOneInput(const unsigned char *data, unsigned long size) {
      return parse(data, size + WIDTH - GENERATED) & 0;
    }
"""
# Each replaces `$CFLAGS` or makes errors of warnings, and links its own harness to a `main`.
BUILD_FILES = {
    "cmake": {
        "CMakeLists.txt": """
            cmake_minimum_required(VERSION 3.13)
            project(demo C)
            set(CMAKE_C_FLAGS "-Wall -Werror")
            option(DEMO_TESTS "" ON)
            option(DEMO_FUZZERS "" OFF)
            if(DEMO_TESTS)
              find_package(NotInstalled REQUIRED)
            endif()
            configure_file(src/config.in config.h)
            add_library(demo src/parse.c)
            target_compile_definitions(demo PUBLIC WIDTH=3)
            target_include_directories(demo PUBLIC src ${CMAKE_BINARY_DIR})
            if(DEMO_FUZZERS)
              add_executable(fuzz_demo fuzz/own.c fuzz/driver.c)
              target_link_libraries(fuzz_demo demo)
            endif()
        """
    },
    "meson": {
        "meson_options.txt": "option('fuzzers', type: 'boolean', value: false)",
        "meson.build": """
            project('demo', 'c', default_options: ['werror=true'])
            add_project_arguments('-DWIDTH=3', language: 'c')
            configure_file(input: 'src/config.in', output: 'config.h', copy: true)
            demo = library('demo', 'src/parse.c', include_directories: 'src')
            if get_option('fuzzers')
              executable('fuzz_demo', 'fuzz/own.c', 'fuzz/driver.c',
                         link_with: demo, include_directories: 'src')
            endif
        """,
    },
    "make": {
        "Makefile": "CC = gcc\nCFLAGS = -Wall -Werror -DWIDTH=3 -I.\n"
        "libdemo.a: src/parse.o\n\tar rc $@ $^\nsrc/parse.o: config.h\n"
        "config.h: src/config.in\n\tcp $< $@\n"
    },
    "autotools": {
        "configure.ac": """
            AC_INIT([demo], [1])
            AM_INIT_AUTOMAKE([foreign subdir-objects])
            AC_PROG_CC
            AC_PROG_RANLIB
            AC_CONFIG_FILES([Makefile config.h:src/config.in])
            AC_OUTPUT
        """,
        "Makefile.am": """
            lib_LIBRARIES = libdemo.a
            libdemo_a_SOURCES = src/parse.c
            AM_CPPFLAGS = -DWIDTH=3
        """,
    },
}
FOREIGN = {"foreign": ["fuzz/foreign.cc"]}


@pytest.mark.parametrize(
    ("system", "key", "wanted"),
    [
        pytest.param(
            "cmake",
            "cmake",
            {"options": ["-DDEMO_TESTS=OFF", "-DDEMO_FUZZERS=ON"], "targets": ["fuzz_demo"]},
            marks=pytest.mark.needs("cmake", "ninja"),
        ),
        pytest.param(
            "meson",
            "meson",
            {"options": ["-Dfuzzers=true"], "targets": ["fuzz_demo"], "harnesses": FOREIGN},
            marks=pytest.mark.needs("meson", "ninja"),
        ),
        pytest.param("make", "make", {"libraries": ["libdemo.a"]}, marks=pytest.mark.needs("make")),
        pytest.param(
            "autotools",
            "make",
            {"libraries": ["libdemo.a"]},
            marks=pytest.mark.needs("make", "automake"),
        ),
    ],
)
@pytest.mark.needs("clang")
def test_every_harness_reaches_the_library_with_its_flags(project, init, system, key, wanted):
    if system == "autotools":  # They refuse a path with a space.
        project.root = project.root.rename(project.root.with_name("project"))
    for name, text in BUILD_FILES[system].items():
        project.write(name, text)
    project.write("src/config.in", "#define GENERATED 3\n")
    project.write("src/parse.h", '#include "config.h"\nint parse(const void *, unsigned long);')
    project.write(
        "src/parse.c",
        """
        #include "parse.h"
        int parse(const void *data, unsigned long size) {
          int unused;
          return size == WIDTH ? ((const char *)data)[size] : 0;
        }
        """,
    )
    project.write("fuzz/own.c", HARNESS)
    project.write("fuzz/foreign.cc", f'extern "C" {{\n{HARNESS}}}')
    project.write("fuzz/driver.c", "int main(void) { return 0; }")
    init()
    catalog = load_catalog(project.root)
    assert len(catalog.targets) == 2 and unlisted(project.root, catalog) == []
    for name, target in catalog.targets.items():
        assert getattr(target, key).model_dump(include=set(wanted)) == wanted
        assert key in ENGINE.toolchain(target).debian_packages
        project.write(f"corpus/{name}/three", b"abc")
    assert project.read("fuzz/targets.yml").count("libraries") == 1
    result = project.run("replay", expect=1)
    assert [leg["verdict"] for leg in result.report["targets"]] == ["fail", "fail"]
    assert result.finding["location"]["file"] == "src/parse.c"
    project.edit("src/parse.c", "[size]", "[0]")
    project.run("replay", expect=0)
    assert "config.h" not in project.git("status", "--short")
