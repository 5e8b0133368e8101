"""C and C++."""

import re

from fuzzgate.crashes import native_log
from fuzzgate.crashes.runtime import Runtime
from fuzzgate.crashes.symbols import function_name
from fuzzgate.model.failure import Frame
from fuzzgate.syntax import Language

_INTERNAL_FUNCTION = re.compile(
    r"""
    (?:std|fuzzer|FuzzedDataProvider)::
    | __ | _IO_ | _Unwind_ | _dl_ | _int_ | operator\ (?:new|delete) | \w*Interceptor
    | (?:
        _start | start_thread | clone3? | asan_thread_start | ExecuteFilesOnyByOne
        | LLVMFuzzerRunDriver | abort | g?signal | raise | _?[eE]xit | pthread_\w+ | syscall
        | (?:m|c|re|v|pv|aligned_)alloc | reallocarray | (?:posix_)?memalign | c?free
        | mem(?:cpy|move|set|cmp|r?chr|mem) | b(?:cmp|copy|zero|search) | qsort(?:_r)?
        | (?:str|stp|wcs)n?(?:len|cpy|cat|cmp|casecmp|dup|r?chr|str|c?spn|pbrk|tok|sep)
        | strto(?:u?ll?|[dfk]|ld|[iu]max) | ato(?:[if]|ll?) | v?(?:f|s|sn|as|d)?(?:print|scan)f
        | (?:printf|scanf)_common | f?(?:read|write|puts|gets|open|close) | (?:nano|u)?sleep
      )$
    """,
    re.VERBOSE,
)
_INTERNAL_FILE = re.compile(
    r"""
    /include/(?:[\w-]+/)?(?:c\+\+|bits)/ | /lib/clang/ | (?:^|/)sysdeps/ | /glibc-
    | compiler-rt/ | libsanitizer/ | libstdc\+\+ | /libcxx(?:abi)?/ | aflpp_driver
    | (?:^|/)(?:[almt]san|ubsan|sanitizer)_\w+\.(?:cpp|cc|inc)
    | ^(?:\./|\w+/\./)(?:assert|csu|debug|elf|libio|malloc|misc|nptl|signal|stdlib|stdio-common)/
    """,
    re.VERBOSE,
)
_INTERNAL_LIBRARY = re.compile(
    r"(?:^|/)(?:lib(?:c|m|dl|rt|pthread|gcc_s|stdc\+\+|c\+\+(?:abi)?|unwind|[almt]san|ubsan)[.-]"
    r"|libclang_rt|ld-linux|ld-musl|linux-vdso|\[vdso|libpython|python3[\d.]*$"
    r"|\w+_with_fuzzer|atheris/[^/]+\.so$)"
)
_DEPENDENCY_FILE = re.compile(
    r"(?:^|/)(?:third[_-]?party|3rdparty|vendor(?:ed)?|_deps|subprojects|usr/(?:local/)?include)"
    r"/([\w+-]+)"
)
_SHARED_LIBRARY = re.compile(r"(?:^|/)(lib[\w+-]+)[\d.]*\.so\b")
_RAISES = re.compile(
    r"""
    (?:std)?(?:::)?(?:throw|abort|terminate|_?[eE]xit|raise|rethrow_exception|throw_with_nested)\b
    | __builtin_(?:trap|unreachable|abort) | assert\((?:0|false|!")
    | \*\([\w ]+\*\)(?:0|NULL|nullptr)=
    """,
    re.VERBOSE,
)


def is_internal(frame: Frame) -> bool:
    return bool(
        _INTERNAL_FUNCTION.match(function_name(frame.function))
        or _INTERNAL_FILE.search(frame.file)
        or _INTERNAL_LIBRARY.search(frame.module)
    )


def dependency(frame: Frame) -> str:
    found = _DEPENDENCY_FILE.search(frame.file) or _SHARED_LIBRARY.search(frame.module)
    return found[1].removesuffix("-src") if found else ""


RUNTIME = Runtime(
    readers=native_log.READERS,
    language=Language.CPP,
    is_internal=is_internal,
    dependency=dependency,
    raises=_RAISES,
    asserts=re.compile(r"(?:static_)?assert\("),
    function_name=function_name,
    entry=re.compile(r"LLVMFuzzerTestOneInput|main"),
    anonymous=re.compile(r"\$_\d|['{]lambda|\(lambda at|^operator\(\)"),
    separator="::",
)
