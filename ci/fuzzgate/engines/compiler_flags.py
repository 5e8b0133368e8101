"""How clang is to compile a target."""

CLANG_PACKAGES = ("clang", "libclang-rt-dev", "llvm")

# Frame pointers and no tail calls keep every caller in the stack that names a bug. The
# LLVM options stop two `abort()` calls from becoming one with no line; `-Wp,` hands them over as
# one word, which libtool keeps whole and a link step does not warn about.
DEBUG_FLAGS = (
    "-O1 -g -fno-omit-frame-pointer -fno-optimize-sibling-calls"
    " -Wp,-mllvm,-enable-tail-merge=false,-mllvm,-simplifycfg-sink-common=false"
    " -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION"
)
SANITIZER_FLAGS = {
    "address": "-fsanitize=address -fsanitize-address-use-after-scope",
    "undefined": "-fsanitize=undefined -fno-sanitize-recover=undefined",
    "memory": "-fsanitize=memory -fsanitize-memory-track-origins",
    "thread": "-fsanitize=thread",
    "none": "",
}
