"""How clang is to compile a target."""

CLANG_PACKAGES = ("clang", "libclang-rt-dev", "llvm")

# These stop two `abort()` calls from becoming one with no line. `-Wp,` hands them over as one
# word, which libtool keeps whole and a link step does not warn about.
_UNMERGED = "-Wp,-mllvm,-enable-tail-merge=false,-mllvm,-simplifycfg-sink-common=false"
# Newer releases of clang made errors of these. OSS-Fuzz turns them back into warnings too.
_ONLY_WARNINGS = (
    "deprecated-declarations",
    "implicit-function-declaration",
    "implicit-int",
    "incompatible-function-pointer-types",
    "int-conversion",
    "vla-cxx-extension",
)

# Frame pointers and no tail calls keep every caller in the stack that names a bug.
DEBUG_FLAGS = (
    f"-O1 -g -fno-omit-frame-pointer -fno-optimize-sibling-calls {_UNMERGED}"
    " -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION -Wno-unknown-warning-option "
) + " ".join(f"-Wno-error={warning}" for warning in _ONLY_WARNINGS)

# With `-fno-sanitize-recover`, UBSan would ignore suppressions. `halt_on_error` makes it fatal.
SANITIZER_FLAGS = {
    "address": "-fsanitize=address -fsanitize-address-use-after-scope",
    "undefined": "-fsanitize=undefined",
    "memory": "-fsanitize=memory -fsanitize-memory-track-origins",
    "thread": "-fsanitize=thread",
    "none": "",
}


def clang_variables(flags: str, cc: str = "clang", cxx: str = "clang++") -> dict[str, str]:
    return {
        "CC": cc,
        "CXX": cxx,
        "CFLAGS": flags,
        "CXXFLAGS": flags,
        # Scripts often pass the flags twice, and clang 14 refuses a repeated LLVM option. This
        # edits each command line: quietly, remove every such word and add one.
        "CCC_OVERRIDE_OPTIONS": f"# x{_UNMERGED} +{_UNMERGED}",
    }
