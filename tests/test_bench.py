"""The benchmarks run too seldom to notice by themselves that a name in fuzzgate has changed."""

import ast
import inspect
import runpy

import pytest

from support.project import ROOT

FILES = sorted(
    {*ROOT.glob("bench/*.py"), *ROOT.glob("bench/*/*.py")} - {ROOT / "bench/__main__.py"}
)


@pytest.mark.parametrize("file", FILES, ids=lambda file: str(file.relative_to(ROOT)))
def test_a_benchmark_uses_only_names_that_exist(file, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    modules = {
        name: value for name, value in runpy.run_path(file).items() if inspect.ismodule(value)
    }
    missing = [
        ast.unparse(node)
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Attribute)
        and (module := modules.get(ast.unparse(node.value)))
        and not hasattr(module, node.attr)
    ]
    assert not missing
