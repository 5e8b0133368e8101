"""Runs an OSS-Fuzz or ClusterFuzzLite `build.sh` with the folders and variables of their image."""

import glob
import os
import platform
import posixpath
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template

from fuzzgate.engines.build_systems.dockerfile import SRC, Dockerfile
from fuzzgate.engines.compiler_flags import SANITIZER_FLAGS
from fuzzgate.engines.incremental.recipe import Site
from fuzzgate.model.errors import ToolError
from fuzzgate.system import git
from fuzzgate.system.files import sha256, user_cache

DEBIAN_PACKAGES = ("cmake", "make", "ninja-build", "pkg-config", "unzip", "zip")
NOT_PROVIDED = ".not-provided"
"""In `$OUT`: what the script could not get, one on each line."""

OSS_FUZZ_SANITIZER_FLAGS = SANITIZER_FLAGS | {
    # Its choice, less the unsigned overflows that it silences and `function`, which C lacks.
    "undefined": "-fsanitize=array-bounds,bool,builtin,enum,integer-divide-by-zero,null,"
    "object-size,return,returns-nonnull-attribute,shift,signed-integer-overflow,unreachable,"
    "vla-bound,vptr"
}
ASAN_OPTIONS = "alloc_dealloc_mismatch=0:allocator_may_return_null=1:check_malloc_usable_size=0"
"""Those of its runner that make a report go away."""

# Seeds and dictionaries often come from a second repository. Without them a target still runs.
_TOLERANT_START = r"""
fuzzgate_tolerate() {
  command "$@" && return
  local status=$? word
  [[ $* =~ _seed_corpus|\.dict ]] || return $status
  for word; do
    if [[ $word == "$SRC"/* && $word != "$FUZZGATE_PROJECT"/* && ! -e $word ]]; then
      echo "\$SRC${word#"$SRC"}" >> "$OUT/.not-provided"
      status=0
    fi
  done
  return $status
}
cp() { fuzzgate_tolerate cp "$@"; }
mv() { fuzzgate_tolerate mv "$@"; }
zip() { fuzzgate_tolerate zip "$@"; }
export -f fuzzgate_tolerate cp mv zip
exec bash -eux "$1"
"""


def oss_fuzz_variables(sanitizer_flags: str) -> dict[str, str]:
    return {
        "ARCHITECTURE": platform.machine(),
        "CCC": "clang++",
        "COVERAGE_FLAGS": "-fsanitize=fuzzer-no-link",
        "CXXFLAGS_EXTRA": "",
        "FUZZER_LDFLAGS": "",
        "FUZZING_LANGUAGE": "c++",
        "SANITIZER_FLAGS": sanitizer_flags,
    }


def project_setting(script: Path, key: str) -> list[str]:
    """The words under a key of the `project.yaml` beside it."""
    file = script.with_name("project.yaml")
    text = file.read_text("utf-8-sig", errors="replace") if file.is_file() else ""
    found = re.search(rf"(?m)^{key}:(.*(?:\n(?:[ \t-].*)?)*)", re.sub("#.*", "", text))
    return re.findall(r"[a-z+]+", found[1]) if found else []


@dataclass(frozen=True)
class OssFuzzRecipe:
    script: str
    words: Sequence[str] = ()

    def home(self, root: Path) -> str:
        """The repository's folder below `$SRC`."""
        image = Dockerfile.beside(root / self.script)
        if image and (place := image.project or (image.workdir != SRC and image.workdir)):
            return posixpath.relpath(place, SRC) if f"{place}/".startswith(f"{SRC}/") else root.name
        return _name_in_script(root, self.script)

    def follow(self, site: Site) -> None:
        script = site.root / self.script
        if not script.is_file():
            raise ToolError(f"there is no script {self.script}. Correct the `oss_fuzz` key.")
        image = Dockerfile.beside(script) or Dockerfile(workdir="")
        folder = _without_spaces(site.out.parent)
        src, project = folder / "src", folder / site.root.relative_to(site.out.parent)
        missing = list(_lay_out(image, script.parent, site.root, src))
        # OSS-Fuzz runs the copy in `$SRC`, and a script may look for files beside itself.
        has_copy = script.name == "build.sh" and (src / script.name).is_file()
        start = src / script.name if has_copy else project / self.script
        inside = posixpath.relpath(image.workdir or "/", SRC)
        cwd = project if inside.startswith("..") else src / inside
        cwd.mkdir(parents=True, exist_ok=True)
        env = {"SRC": str(src), "OUT": str(folder / "out"), "WORK": str(folder / "work")}
        env |= {"FUZZGATE_PROJECT": str(project), **_legacy_engine(site)}
        env["FUZZING_LANGUAGE"] = next(iter(project_setting(script, "language")), "c++")
        for name, value in image.variables.items():
            value = re.sub(r"(?<![\w./])/(src|out|work)\b", lambda f: env[f[1].upper()], value)
            env[name] = Template(value).safe_substitute({**site.env, **env})
        try:
            site.run("bash", "-c", _TOLERANT_START, "bash", start, cwd=cwd, **env)
        except ToolError as error:
            if not (steps := [*image.left_out, *missing]):
                raise
            lacking = f"fuzzgate did not take these steps of the Dockerfile: {'; '.join(steps)}"
            raise ToolError(f"{error}. {lacking}", error.log) from error


def not_provided(out: Path) -> list[str]:
    file = out / NOT_PROVIDED
    return [*dict.fromkeys(file.read_text(errors="replace").splitlines())] if file.exists() else []


def _name_in_script(root: Path, script: str) -> str:
    """Its Dockerfile is in OSS-Fuzz's repository, so only its own text tells."""
    file = root / script
    text = file.read_text(errors="replace") if file.is_file() else ""
    paths = re.findall(r"""\$\{?SRC\}?["']?/([\w.-]+)["']?/?([\w.-]*)""", text)
    if any((root / folder).exists() and not (root / inner).exists() for folder, inner in paths):
        return "."
    origin = Path(git.ask(root, "remote", "get-url", "origin")).stem
    folders = [folder for folder, _ in paths if "." not in folder or folder == root.name]
    known = (folder for folder in folders if folder.lower() in (root.name.lower(), origin.lower()))
    fitting = (folder for folder, inner in paths if inner and (root / inner).exists())
    return next((name for names in (known, fitting, folders) for name in names), "project")


def _lay_out(image: Dockerfile, beside: Path, root: Path, src: Path) -> Iterator[str]:
    """Yields the copies that have no source."""
    for pattern, place in image.copies:
        # ClusterFuzzLite builds its image from the root, and OSS-Fuzz from the script's folder.
        contexts = (root, beside) if ".clusterfuzzlite" in beside.parts else (beside, root)
        found = (glob.glob(f"{glob.escape(str(c))}/{pattern}") for c in contexts)  # noqa: PTH207
        if not (sources := next(filter(None, found), [])):
            yield f"COPY {pattern}"
        destination = src / posixpath.relpath(place, SRC)
        for source in map(Path, sources):
            is_into = source.is_file() and (place.endswith("/") or destination.is_dir())
            copy = destination / source.name if is_into else destination
            if copy.resolve() == source.resolve():
                continue
            copy.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, copy, copy_function=shutil.copy, dirs_exist_ok=True)
            else:
                shutil.copy(source, copy)


def _legacy_engine(site: Site) -> dict[str, str]:
    """Older scripts link `-lFuzzingEngine`."""
    library = site.objects / "libFuzzingEngine.a"
    # Debian's clang puts the architecture in the file's name, and LLVM's own in its folder's.
    for suffix in (f"-{platform.machine()}", ""):
        if not library.exists():
            runtime = site.run("clang", f"-print-file-name=libclang_rt.fuzzer{suffix}.a").strip()
            if Path(runtime).is_absolute():
                library.symlink_to(runtime)
    path = os.pathsep.join(filter(None, [str(site.objects), site.env.get("LIBRARY_PATH")]))
    return {"LIB_FUZZING_ENGINE_DEPRECATED": str(library), "LIBRARY_PATH": path}


def _without_spaces(folder: Path) -> Path:
    """These scripts seldom quote a path. The link lasts, since a program may record it."""
    if re.fullmatch(r"[\w./+@=-]+", str(folder)):
        return folder
    link = user_cache() / "links" / sha256(bytes(folder))[:16]
    link.parent.mkdir(parents=True, exist_ok=True)
    if not link.is_symlink():
        link.symlink_to(folder)
    return link
