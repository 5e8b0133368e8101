"""A first harness in Python."""

import ast
import builtins
import re
from contextlib import suppress
from pathlib import PurePosixPath

from fuzzgate import syntax
from fuzzgate.engines.conventions import text_of
from fuzzgate.engines.starter import Candidate, Draft, Starter, candidates, first, product_files
from fuzzgate.system.sources import SourceTree

_FILE = "fuzz/starter.py"
_HARNESS = '''\
"""{summary}"""

import contextlib
import sys

import atheris
{path}
with atheris.instrument_imports():
{imports}


@atheris.instrument_func
{function}

if __name__ == "__main__":
    atheris.Setup(sys.argv, test_one_input)
    atheris.Fuzz()
'''
_FUNCTION = """\
def test_one_input(data: bytes) -> None:
    # Suppress only the exceptions that the code documents: any other is a finding.
    with contextlib.suppress({expected}):
        {call}
"""
_PLACEHOLDER = _FUNCTION.format(expected="ValueError, RecursionError", call="json.loads(data)")
_TEXT = 'data.decode(errors="replace")'
_NAMED_AS_TEXT = re.compile(r"s|.*(?:text|str|string|line|source|src|content|expr|value|doc|input)")
_NAMED_AS_BYTES = re.compile(r"b|.*(?:data|bytes|buf|buffer|blob|payload|packet|raw)")
_USED_AS_BYTES = re.compile(r"""\bb["']|\.decode\(|\bunpack|from_bytes|BytesIO""")
_USED_AS_TEXT = re.compile(r"""\.(?:\w*split|\w*strip|\w+swith|replace|find)\(["']|\.encode\(""")


def draft(tree: SourceTree) -> Draft:
    summary = "A starter harness. Import your own code in place of `json`, and call it below."
    text = _HARNESS.format(
        summary=summary, path="", imports="    import json", function=_PLACEHOLDER
    )
    drafts = (_calling(tree, candidate) for candidate in candidates(tree, (".py",)))
    return first(drafts) or Draft({_FILE: text})


def _calling(tree: SourceTree, candidate: Candidate) -> Draft | None:
    home, module = _module(tree, candidate.file)
    is_public = not candidate.name.startswith("_") and candidate.function.parent is None
    if not (is_public and module and (argument := _argument(candidate.function))):
        return None
    own = _own_exceptions(tree, module.partition(".")[0])
    raised = re.findall(r"\braise (\w+Error)\b", candidate.source)
    usual = [name for name in raised if hasattr(builtins, name) and name != "AssertionError"]
    expected = ", ".join(dict.fromkeys(["ValueError", *sorted(usual), *own]))
    names = {candidate.name: module, **own}
    imports = (f"    from {source} import {name}" for name, source in names.items())
    text = _HARNESS.format(
        summary=f"Fuzzes `{module}.{candidate.name}`.",
        path="" if home in (".", "src") else f"\nsys.path.append({home!r})\n",
        imports="\n".join(sorted(imports)),
        function=_FUNCTION.format(expected=expected, call=f"{candidate.name}({argument})"),
    )
    return Draft({_FILE: text}, f"{module}.{candidate.name}")


def _module(tree: SourceTree, file: str) -> tuple[str, str]:
    """The folder to import it from, and its name there, if it can be imported."""
    path = PurePosixPath(file)
    home = next((p for p in path.parents if f"{p}/__init__.py" not in tree.files), path.parent)
    parts = [part for part in path.relative_to(home).with_suffix("").parts if part != "__init__"]
    return str(home), ".".join(parts) if all(map(str.isidentifier, parts)) else ""


def _argument(function: syntax.Function) -> str:
    """What to pass, if the function needs one argument, and that is bytes or text."""
    with suppress(SyntaxError, ValueError):
        header = ast.parse(f"{function.text}: pass").body[0]
        if not isinstance(header, ast.FunctionDef) or None in header.args.kw_defaults:
            return ""
        parameters = [*header.args.posonlyargs, *header.args.args]
        if parameters and len(parameters) - len(header.args.defaults) <= 1:
            argument = _of_type(parameters[0], function)
            is_lazy = any(token.text == "yield" for s in function.walk() for token in s.tokens)
            return "" if is_lazy else argument
    return ""


def _of_type(parameter: ast.arg, function: syntax.Function) -> str:
    if parameter.annotation:
        written = re.sub(
            r"""['"]|\b\w+\.|^(?:Optional|Union)\[|\]$""", "", ast.unparse(parameter.annotation)
        )
        types = set(re.split(r" *[|,] *", written)) if "[" not in written else set()
        return "data" if "bytes" in types else _TEXT if types & {"str", "AnyStr"} else ""
    body = "\n".join(statement.text for statement in function.walk())
    if _NAMED_AS_BYTES.fullmatch(parameter.arg):
        return _TEXT if _USED_AS_TEXT.search(body) and not _USED_AS_BYTES.search(body) else "data"
    if _NAMED_AS_TEXT.fullmatch(parameter.arg):
        return "data" if _USED_AS_BYTES.search(body) else _TEXT
    return ""


def _own_exceptions(tree: SourceTree, package: str) -> dict[str, str]:
    """The module of each exception that the package derives directly from one of Python's."""
    found: dict[str, str] = {}
    for file in product_files(tree, (".py",)):
        module = _module(tree, file)[1]
        classes = re.findall(r"(?m)^class (\w+)\((\w*(?:Error|Exception))\b", text_of(tree, file))
        if module.partition(".")[0] == package:
            found |= {name: module for name, base in classes if hasattr(builtins, base)}
    return found


STARTER = Starter((".py",), draft, _PLACEHOLDER)
