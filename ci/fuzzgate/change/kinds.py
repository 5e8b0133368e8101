"""What a file's name says about the ways in which it can reach a target."""

import re

SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".go", ".java", ".kt", ".py", ".rs")
"""A read set can show that such a file is no part of a leg. For any other, doubt remains."""

_BUILD_CODE = re.compile(r"(?:^|/)(?:(?:setup|noxfile|\w*build|\w+customize)\.py|build\.rs)$")
_DOCUMENT = re.compile(
    r"\.(?:md|markdown|rst|adoc|asciidoc)$"
    r"|(?:^|/)(?:README|LICEN[CS]E|COPYING|NOTICE|AUTHORS|CONTRIBUT(?:ING|ORS)|CHANGE(?:S|LOG)"
    r"|ChangeLog|HISTORY|NEWS|TODO)(?:-[A-Z0-9]+)?(?:\.txt)?$"
    r"|(?:^|/)docs?/(?:.*/)?(?!CMakeLists|requirements)[^/]*\.(?:txt|png|jpe?g|gif|svg|pdf)$"
)
_ABOUT_THE_PROJECT = re.compile(
    r"(?i)(?:^|/)(?:readme|licen[cs]e|copying|notice|authors|contribut|change|history|news|release)"
    r"[^/]*$"
)
_DATA_FOLDER = re.compile(
    r"(?:^|/)(?:(?:test[_-]?)?data|fixtures?|corpus|corpora|seeds?|samples?|resources|templates)/"
)
_SCRIPT = re.compile(r"(?i)(?:^|/)(?:(?:gnu)?makefile[\w.]*|justfile)$|\.(?:sh|bash|mk)$")
_BUILD_FILE = re.compile(
    r"(?:^|/)(?:CMakeLists\.txt|meson\.build|configure(?:\.ac)?|BUILD(?:\.bazel)?|pom\.xml)$"
    r"|\.(?:cmake|m4|gradle|kts|bzl|ninja)$"
)
_METADATA = re.compile(
    r"(?:^|/)(?:pyproject\.toml|setup\.(?:py|cfg)|MANIFEST\.in|tox\.ini|noxfile\.py"
    r"|Cargo\.(?:toml|lock)|package(?:-lock)?\.json|go\.(?:mod|sum)|mkdocs\.ya?ml|book\.toml"
    r"|_config\.yml|Doxyfile[\w.]*|CODEOWNERS|docs?/(?:\w+/)?(?:conf\.py|Makefile))$"
)
_HIDDEN = re.compile(r"(?:^|/)\.(?:[^/]+$|github/)")


def is_source(name: str) -> bool:
    return name.endswith(SOURCE_SUFFIXES) and not (_BUILD_CODE.search(name) or _is_data(name))


def is_documentation(name: str) -> bool:
    return bool(_DOCUMENT.search(name)) and not _is_data(name)


def is_about_the_project(name: str) -> bool:
    """Of a document: a package takes its description from such a one, and no code."""
    return bool(_ABOUT_THE_PROJECT.search(name))


def is_shell(name: str) -> bool:
    """In such a file, a path needs no quotes."""
    return bool(_SCRIPT.search(name))


def is_build_script(name: str) -> bool:
    return is_shell(name) or bool(_BUILD_FILE.search(name))


def is_metadata(name: str) -> bool:
    """It names documents for packages, sites and editors, and puts none into a program."""
    is_code = is_build_script(name) or name.endswith(SOURCE_SUFFIXES)
    return bool(_METADATA.search(name) or (_HIDDEN.search(name) and not is_code))


def _is_data(name: str) -> bool:
    return bool(_DATA_FOLDER.search(name))
