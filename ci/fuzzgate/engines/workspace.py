"""Where legs are built: folders, environment and scripts, each shared build made once."""

import itertools
import os
import re
import shutil
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import filelock

from fuzzgate.engines.values import BuildSettings
from fuzzgate.model.catalog import Leg
from fuzzgate.model.errors import ToolError
from fuzzgate.system import process
from fuzzgate.system.checkout import Checkout
from fuzzgate.system.files import make_ignored_folder, sha256

R = TypeVar("R")

BUILD_TIMEOUT_SECONDS = 3 * 3600

# Inherited, these would hide a failure, or let a target speak for the job or use its secrets.
_WITHHELD = re.compile(
    r"(A|UB|L|M|T|HWA)SAN_OPTIONS|AFL_.*|RUST_BACKTRACE|RUST_LIBFUZZER_DEBUG_PATH"
    r"|PYTHONFAULTHANDLER|PYTHONOPTIMIZE|PYTHONINSPECT"
    r"|GITHUB_(TOKEN|OUTPUT|ENV|PATH|STATE|STEP_SUMMARY)|GH_TOKEN|ACTIONS_.*_TOKEN|FUZZGATE_.*KEY"
    r"|ANTHROPIC_API_KEY"
)


class Workspace:
    """The builds of one checkout, for the length of one run."""

    def __init__(self, checkout: Checkout) -> None:
        self.checkout = checkout
        self._cleanup = ExitStack()
        self._results: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = defaultdict(threading.Lock)
        self._guard = threading.Lock()

    def __enter__(self) -> Self:
        make_ignored_folder(self.checkout.state)
        # Outside the checkout, whose path may have spaces that some engines cannot take.
        scratch = tempfile.TemporaryDirectory(prefix="fuzzgate-", ignore_cleanup_errors=True)
        self.scratch = Path(self._cleanup.enter_context(scratch)).resolve()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def once(self, key: Hashable, make: Callable[[], R]) -> R:
        """The first caller makes it; the others wait, and get its result or its `ToolError`."""
        with self._guard:
            lock = self._locks[key]
        with lock:
            if key not in self._results:
                try:
                    self._results[key] = make()
                except ToolError as error:
                    self._results[key] = error
        result: R | ToolError = self._results[key]
        if isinstance(result, ToolError):
            raise result
        return result

    def at_end(self, close: Callable[[], object]) -> None:
        self._cleanup.callback(close)

    def build_folder(self, identity: object) -> Path:
        """A folder that lasts between runs, and that no other run uses while this one does."""
        name = sha256(repr(identity).encode())[:12]
        return self.once(("folder", name), lambda: self._claim(name))

    def _claim(self, name: str) -> Path:
        for slot in itertools.count():
            folder = self.checkout.state / "build" / f"{name}-{slot}"
            (folder / "work").mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(folder / "lock", timeout=0, thread_local=False)
            with suppress(filelock.Timeout):
                self._cleanup.enter_context(lock)
                break
        # A binary from an earlier run must not pass for today's.
        shutil.rmtree(folder / "out", ignore_errors=True)
        (folder / "out").mkdir()
        return folder


class Builder:
    """One leg's place in the workspace."""

    def __init__(self, workspace: Workspace, leg: Leg, settings: BuildSettings) -> None:
        target = leg.target
        self.workspace = workspace
        self.checkout = workspace.checkout
        self.root = workspace.checkout.root
        self.leg = leg
        self._settings = settings
        shared = (target.engine, target.build, target.dir, target.env, leg.sanitizer)
        folder = workspace.build_folder((*shared, self._settings.identity))
        self.out = folder / "out"
        """Empty at the start of each run."""
        self.work = folder / "work"
        """Kept between runs, for incremental builds."""
        self.cwd = self.path(target.dir)
        self.log = ""
        """The output of the steps that this leg's build took."""
        self.cleanup = ExitStack()
        """Closed as soon as the leg is done, so that 500 legs never hold 500 servers."""
        workspace.at_end(self.cleanup.close)

    def expand(self, text: str, quote: Callable[[str], str] = str) -> str:
        """Replace `$OUT`, `$WORK` and `$SRC`, with or without braces."""
        places = self._places()
        return re.sub(
            r"\$(?:(OUT|WORK|SRC)\b|\{(OUT|WORK|SRC)\})",
            lambda m: quote(places[m[1] or m[2]]),
            text,
        )

    def path(self, written: str) -> Path:
        return self.root / self.expand(written)

    def file(self, written: str, key: str) -> Path:
        path = self.path(written)
        if not path.is_file():
            raise ToolError(
                f"there is no file {written}. Make the build write it, or correct the `{key}` key.",
                self.log,
            )
        return path

    def environment(self, defaults: Mapping[str, str] | None = None) -> dict[str, str]:
        """What was safely inherited, then `defaults`, then the target's `env`."""
        env = {name: value for name, value in os.environ.items() if not _WITHHELD.fullmatch(name)}
        if head := self.checkout.base_of:
            own = re.compile(rf"(?<![^:=\s]){re.escape(str(head.root))}(?![^/:\s])")
            # The PATH stays: tools are today's, also when they are installed inside the checkout.
            moved = {k: own.sub(lambda _: str(self.root), v) for k, v in env.items() if k != "PATH"}
            env |= moved
        env |= {"PWD": str(self.cwd), "SANITIZER": self.leg.sanitizer, **self._places()}
        env |= {"PYTHONDONTWRITEBYTECODE": "1", **(defaults or {})}
        return env | {name: self.expand(value) for name, value in self.leg.target.env.items()}

    def step(
        self,
        argv: Sequence[str | Path],
        what: str,
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
    ) -> str:
        """Run a build step once for all the legs that share this build, and give its output."""

        def run() -> str:
            variables = self.environment(self._settings.variables)
            command = process.Command(argv, cwd or self.cwd, {**variables, **(env or {})})
            done = process.run(command, timeout=BUILD_TIMEOUT_SECONDS)
            if not done.succeeded:
                raise ToolError(f"{what} {done.ending}", done.log)
            return done.log

        log = self.workspace.once((self.out, cwd, *argv), run)
        self.log += log
        return log

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A fresh folder with a plain path, removed afterwards."""
        with tempfile.TemporaryDirectory(
            dir=self.workspace.scratch, ignore_cleanup_errors=True
        ) as d:
            yield Path(d)

    def require_base_program(self, path: Path) -> None:
        """On the base, refuse a program that the base's own build cannot have made."""
        places = (self.root, self.checkout.state)
        if self.checkout.base_of and not any(map(path.resolve().is_relative_to, places)):
            raise ToolError(f"{path} is outside the base's worktree, so it is not the base's code")

    def _places(self) -> dict[str, str]:
        return {"OUT": str(self.out), "WORK": str(self.work), "SRC": str(self.root)}
