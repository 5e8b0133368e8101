"""Finds each harness a build, by trying the project's script and then its build systems."""

import mmap
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from fuzzgate.engines.build_systems import Plan
from fuzzgate.engines.build_systems.dockerfile import Dockerfile
from fuzzgate.engines.build_systems.oss_fuzz import not_provided, project_setting
from fuzzgate.engines.build_systems.project import Project
from fuzzgate.engines.build_systems.survey import Survey, project_folders
from fuzzgate.engines.conventions import companions, is_alone, safe_name, text_of
from fuzzgate.engines.discovery import Discovery, Progress
from fuzzgate.engines.libfuzzer import LibFuzzerTarget
from fuzzgate.engines.libfuzzer.companions import keys_beside
from fuzzgate.engines.libfuzzer.engine import BUILD_SYSTEMS, ENGINE
from fuzzgate.engines.libfuzzer.linking import Linker
from fuzzgate.engines.workspace import Builder, Workspace
from fuzzgate.model.catalog import Leg
from fuzzgate.model.errors import FIRST_ERROR, ToolError
from fuzzgate.system.checkout import Checkout
from fuzzgate.system.machine import find_tool
from fuzzgate.system.sources import SourceTree

_SCRIPT = re.compile(r"(?:^|/)(?:build|[\w-]*oss[_-]?fuzz[\w-]*)\.sh$")
_SIGNS = (b"LLVMFuzzerTestOneInput", b"max_total_time")
# MemorySanitizer needs the instrumented system libraries that only OSS-Fuzz's image has.
_SANITIZERS = ("address", "undefined")


def with_builds(
    tree: SourceTree, guesses: Sequence[Discovery], progress: Progress
) -> list[Discovery]:
    with ExitStack() as cleanup:
        return list(_Adoption(tree, guesses, progress, cleanup).entries())


class _Adoption:
    def __init__(
        self, tree: SourceTree, guesses: Sequence[Discovery], progress: Progress, cleanup: ExitStack
    ) -> None:
        self._tree, self._say, self._emit, self._cleanup = (
            tree,
            progress.say,
            progress.emit,
            cleanup,
        )
        self._linker = Linker(tree)
        self._guesses = {guess.file: guess for guess in guesses}
        self._waiting = dict(self._guesses)
        self._unproven: dict[str, Discovery] = {}
        """The first entry for each harness that did not build here, though it may elsewhere."""

    def entries(self) -> Iterator[Discovery]:
        if script := self._script():
            yield from self._take(self._from_script(script))
        # Make comes last: a survey runs it, and it is often only a front for the others.
        for systems in (BUILD_SYSTEMS[:-1], BUILD_SYSTEMS[-1:]):
            for survey in sorted(self._surveys(systems), key=lambda s: -len(s.plan.targets)):
                yield from self._take(self._from_survey(survey))
        for file, guess in self._waiting.items():
            unproven = self._unproven.get(file)
            yield guess if unproven is None or self._builds(guess) else unproven

    @cached_property
    def _workspace(self) -> Workspace:
        return self._cleanup.enter_context(Workspace(Checkout.around(self._tree.root), self._emit))

    def _take(self, found: Sequence[Discovery]) -> Sequence[Discovery]:
        for one in found:
            self._waiting.pop(one.file, None)
        return found

    def _try(self, keys: Mapping[str, object]) -> tuple[Path, str]:
        """Gives `$OUT` and what went wrong. The first run of the catalog can reuse the build."""
        target = LibFuzzerTarget.model_validate({"engine": "libfuzzer", **keys})
        leg = replace(Leg.all_of("init", target)[0], name="init")
        builder = Builder(self._workspace, leg, ENGINE.build_settings(leg, target))
        if missing := [p for p in ENGINE.toolchain(target).programs if not find_tool(p)]:
            return Path("/nonexistent"), f"{missing[0]} is not installed"
        try:
            builder.follow_recipe()
        except ToolError as error:
            return builder.out, _cause(error)
        return builder.out, ""

    def _builds(self, guess: Discovery) -> bool:
        return not self._try({"build": guess.keys["build"]})[1]

    def _entry(self, name: str, file: str, keys: Mapping[str, object], note: str = "") -> Discovery:
        around = companions(self._tree, name, file, alone=is_alone(file, [*self._guesses]))
        is_named_apart = file in self._guesses and name != PurePosixPath(file).stem
        source = {"source": file} if is_named_apart else {}
        return Discovery(name, file, {**source, **keys, **around}, note)

    def _note_failure(self, file: str, keys: Mapping[str, object], problem: str, name: str) -> None:
        note = f"it does not build here, so check its entry with `fuzzgate doctor`: {problem}"
        self._unproven.setdefault(file, self._entry(name, file, keys, note))

    # An OSS-Fuzz or ClusterFuzzLite script:

    def _script(self) -> str | None:
        """ClusterFuzzLite's first, since it is the one that builds a checkout."""
        scripts = filter(self._builds_c_fuzzers, filter(_SCRIPT.search, self._tree.files))
        return min(scripts, key=lambda script: "clusterfuzzlite" not in script, default=None)

    def _builds_c_fuzzers(self, script: str) -> bool:
        text = text_of(self._tree, script)
        links = re.search(r"LIB_FUZZING_ENGINE|-lFuzzingEngine|-fsanitize=\S*fuzzer", text)
        is_placed = re.search("clusterfuzzlite|oss[_-]?fuzz", script)
        language = project_setting(self._tree.root / script, "language")[:1]
        is_c = language[0] in ("c", "c++") if language else self._guesses or links
        return bool(is_c and (is_placed or (links and re.search(r"\$\{?OUT\b", text))))

    def _from_script(self, script: str) -> list[Discovery]:
        self._say(f"running {script} in a copy of the checkout")
        keys = {"oss_fuzz": script, **_container_keys(self._tree.root / script)}
        out, problem = self._try(keys)
        programs = _fuzzers_in(out, [*self._guesses])
        if problem or not programs:
            problem = problem or "it left no libFuzzer program in $OUT"
            self._say(f"{script} cannot be used as it is: {problem}")
            for file, guess in self._guesses.items():
                self._note_failure(file, keys, problem, guess.name)
            return []
        if lacking := not_provided(out):
            self._say(f"{script} ran without {', '.join(lacking)}, from outside the repository")
        return [self._scripted(out, name, file or script, keys) for name, file in programs.items()]

    def _scripted(self, out: Path, program: str, file: str, keys: dict[str, object]) -> Discovery:
        """What the script provides stays out of the catalog, and so follows the script."""
        name, provided = safe_name(program), set(keys_beside(out, program))
        entry = self._entry(
            name, file, keys if name == program else {**keys, "binary": f"$OUT/{program}"}
        )
        if (out / f"{program}.options").exists():
            provided |= entry.keys.keys() - {*keys, "source", "binary", "dict", "seeds", "corpus"}
        provided |= {"corpus"} if "seeds" in provided else set()
        return replace(entry, keys={k: v for k, v in entry.keys.items() if k not in provided})

    # A build system:

    def _surveys(self, systems: Sequence[type[Project]]) -> Iterator[Survey]:
        for system in systems:
            for folder in project_folders(system, self._tree, [*self._waiting]):
                below = (f for f in self._waiting if PurePosixPath(f).is_relative_to(folder))
                names = {file: self._waiting[file].name for file in below}
                survey = Survey(system, folder, names, self._linker.needs)
                self._say(f"asking {system.title} about the project in {folder}/")
                if problem := self._run_survey(survey):
                    self._say(f"{system.title} gave no answer: {problem}")
                    plan = Plan(source=folder, harnesses={n: [f] for f, n in names.items()})
                    keys = _plan_keys(system, plan)
                    for file, name in names.items():
                        self._note_failure(file, keys, problem, name)
                    continue
                yield survey
                if not survey.plan.harnesses:
                    return

    def _run_survey(self, survey: Survey) -> str:
        if missing := [p for p in ("clang", *survey.system.programs) if not find_tool(p)]:
            return f"{missing[0]} is not installed"
        leg = Leg.all_of("init", target := LibFuzzerTarget(engine="libfuzzer"))[0]
        settings = replace(ENGINE.build_settings(leg, target), recipe=survey)
        # Elsewhere, so that it is never taken for done already.
        checkout = Checkout(self._tree.root, self._workspace.scratch / "surveys")
        try:
            with Workspace(checkout, self._emit) as workspace:
                Builder(workspace, leg, settings).follow_recipe()
        except ToolError as error:
            return _cause(error)
        return ""

    def _from_survey(self, survey: Survey) -> list[Discovery]:
        programs = {name: file for name, file in survey.programs.items() if file in self._waiting}
        if not programs:
            return []
        self._say(f"building {', '.join(programs)} with {survey.system.title}")
        plan = _only(survey.plan, [*programs])
        tried = [(plan, *self._try(_plan_keys(survey.system, plan)))]
        if tried[0][2] and plan.libraries:
            wider = plan.model_copy(update={"libraries": []})
            tried.append((wider, *self._try(_plan_keys(survey.system, wider))))

        def built_in(out: Path) -> list[str]:
            return [name for name in programs if (out / name).exists()]

        plan, out, problem = max(tried, key=lambda attempt: len(built_in(attempt[1])))
        built = built_in(out)
        for name in programs.keys() - built:
            self._say(f"{name} does not build with {survey.system.title}: {problem}")
            keys = _plan_keys(survey.system, _only(plan, [name]))
            self._note_failure(programs[name], keys, problem, name)
        keys = _plan_keys(survey.system, _only(plan, built))
        return [self._entry(name, programs[name], keys) for name in built]


def _cause(error: ToolError) -> str:
    """`init` shows no log, so an error that quotes no line of it gets the last one."""
    last = error.log.rstrip().rpartition("\n")[2]
    return str(error) if FIRST_ERROR in error.log or not last else f"{error}: {last}"


def _only(plan: Plan, programs: Sequence[str]) -> Plan:
    targets = [name for name in plan.targets if safe_name(name) in programs]
    harnesses = {name: words for name, words in plan.harnesses.items() if name in programs}
    libraries = plan.libraries if harnesses else []
    return plan.model_copy(
        update={"targets": targets, "harnesses": harnesses, "libraries": libraries}
    )


def _plan_keys(system: type[Project], plan: Plan) -> dict[str, Any]:
    return {system.key: plan.model_dump(exclude_defaults=True)}


def _container_keys(script: Path) -> dict[str, object]:
    image, setup = Dockerfile.beside(script) or Dockerfile(), []
    if image.packages:
        packages = shlex.join(image.packages)
        setup.append(f"sudo apt-get update -qq && sudo apt-get install -y {packages}")
    if image.python_packages:
        setup.append(f"python -m pip install {shlex.join(image.python_packages)}")
    sanitizers = [name for name in _SANITIZERS if name in project_setting(script, "sanitizers")]
    keys = {"setup": "\n".join(setup), "sanitizers": sanitizers}
    return {key: value for key, value in keys.items() if value}


def _fuzzers_in(out: Path, harnesses: Sequence[str]) -> dict[str, str | None]:
    """By OSS-Fuzz's own test. Each comes with the harness that its debug information names."""
    found = {}
    for program in sorted(out.glob("*")):
        if not (program.is_file() and os.access(program, os.X_OK) and program.stat().st_size):
            continue
        with program.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as elf:
            if elf[:4] == b"\x7fELF" and all(elf.find(sign) >= 0 for sign in _SIGNS):
                found[program.name] = _harness_of(program.name, elf, harnesses)
    return found


def _harness_of(program: str, elf: mmap.mmap, harnesses: Sequence[str]) -> str | None:
    def likeness(harness: str) -> tuple[int, bool]:
        path = PurePosixPath(harness)
        endings = ("/".join(path.parts[start:]) for start in range(len(path.parts)))
        named = {e for e in endings for c in "/\0" if elf.find(os.fsencode(f"{c}{e}\0")) >= 0}
        return len(named), path.stem == program

    best = max(harnesses, key=likeness, default=None)
    return best if best and any(likeness(best)) else None
