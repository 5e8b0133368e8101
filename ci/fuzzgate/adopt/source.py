"""Where the workflows and the noxfile install fuzzgate from. Never a name in a registry."""

import json
import re
from dataclasses import dataclass, field
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from fuzzgate.model.errors import UsageError
from fuzzgate.system import git

ANY_SOURCE = "git+https://HOST/OWNER/fuzzgate@COMMIT"

_EXAMPLE = f"--source {ANY_SOURCE}"
_URL = re.compile(r"(?:git\+(?:https?|ssh|file)|https?|file)://[\w.~:/?#@!&()*+,=%\[\]-]+", re.A)
_ON_GITHUB = re.compile(
    r"git\+https://github\.com/([\w.-]+/[\w.-]+?)(?:\.git)?/?@([\w./+-]+)", re.A
)


class Place(NamedTuple):
    repository: str
    ref: str


@dataclass(frozen=True)
class Source:
    text: str
    """An argument for pip: a URL, or a path that starts at the repository's root with `.`."""
    is_unpushed: bool = field(default=False, compare=False)

    @classmethod
    def given(cls, text: str, root: Path) -> "Source":
        text = re.sub(r"^fuzzgate\s*@\s*", "", text.strip())
        if _URL.fullmatch(text):
            if _without_login(text) != text:
                raise UsageError("--source holds a login, which would be committed. Leave it out.")
            return cls(text)
        if re.search(r"^\.|/|\.whl$", text) and "://" not in text and Path(text).exists():
            return cls._of_path(Path(text).resolve(), root)
        raise UsageError(
            f"--source must be a URL or an existing path, and `{text}` is neither. Whoever owns a "
            f"name in a registry could run code in your workflows. Try {_EXAMPLE}"
        )

    @classmethod
    def installed(cls, root: Path) -> "Source":
        """From the record that installers keep of a direct URL (PEP 610)."""
        records = (found.read_text("direct_url.json") for found in distributions(name="fuzzgate"))
        if record := next(filter(None, records), None):
            return cls.of_record(json.loads(record), root)
        raise UsageError(f"this fuzzgate does not know where it came from. Say it: {_EXAMPLE}")

    @classmethod
    def of_record(cls, record: dict[str, Any], root: Path) -> "Source":
        url, inner = _without_login(record["url"]), record.get("subdirectory")
        if commit := record.get("vcs_info", {}).get("commit_id"):
            return cls(f"git+{url}@{commit}" + (f"#subdirectory={inner}" if inner else ""))
        if url.startswith("file:"):
            path = Path(unquote(urlsplit(url).path))
            return cls._of_clone(path, root) or cls._of_path(path, root)
        digest = record.get("archive_info", {}).get("hashes", {}).get("sha256")
        fragment = [f"{k}={v}" for k, v in (("sha256", digest), ("subdirectory", inner)) if v]
        return cls("#".join(filter(None, [url, "&".join(fragment)])))

    @classmethod
    def _of_clone(cls, path: Path, root: Path) -> "Source | None":
        if path.is_relative_to(root) or not (path / ".git").exists():
            return None
        origin = git.ask(path, "config", "--get", "remote.origin.url")
        # A runner has no SSH key, and a public repository needs none.
        origin = re.sub(r"^(?:ssh://)?git@([^:/]+)[:/]", r"https://\1/", origin)
        url = _without_login(origin) if origin.startswith("http") else path.as_uri()
        pushed = git.ask(path, "for-each-ref", "--contains=HEAD", "refs/remotes", "refs/tags")
        return cls(f"git+{url}@{git.commit_of(path)}", is_unpushed=not pushed)

    @classmethod
    def _of_path(cls, path: Path, root: Path) -> "Source":
        inside = path.relative_to(root).as_posix() if path.is_relative_to(root) else ""
        if re.fullmatch(r"[\w./+-]+", inside, re.A):
            return cls("." if inside == "." else f"./{inside}")
        return cls(path.as_uri())

    @property
    def is_local(self) -> bool:
        return self.text.startswith(("file:", "git+file:"))

    @property
    def requirement(self) -> str:
        """For a noxfile's header. pip reads `file:NAME` as relative to where nox runs."""
        return f"fuzzgate @ {'file:' * self.text.startswith('.')}{self.text}"

    @property
    def is_fixed(self) -> bool:
        """Whether it names a commit or a hash, and so always gives the same fuzzgate."""
        return bool(re.search(r"@[0-9a-f]{40}\b|sha256=[0-9a-f]{64}", self.text))

    @property
    def on_github(self) -> Place | None:
        """Where its reusable workflows are."""
        found = _ON_GITHUB.fullmatch(self.text)
        return Place(found[1], found[2]) if found else None

    def is_same(self, other: "Source | None") -> bool:
        return other is not None and (self.on_github or self) == (other.on_github or other)


def _without_login(url: str) -> str:
    return re.sub(r"^((?:git\+)?https?://)[^/]*@", r"\1", url)
