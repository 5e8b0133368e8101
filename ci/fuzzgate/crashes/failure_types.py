"""The failure types that have a meaning beyond one runtime, and what each implies."""

import re

from fuzzgate.model.failure import RSS_LIMIT, Failure, Impact, Kind

ABORT = "abort"
ASSERTION = "assertion failure"
EXIT = "unexpected exit"
LEAK = "memory leak"
OUT_OF_MEMORY = "out-of-memory"
STACK_OVERFLOW = "stack-overflow"
UNCAUGHT = "uncaught "
"""Followed by a C++ exception's class."""
WILD_ACCESS = "wild-access"

CONVERSION = r"sto(?:[dfi]|u?ll?|ld)"
"""What `std::stoi` and its relatives say when they throw."""

BAD_ACCESS = "invalid memory access"

# The input decides where a bad index lands, and so which of these checks sees it.
_FAMILIES = {
    **dict.fromkeys(
        (
            "BUS",
            "SEGV",
            WILD_ACCESS,
            "container-overflow",
            "dynamic-stack-buffer-overflow",
            "global-buffer-overflow",
            "heap-buffer-overflow",
            "insufficient-object-size",
            "intra-object-overflow",
            "memcpy-param-overlap",
            "negative-size-param",
            "null-pointer-use",
            "nullptr-after-nonzero-offset",
            "nullptr-with-nonzero-offset",
            "nullptr-with-offset",
            "out-of-bounds-index",
            "pointer-overflow",
            "stack-buffer-overflow",
            "stack-buffer-underflow",
            "strcat-param-overlap",
            "strcpy-param-overlap",
            "strncat-param-overlap",
            "strncpy-param-overlap",
            "unknown-crash",
            "use-after-poison",
        ),
        BAD_ACCESS,
    ),
    "invalid-shift-base": "invalid-shift",
    "invalid-shift-exponent": "invalid-shift",
}

_UNSAFE_WORDS = ("use-after", "-free", "dealloc", "delete", "uninitialized", "overlap", "race")


def family(failure: Failure) -> str:
    """The type as a signature holds it: the same for every input of one bug."""
    if failure.type == RSS_LIMIT and failure.frames:
        return OUT_OF_MEMORY
    if failure.type == f"{UNCAUGHT}std::out_of_range" and re.fullmatch(CONVERSION, failure.message):
        # One unguarded conversion throws either, as the input's number is missing or too long.
        return f"{UNCAUGHT}std::invalid_argument"
    return _FAMILIES.get(failure.type, failure.type)


def is_deliberate(failure: Failure) -> bool:
    """Did a native program stop itself?"""
    return failure.type.startswith((ABORT, ASSERTION, EXIT, UNCAUGHT, "deadly signal"))


def impact(failure: Failure, *, overflows_stack: bool) -> Impact:
    if overflows_stack or failure.kind in (Kind.HANG, Kind.OOM, Kind.LEAK):
        return Impact.DENIAL_OF_SERVICE
    unsafe = failure.type.islower() and any(word in failure.type for word in _UNSAFE_WORDS)
    return Impact.MEMORY_SAFETY if unsafe or family(failure) == BAD_ACCESS else Impact.OTHER
