"""Writes fuzzgate's noxfile, or adds its sessions to the user's."""

import ast
import json
import re
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path

from fuzzgate.adopt import generated
from fuzzgate.adopt.actions import Action, write
from fuzzgate.adopt.generated import NOXFILE
from fuzzgate.adopt.pins import NOXFILE_PIN, text_at
from fuzzgate.adopt.source import Source
from fuzzgate.system.files import write_atomic

_HEADER = re.compile(r"(?m)^# /// script\n(?:#.*\n)*?# ///$")
_DEPENDENCIES = re.compile(r"(?m)^# *dependencies *= *\[")
_FIRST_LINES = re.compile(r"(?:#!.*\n)?(?:#.*coding[:=].*\n)?")
_OUR_SESSIONS = re.compile(
    r"(?m)^def (fuzz_(?:matrix|check|replay|smoke|deep|campaign|coverage|repro|quarantine|report"
    r"|bot|target))\("
)
_REGISTER = "fuzzgate.sessions.register(default=False)"


class _Unsafe(Exception):
    """Why an edit could break the user's own sessions."""


def provide_sessions(root: Path, source: Source, may_edit: Callable[[], bool]) -> Action:
    """`may_edit` is asked only if the user's own noxfile lacks the sessions, and can take them."""
    present = text_at(root / NOXFILE)
    if present is None or generated.is_plain_noxfile(present):
        return write(root, NOXFILE, generated.noxfile(source))
    if re.search(r"(?m)^[^#\n]*\bregister\(", present) and "fuzzgate" in present:
        pinned = NOXFILE_PIN.sub(lambda _: source.requirement, present)
        return Action("kept", NOXFILE) if pinned == present else _replace(root, pinned)
    try:
        extended = _extended(root, present, source)
        if may_edit():
            return _replace(root, extended)
        how = "`fuzzgate init --extend-noxfile` adds what the workflows need. By hand, it is"
    except _Unsafe as reason:
        how = f"`init` cannot extend it, because {reason}. The workflows need"
    lines = textwrap.indent(generated.noxfile(source), "  ")
    return Action(
        "to do",
        f"{NOXFILE} is yours, so it is left as it is. {how} these lines, with the header at the "
        f"top:\n{lines}",
    )


def _extended(root: Path, text: str, source: Source) -> str:
    try:
        module = ast.parse(text)
    except (SyntaxError, ValueError) as error:
        raise _Unsafe(f"Python cannot read it: {error}") from error
    if "\ufffd" in text:
        raise _Unsafe("it is not in UTF-8")
    if taken := _OUR_SESSIONS.search(text):
        raise _Unsafe(f"fuzzgate's session {taken[1]} would replace yours")
    imports = [node for node in module.body if isinstance(node, ast.Import | ast.ImportFrom)]
    if foreign := _other_packages(root, imports):
        raise _Unsafe(f"it imports {foreign[0]}, which the workflows do not install")
    lines = text.rstrip("\n").split("\n")
    lines.insert(imports[-1].end_lineno or 0 if imports else len(lines), "import fuzzgate.sessions")
    return _with_dependency("\n".join([*lines, "", "", _REGISTER, ""]), source)


def _other_packages(root: Path, imports: list[ast.Import | ast.ImportFrom]) -> list[str]:
    names = (
        name.partition(".")[0]
        for node in imports
        for name in (
            [alias.name for alias in node.names]
            if isinstance(node, ast.Import)
            else [node.module or "nox"]
        )
    )
    present = {"nox", "packaging", *sys.stdlib_module_names, *(p.stem for p in root.iterdir())}
    return [name for name in names if name not in present]


def _with_dependency(text: str, source: Source) -> str:
    if not (header := _HEADER.search(text)):
        first_lines = _FIRST_LINES.match(text)
        ours = _HEADER.search(generated.noxfile(source))
        assert first_lines and ours
        return f"{first_lines[0]}{ours[0]}\n{text[first_lines.end() :]}"
    pin = json.dumps(source.requirement, ensure_ascii=False)
    if listed := _DEPENDENCIES.search(text, header.start(), header.end()):
        at, added = listed.end(), f"{pin}," + " " * (text[listed.end()] != "\n")
    else:
        at, added = text.index("\n", header.start()), f'\n# dependencies = ["nox", {pin}]'
    return text[:at] + added + text[at:]


def _replace(root: Path, text: str) -> Action:
    """With the line ends that the file had."""
    file = (root / NOXFILE).resolve()
    write_atomic(file, text.replace("\n", "\r\n") if b"\r\n" in file.read_bytes() else text)
    return Action("updated", NOXFILE)
