"""Go's own fuzzer: `func FuzzX(f *testing.F)`."""

import re
from pathlib import Path

from pydantic import Field, field_validator

from fuzzgate.model.catalog import Target, Text

_SET_BY_FUZZGATE = {
    **dict.fromkeys(["fuzz", "run", "skip", "list"], "use the `func` key"),
    "fuzztime": "use the `smoke_seconds` key",
    "timeout": "use the `timeout` key",
    "parallel": "use `--jobs`",
    "race": "use `sanitizers: [race]`",
    **dict.fromkeys(["c", "o", "overlay", "fuzzcachedir", "count", "cpu", "v"], "leave it out"),
}


class GoTarget(Target):
    known_sanitizers = ("none", "race")
    unread_keys = ("dict", "max_len")

    package: Text = Field(".", description="The package's folder, or its import path.")
    func: str | None = Field(
        None, pattern=r"^Fuzz\w*$", description="The fuzz function; by default the target's name."
    )

    @field_validator("args")
    @classmethod
    def _check_flags(cls, args: list[str]) -> list[str]:
        for flag in args:
            if not (name := re.match(r"--?(?:test\.)?([\w.-]+)(?:=|$)", flag)):
                raise ValueError(f"{flag!r} is not a flag: write each as its own `-name=value`")
            if name[1] in _SET_BY_FUZZGATE:
                raise ValueError(f"fuzzgate sets -{name[1]} itself: {_SET_BY_FUZZGATE[name[1]]}")
        return args

    def folder(self, root: Path) -> Path:
        """The package's. An import path is looked up in the module at `dir`."""
        home = root / self.dir
        manifest = (home / "go.mod").read_bytes() if (home / "go.mod").is_file() else b""
        module = re.search(r'^module\s+"?([^\s"]+)', manifest.decode(errors="replace"), re.M)
        inside = f"{self.package}/".removeprefix(f"{module[1]}/" if module else "")
        places = (home / self.package, root / self.package, home / inside)
        return next(filter(Path.is_dir, places), places[0]).resolve()

    def native_corpus(self, name: str, root: Path) -> Path:
        return self.folder(root) / "testdata/fuzz" / (self.func or name)


TARGET_TYPE = GoTarget
