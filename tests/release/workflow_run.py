"""Runs the shell steps of a stored workflow here, with the environment that it gives them.

Caches and artifacts are folders. All jobs share one checkout, which each finds clean.
"""

import json
import re
import shutil

from ruamel.yaml import YAML

EXPRESSION = re.compile(r"\$\{\{ (.*?) \}\}")


class WorkflowRun:
    def __init__(self, project, name, env, secrets):
        self.project, self.env, self.secrets = project, env, secrets
        self.workflow = YAML(typ="safe").load(project.read(f".github/workflows/{name}"))
        self.cache = project.root.parent / "cache"
        self.artifacts = project.root.parent / "artifacts"
        self.context = {"github.token": env["GITHUB_TOKEN"], "inputs.seconds": "1"}
        self.outputs = {}
        """By the step's id."""

    def job(self, name, matrix=None, exits=None):
        """Give all that its steps print. `exits` names the steps that do not exit with 0."""
        self.project.git("clean", "-xdffq")
        if matrix:
            (entry,) = json.loads(self.outputs["plan"][matrix])["include"]
            self.context |= {f"matrix.{key}": str(value) for key, value in entry.items()}
        job, printed = self.workflow["jobs"][name], ""
        env = self._expanded(self.workflow["env"] | job.get("env", {}))
        self.context |= {f"env.{key}": value for key, value in env.items()}
        for step in job["steps"]:
            if "uses" in step:
                self._carry_files(step)
            elif step["name"] != "Install fuzzgate" and "== 'failure'" not in step.get("if", ""):
                printed += self._run(step, env, (exits or {}).get(step["name"], 0))
        self.context[f"needs.{name}.result"] = "failure" if exits else "success"
        return printed

    def _run(self, step, env, expect):
        file = self.project.write("../output", b"")
        env = self.env | env | self._expanded(step.get("env", {})) | {"GITHUB_OUTPUT": str(file)}
        shell = ["bash", "-eo", "pipefail", "-c"]
        result = self.project.run(step["run"], program=shell, env=env, expect=expect)
        outputs = dict(line.split("=", 1) for line in file.read_text().splitlines())
        self.outputs[step.get("id")] = outputs
        self.context |= {f"steps.{step.get('id')}.outputs.{k}": v for k, v in outputs.items()}
        return result.output

    def _carry_files(self, step):
        action, given = step["uses"].partition("@")[0], step.get("with", {})
        path = self.project.root / given.get("path", "")
        if action == "actions/cache/restore":
            _copy(self.cache, path)
        elif action == "actions/cache/save":
            assert _copy(path, self.cache)
        elif action == "actions/upload-artifact":
            _copy(path, self.artifacts / self._expand(given["name"]))
        elif action == "actions/download-artifact":
            for artifact in self.artifacts.glob(self._expand(given["pattern"])):
                _copy(artifact, path)

    def _expanded(self, variables):
        return {name: self._expand(value) for name, value in variables.items()}

    def _expand(self, text):
        return EXPRESSION.sub(lambda found: self._value(found[1]), text)

    def _value(self, expression):
        """In the first attempt of a run."""
        if "attempt" in expression:
            return ""
        if secret := re.search(r"secrets\.(\w+)", expression):
            return self.secrets[secret[1]]
        return self.context[expression]


def _copy(source, destination):
    return source.is_dir() and shutil.copytree(source, destination, dirs_exist_ok=True)
