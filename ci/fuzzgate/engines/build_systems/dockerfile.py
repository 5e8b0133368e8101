"""What the Dockerfile beside an OSS-Fuzz or ClusterFuzzLite script gives that script."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from string import Template

SRC = "/src"

_FOLDERS = {"SRC": SRC, "OUT": "/out", "WORK": "/work"}
_INSTALL = re.compile(r"(apt|apt-get|pip3?|python3? -m pip) (?:-\S+ )*install (.*)")
_HOUSEKEEPING = re.compile(r"(apt|apt-get|rm|chmod|set|cd|true)\b")


@dataclass
class Dockerfile:
    """Paths are the container's."""

    workdir: str = SRC
    project: str | None = None
    """Where it puts the repository."""
    copies: list[tuple[str, str]] = field(default_factory=list)
    """A pattern in the build's context, and where it goes."""
    variables: dict[str, str] = field(default_factory=dict)
    packages: list[str] = field(default_factory=list)
    python_packages: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """Steps that only a container can take."""

    @classmethod
    def beside(cls, script: Path) -> "Dockerfile | None":
        if not (file := script.with_name("Dockerfile")).is_file():
            return None
        image, clones = cls(), dict[str, str]()
        text = re.sub(r"(?m)^\s*#.*\n", "", file.read_text("utf-8-sig", errors="replace"))
        for line in re.sub(r"\\[ \t]*\n", " ", text).splitlines():
            instruction, _, rest = " ".join(line.split()).partition(" ")
            rest = Template(rest).safe_substitute(_FOLDERS | image.variables)
            match instruction.upper():
                case "WORKDIR":
                    image.workdir = image._absolute(rest.strip('"'))
                case "ENV" | "ARG":
                    image._set(_words(rest))
                case "COPY" | "ADD":
                    image._copy(_words(rest))
                case "RUN":
                    clones |= dict(image._run(rest))
        # OSS-Fuzz's own Dockerfiles clone the project, and start the script in it.
        around = (c for c in clones if f"{image.workdir}/".startswith(f"{c}/"))
        if image.project is None and (own := next(around, None) or next(iter(clones), None)):
            image.project = own
            image.left_out.remove(clones[own])
        return image

    def _absolute(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.workdir, path))

    def _set(self, words: list[str]) -> None:
        if len(words) > 1 and "=" not in words[0]:
            words = [f"{words[0]}={' '.join(words[1:])}"]
        self.variables |= dict(word.split("=", 1) for word in words if "=" in word)

    def _copy(self, words: list[str]) -> None:
        *sources, written = [word for word in words if not word.startswith("--")] or [""]
        destination = self._absolute(written)
        is_foreign = any(word.startswith("--from") or "://" in word for word in words)
        if is_foreign or not f"{destination}/".startswith(f"{SRC}/"):
            self.left_out.append(f"COPY {' '.join(words)}")
            return
        for source in map(posixpath.normpath, sources):
            if source == ".":
                self.project = destination
            else:
                self.copies.append((source, destination + "/" * written.endswith("/")))

    def _run(self, script: str) -> Iterator[tuple[str, str]]:
        """Yields the folder and the command of each clone."""
        for command in filter(None, map(str.strip, re.split(r"&&|;", script))):
            if install := _INSTALL.search(command):
                names = [w for w in _words(install[2]) if re.fullmatch(r"\w[\w.+=<>-]+", w)]
                if "apt" in install[1]:
                    self.packages += (name.partition("=")[0] for name in names)
                elif not re.search(r"(^| )(-r|-e|--requirement)\b", install[2]):
                    self.python_packages += names
            elif not _HOUSEKEEPING.match(command):
                self.left_out.append(command)
            if clone := re.match(r"git clone .*?(\S+://\S+|\S+@\S+)(?: ([^-]\S*))?", command):
                folder = clone[2] or posixpath.basename(clone[1].rstrip("/")).removesuffix(".git")
                yield self._absolute(folder), command


def _words(text: str) -> list[str]:
    with suppress(ValueError):
        return [*map(str, json.loads(text))] if text.startswith("[") else shlex.split(text)
    return text.split()
