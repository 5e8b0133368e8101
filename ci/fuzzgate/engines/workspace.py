"""Where legs are built: folders, environment and scripts, each shared build made once."""

import glob
import itertools
import os
import re
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import filelock

from fuzzgate.engines.build_log import run_logged
from fuzzgate.engines.incremental.build import IsolatedBuild
from fuzzgate.engines.incremental.listing import Listing, top_of
from fuzzgate.engines.incremental.recipe import Recipe, Script
from fuzzgate.engines.incremental.source_copy import remove
from fuzzgate.engines.values import BuildSettings
from fuzzgate.model.catalog import Leg
from fuzzgate.model.errors import ToolError
from fuzzgate.model.events import BuildOutput, Emit
from fuzzgate.system import disk, process, temporary
from fuzzgate.system.checkout import Checkout
from fuzzgate.system.files import make_ignored_folder, sha256, user_cache

R = TypeVar("R")

# Inherited, these would hide a failure, or let a target speak for the job or use its secrets.
_WITHHELD = re.compile(
    r"(A|UB|L|M|T|HWA)SAN_OPTIONS|AFL_.*|RUST_BACKTRACE|RUST_LIBFUZZER_DEBUG_PATH"
    r"|PYTHONFAULTHANDLER|PYTHONOPTIMIZE|PYTHONINSPECT"
    r"|GITHUB_(TOKEN|OUTPUT|ENV|PATH|STATE|STEP_SUMMARY)|GH_TOKEN|ACTIONS_.*_TOKEN|FUZZGATE_.*KEY"
    r"|ANTHROPIC_API_KEY|GIT_(DIR|WORK_TREE|INDEX_FILE)"
)


class Workspace:
    """The builds of one checkout, for the length of one run."""

    def __init__(self, checkout: Checkout, emit: Emit = lambda _: None) -> None:
        self.checkout = checkout
        self.emit = emit
        self._isolated: list[IsolatedBuild] = []
        self._cleanup = ExitStack()
        self._results: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = defaultdict(threading.Lock)
        self._guard = threading.Lock()

    def __enter__(self) -> Self:
        make_ignored_folder(self.checkout.state)
        # Outside the checkout, whose path may have spaces that some engines cannot take.
        self.scratch = Path(self._cleanup.enter_context(temporary.folder())).resolve()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        with self._cleanup:
            if isinstance(error, ToolError | OSError):
                disk.require_writable()  # Before the scratch folder goes, and makes room.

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

    def build_folder(self, identity: object, *, keeps_out: bool = False) -> Path:
        """A folder that lasts between runs, and that no other run uses while this one does."""
        name = sha256(repr(identity).encode())[:12]
        return self.once(("folder", name), lambda: self._claim(name, keeps_out))

    def _claim(self, name: str, keeps_out: bool) -> Path:
        for slot in itertools.count():
            folder = self.checkout.state / "build" / f"{name}-{slot}"
            (folder / "work").mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(folder / "lock", timeout=0, thread_local=False)
            with suppress(filelock.Timeout):
                self._cleanup.enter_context(lock)
                break
        # A binary from an earlier run must not pass for today's, unless a recipe vouches for it.
        if not keeps_out:
            remove(folder / "out")
        (folder / "out").mkdir(exist_ok=True)
        return folder

    def isolated_build(self, folder: Path, recipe: Recipe) -> IsolatedBuild:
        def make() -> IsolatedBuild:
            root = self.checkout.root
            top = top_of(self.checkout) if recipe.home(root) is None else root
            listing = self.once(("listing", top), lambda: Listing(self.checkout, top))
            self._isolated.append(build := IsolatedBuild(folder, listing, root, recipe))
            return build

        return self.once(("isolated", folder), make)

    def as_checked_out(self, log: str) -> str:
        """With the user's own files in place of the copies that were compiled."""
        for build in self._isolated:
            log = build.as_checked_out(log)
        return log


class Builder:
    """One leg's place in the workspace."""

    def __init__(self, workspace: Workspace, leg: Leg, settings: BuildSettings) -> None:
        target = leg.target
        self.workspace = workspace
        self.checkout = workspace.checkout
        self.root = workspace.checkout.root
        self.leg = leg
        self._settings = settings
        self.recipe = settings.recipe or (Script(target.build) if target.build else None)
        self._identity = settings.identity_of(leg)
        self._folder = workspace.build_folder(self._identity, keeps_out=bool(self.recipe))
        self.out = self._folder / "out"
        """Holds only what today's sources give."""
        self.work = self._folder / "work"
        """Kept between runs, for incremental builds."""
        self.source = self.root
        """Where the catalog's paths start: in the build's copy, once it has written there."""
        self.cwd = self.path(target.dir)
        self.isolated: IsolatedBuild | None = None
        """The recipe's build, once it is done."""
        self.isolated_check: IsolatedBuild | None = None
        """The target's own `check`, once it has run in a copy of the checkout."""
        self.log = ""
        """The output of the steps that this leg's build took."""
        self.cleanup = ExitStack()
        """Closed as soon as the leg is done, so that 500 legs never hold 500 servers."""
        workspace.at_end(self.cleanup.close)

    def follow_recipe(self) -> None:
        if not self.recipe:
            return
        self.isolated = self._isolate(self._folder, self.recipe, "the build")
        if self.isolated.products:
            self.source = self.isolated.root
        self.cwd = self.out if self._settings.runs_in_out else self.path(self.leg.target.dir)

    def check_with(self, script: str) -> None:
        """Apart from the build, which must link nothing that the check has compiled."""
        if not self.recipe:
            self.step(process.shell(script), "the check")
            return
        folder = self.workspace.build_folder((self._identity, script), keeps_out=True)
        self.isolated_check = self._isolate(folder, Script(script), "the check")

    def _isolate(self, folder: Path, recipe: Recipe, what: str) -> IsolatedBuild:
        build = self.workspace.isolated_build(folder, recipe)
        places = {"OUT": str(folder / "out"), "WORK": str(folder / "work"), "SRC": str(build.root)}
        cwd = build.root / _expand(self.leg.target.dir, places)
        env = self._environment(self._settings.variables, places) | {"PWD": str(cwd)}
        logs = []

        def execute(command: process.Command) -> str:
            logs.append(self._run(command, what))
            return logs[-1]

        def make() -> str:
            ran = build.make(cwd, env, self.leg.target.env, execute)
            return "".join(logs) if ran else f"Nothing has changed since {what} last ran.\n"

        self.log += self.workspace.once(("made", folder), make)
        return build

    def expand(self, text: str, quote: Callable[[str], str] = str) -> str:
        """Replace `$OUT`, `$WORK` and `$SRC`, with or without braces."""
        return _expand(text, self._places(), quote)

    def path(self, written: str) -> Path:
        return self.source / self.expand(written)

    def glob(self, pattern: str) -> list[Path]:
        """Matches are the user's own files, unless only the build has them."""
        expanded = self.expand(pattern, glob.escape)
        matches = glob.glob(expanded, root_dir=self.source, recursive=True)  # noqa: PTH207

        def own(path: Path) -> Path:
            mine = self.root / os.path.relpath(path, self.source)
            return mine if path.is_relative_to(self.source) and mine.exists() else path

        return [own(self.source / match) for match in sorted(matches)]

    def has_made(self, file: Path) -> bool:
        """Whether it lies in `$WORK`, `$OUT`, the build's copy or its build tree."""
        return file.resolve().is_relative_to(self._folder)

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
        return self._environment(defaults or {}, self._places())

    def _environment(self, defaults: Mapping[str, str], places: dict[str, str]) -> dict[str, str]:
        env = {name: value for name, value in os.environ.items() if not _WITHHELD.fullmatch(name)}
        if head := self.checkout.base_of:
            own = re.compile(rf"(?<![^:=\s]){re.escape(str(head.root))}(?![^/:\s])")
            # The PATH stays: tools are today's, also when they are installed inside the checkout.
            moved = {k: own.sub(lambda _: str(self.root), v) for k, v in env.items() if k != "PATH"}
            env |= moved
        env |= {"PWD": str(self.cwd), "SANITIZER": self.leg.sanitizer, **places}
        env |= {"PYTHONDONTWRITEBYTECODE": "1", **defaults}
        return env | {name: _expand(value, places) for name, value in self.leg.target.env.items()}

    def step(
        self,
        argv: Sequence[str | Path],
        what: str,
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        error: type[ToolError] = ToolError,
    ) -> str:
        """Run a build step once for all the legs that share this build, and give its output."""

        def run() -> str:
            variables = self.environment(self._settings.variables)
            command = process.Command(argv, cwd or self.cwd, {**variables, **(env or {})})
            try:
                return self._run(command, what)
            except ToolError as failure:
                raise error(str(failure), failure.log) from failure

        log = self.workspace.once((self.out, cwd, *argv), run)
        self.log += log
        return log

    def _run(self, command: process.Command, what: str) -> str:
        own_files = self.workspace.as_checked_out

        def tell(text: str, seconds: float) -> None:
            self.workspace.emit(BuildOutput(self.leg.name, own_files(text), seconds))

        try:
            return own_files(run_logged(command, what, tell))
        except ToolError as error:
            # Go, Cargo and Maven also write to the user's own folders.
            disk.require_writable(user_cache())
            raise ToolError(own_files(str(error)), own_files(error.log)) from error

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A fresh folder with a plain path, removed afterwards."""
        folder = tempfile.TemporaryDirectory(dir=self.workspace.scratch, ignore_cleanup_errors=True)
        with folder, disk.blamed():
            yield Path(folder.name)

    @contextmanager
    def as_files(self, inputs: Iterable[bytes]) -> Iterator[list[Path]]:
        """A scratch file for each input, in their order, removed afterwards."""
        with self.scratch() as folder:
            files = []
            for number, data in enumerate(inputs):
                files.append(folder / str(number))
                files[-1].write_bytes(data)
            yield files

    def require_base_program(self, path: Path) -> None:
        """On the base, refuse a program that the base's own build cannot have made."""
        places = (self.root, self.checkout.state)
        if self.checkout.base_of and not any(map(path.resolve().is_relative_to, places)):
            raise ToolError(f"{path} is outside the earlier commit's files, so it is not its code")

    def _places(self) -> dict[str, str]:
        return {"OUT": str(self.out), "WORK": str(self.work), "SRC": str(self.source)}


def _expand(text: str, places: Mapping[str, str], quote: Callable[[str], str] = str) -> str:
    variable = r"\$(?:(OUT|WORK|SRC)\b|\{(OUT|WORK|SRC)\})"
    return re.sub(variable, lambda found: quote(places[found[1] or found[2]]), text)
