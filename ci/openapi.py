"""Reduces GitHub's OpenAPI description to what the tests' fake of GitHub answers."""

import json
import re
import subprocess
import tarfile
import tempfile
from pathlib import Path
from typing import Any

PACKAGE = "@octokit/openapi@24.0.0"
OPERATIONS = [
    "actions/delete-artifact",
    "actions/download-artifact",
    "actions/get-workflow",
    "actions/list-artifacts-for-repo",
    "actions/list-workflow-run-artifacts",
    "actions/list-workflow-runs",
    "actions/list-workflow-runs-for-repo",
    "code-scanning/get-sarif",
    "code-scanning/upload-sarif",
    "git/create-commit",
    "issues/create",
    "issues/create-comment",
    "issues/get",
    "issues/list-comments",
    "issues/list-for-repo",
    "issues/update",
    "issues/update-comment",
    "pulls/create",
    "pulls/list",
    "pulls/update",
    "repos/get",
    "users/get-authenticated",
]

_MEMBER = "package/generated/api.github.com.json"


def install(file: Path) -> None:
    source = [PACKAGE, *OPERATIONS]
    if file.exists() and json.loads(file.read_bytes())["source"] == source:
        return
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["npm", "pack", "--silent", PACKAGE], cwd=folder, check=True)
        with tarfile.open(next(Path(folder).glob("*.tgz"))) as archive:
            whole = next(json.load(archive.extractfile(m)) for m in archive if m.name == _MEMBER)
    unfinished = file.with_suffix(".tmp")
    unfinished.write_text(json.dumps({"source": source, **reduced(whole)}))
    unfinished.replace(file)


def reduced(whole: dict[str, Any]) -> dict[str, Any]:
    operations = {
        operation["operationId"]: {"method": method.upper(), "path": path, **operation}
        for path, methods in whole["paths"].items()
        for method, operation in methods.items()
        if operation["operationId"] in OPERATIONS
    }
    components: dict[str, dict[str, Any]] = {}
    unread = [operations]
    while unread:
        for kind, name in re.findall(r'"#/components/(\w+)/([^"/]+)"', json.dumps(unread.pop())):
            if name not in components.setdefault(kind, {}):
                components[kind][name] = whole["components"][kind][name]
                unread.append(components[kind][name])
    return {"operations": operations, "components": components}
