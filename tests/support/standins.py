"""Stand-ins for the actions that the workflows use, as strict as the real ones.

act runs this file as `standins.py ACTION PHASE`. Artifacts and caches are kept in the folder that
STANDIN_STORE names. It imports only the standard library, to start quickly.
"""

import fnmatch
import glob
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import time
from pathlib import Path

_CACHE = "path key restore-keys enableCrossOsArchive fail-on-cache-miss lookup-only"
INPUTS = {
    "checkout": "ref token persist-credentials path fetch-depth lfs submodules",
    "setup-python": "python-version python-version-file cache architecture",
    "upload-artifact": "name path if-no-files-found retention-days overwrite include-hidden-files",
    "download-artifact": "name path pattern merge-multiple run-id github-token",
    "cache": _CACHE,
    "cache/restore": _CACHE,
    "cache/save": "path key upload-chunk-size enableCrossOsArchive",
}
"""Of the real actions' inputs, those that the stand-ins accept."""

_FORBIDDEN = r'[":<>|*?\r\n]'


def given(name, default=""):
    return os.environ.get(f"INPUT_{name.upper()}", "").strip() or default


def store(*parts):
    return Path(os.environ["STANDIN_STORE"], *parts)


def entries(folder):
    """The descriptions of the artifacts or caches in a folder, newest first."""
    described = (json.loads(file.read_text()) for file in folder.glob("*/about.json"))
    return sorted(described, key=lambda about: -about["id"])


def add_entry(folder, fill, **about):
    number = time.time_ns() // 1000
    (folder / str(number)).mkdir(parents=True)
    fill(folder / str(number) / "content")
    about = {"id": number, "created": time.time(), **about}
    (folder / str(number) / "about.tmp").write_text(json.dumps(about))
    (folder / str(number) / "about.tmp").rename(folder / str(number) / "about.json")
    return number


def checkout():
    assert given("persist-credentials") == "false", "the stand-in has no credentials to persist"
    depth = [] if given("fetch-depth") == "0" else [f"--depth={given('fetch-depth', '1')}"]
    commit, ref = os.environ["GITHUB_SHA"], os.environ["GITHUB_REF"]
    branch = ["-B", ref.removeprefix("refs/heads/")] if ref.startswith("refs/heads/") else []
    branches = [] if depth else ["+refs/heads/*:refs/remotes/origin/*"]
    for arguments in (
        ["init", "-q", "-b", "master"],
        ["remote", "add", "origin", os.environ["STANDIN_ORIGIN"]],
        ["fetch", "-q", *depth, "origin", commit, *branches],
        ["checkout", "-q", *branch, commit],
    ):
        subprocess.run(["git", *arguments], check=True)


def output(name, value):
    with Path(os.environ["GITHUB_OUTPUT"]).open("a") as outputs:
        print(f"{name}={value}", file=outputs)


def setup_python():
    assert re.fullmatch(r"3\.\d+", given("python-version"))
    print(f"Set up Python {given('python-version')}")
    with Path(os.environ["GITHUB_PATH"]).open("a") as path:
        print(os.environ["STANDIN_PYTHON"], file=path)
    output("python-path", f"{os.environ['STANDIN_PYTHON']}/python")
    # A virtual environment cannot move, and only act gives each job another RUNNER_TEMP.
    shutil.copytree(os.environ["RUNNER_TEMP"], os.environ["STANDIN_TEMP"], dirs_exist_ok=True)
    with Path(os.environ["GITHUB_ENV"]).open("a") as env:
        print(f"RUNNER_TEMP={os.environ['STANDIN_TEMP']}", file=env)


def _of_this_run():
    """Or of another, which a download can name if it has a token."""
    run = given("run-id") if given("github-token") else os.environ["GITHUB_RUN_ID"]
    return [about for about in entries(store("artifacts")) if about["run"] == run]


def upload_artifact():
    name, root = given("name", "artifact"), Path(given("path"))
    files = [path.relative_to(root) for path in root.rglob("*") if path.is_file()]
    if given("include-hidden-files") != "true":
        files = [file for file in files if not re.search(r"(^|/)\.", str(file))]
    assert not re.search(rf"{_FORBIDDEN}|[/\\]", name), f"forbidden character in {name}"
    assert not any(re.search(_FORBIDDEN, str(file)) for file in files), "forbidden character"
    assert 1 <= int(given("retention-days", "90")) <= 90
    assert files or given("if-no-files-found") != "error", "no files"
    if not files or fnmatch.fnmatchcase(name, os.environ.get("STANDIN_LOSE", "")):
        return
    assert not os.environ.get("STANDIN_FULL"), "Artifact storage quota has been hit"
    for earlier in (about for about in _of_this_run() if about["name"].lower() == name.lower()):
        assert given("overwrite") == "true", f"{name} exists already"
        shutil.rmtree(store("artifacts", str(earlier["id"])))

    def fill(content):
        for file in files:
            (content / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(root / file, content / file)

    origin = json.loads(os.environ["STANDIN_RUN"])
    add_entry(store("artifacts"), fill, name=name, run=os.environ["GITHUB_RUN_ID"], **origin)


def download_artifact():
    wanted = given("name") or given("pattern", "*")
    found = [about for about in _of_this_run() if fnmatch.fnmatchcase(about["name"], wanted)]
    assert found or not given("name"), f"there is no artifact {wanted}"
    is_flat = given("merge-multiple") == "true" or len(found) == 1
    for about in found:
        folder = Path(given("path", "."), "" if is_flat else about["name"])
        shutil.copytree(store("artifacts", str(about["id"]), "content"), folder, dirs_exist_ok=True)


def _readable_caches():
    """A run reads its own ref's entries first, then the default branch's."""
    same_path = [about for about in entries(store("caches")) if about["path"] == given("path")]
    refs = (os.environ["GITHUB_REF"], "refs/heads/main")
    return [about for ref in refs for about in same_path if about["ref"] == ref]


def _kept_in_place():
    """For a path in RUNNER_TEMP, which all jobs share: the file that stands for its cache entry."""
    if given("path").startswith("/"):
        return Path(os.environ["STANDIN_TEMP"], given("key").replace("/", "_")[-250:])
    return None


def cache_restore():
    output("cache-primary-key", given("key"))
    if entry := _kept_in_place():
        output("cache-hit", "true" if entry.exists() else "")
        return
    caches = _readable_caches()
    keys = [given("key"), *given("restore-keys").split()]
    if found := [about for key in keys for about in caches if about["key"].startswith(key)]:
        with tarfile.open(store("caches", str(found[0]["id"]), "content")) as archive:
            archive.extractall(filter="tar")
        print(f"Cache restored from key: {found[0]['key']}")


def cache_save():
    key, paths = given("key"), glob.glob(given("path"))  # noqa: PTH207
    assert 0 < len(key) <= 512 and "," not in key
    if entry := _kept_in_place():
        entry.touch()
        return
    if not paths or any(about["key"] == key for about in _readable_caches()):
        return

    def fill(content):
        with tarfile.open(content, "w") as archive:
            for path in paths:
                archive.add(path)

    add_entry(store("caches"), fill, key=key, path=given("path"), ref=os.environ["GITHUB_REF"])


def write_actions(folder):
    """A node action for each stand-in, because no other kind can have a post step."""
    for action, inputs in INPUTS.items():
        (folder / action).mkdir(parents=True, exist_ok=True)
        runs = {"using": "node20", "main": "main.js"}
        runs |= {"post": "post.js", "post-if": "success()"} if action == "cache" else {}
        declared = {name: {"description": name} for name in inputs.split()}
        about = {"name": action, "description": action, "inputs": declared, "runs": runs}
        (folder / action / "action.yml").write_text(json.dumps(about))
        for phase in ("main", "post"):
            call = json.dumps([sys.executable, ["-IS", __file__, action, phase]])[1:-1]
            (folder / action / f"{phase}.js").write_text(
                f"process.exit(require('child_process').spawnSync({call}, "
                "{stdio: 'inherit'}).status ?? 1)"
            )


if __name__ == "__main__":
    action, phase = sys.argv[1:]
    accepted = {f"INPUT_{name.upper()}" for name in INPUTS[action].split()}
    assert not (unknown := {n for n in os.environ if n.startswith("INPUT_")} - accepted), unknown
    os.chdir(os.environ["GITHUB_WORKSPACE"])
    if action == "cache":
        action = "cache/restore" if phase == "main" else "cache/save"
    globals()[re.sub("[-/]", "_", action)]()
