"""A first harness in Go."""

import re
from pathlib import PurePosixPath

from fuzzgate.engines.conventions import text_of
from fuzzgate.engines.starter import Candidate, Draft, Starter, candidates, first
from fuzzgate.system.sources import SourceTree

_NAME = "starter_fuzz_test.go"
_HARNESS = """\
package {package}

{imports}

// {summary}
{function}"""
_FUNCTION = """\
func FuzzStarter(f *testing.F) {{
	f.Fuzz(func(t *testing.T, data {type}) {{
		{call}
	}})
}}
"""
_PLACEHOLDER = _FUNCTION.format(type="[]byte", call="json.Valid(data)")
_INPUTS = {
    "[]byte": ("[]byte", "data"),
    "string": ("string", "data"),
    "io.Reader": ("[]byte", "bytes.NewReader(data)"),
}
_PACKAGE = re.compile(r"(?m)^package (\w+)")
_NOT_ALWAYS_BUILT = re.compile(
    r"(?m)^// ?(?:go:|\+)build |_(?:windows|darwin|js|plan9|\w*bsd)\.go$"
)


def draft(tree: SourceTree) -> Draft:
    found = sorted(candidates(tree, (".go",)), key=lambda c: not c.name[:1].isupper())
    if drafted := first(_calling(tree, candidate) for candidate in found):
        return drafted
    summary = "A starter harness. Call your own code in place of json.Valid."
    files = {f"fuzz/{_NAME}": _harness("fuzz", ["encoding/json"], summary, _PLACEHOLDER)}
    module = {} if text_of(tree, "go.mod") else {"fuzz/go.mod": "module fuzz\n\ngo 1.18\n"}
    return Draft(files | module)


def _calling(tree: SourceTree, candidate: Candidate) -> Draft | None:
    function, path = candidate.function, PurePosixPath(candidate.file)
    # Neither a method nor a generic function; a `Must` function panics by design.
    is_plain = function.text.startswith(f"func {function.name}(")
    needed = [p for p in function.parameters if not re.search(rf"\b{p.name}\.\.\.", function.text)]
    if not is_plain or len(needed) != 1 or function.name.lower().startswith("must"):
        return None
    package = _PACKAGE.search(candidate.source)
    is_in_module = any(text_of(tree, str(folder / "go.mod")) for folder in path.parents)
    is_conditional = _NOT_ALWAYS_BUILT.search(f"{candidate.file}\n{candidate.source}")
    if needed[0].type not in _INPUTS or not package or not is_in_module or is_conditional:
        return None
    type, argument = _INPUTS[needed[0].type]
    text = _harness(
        package[1],
        ["bytes"] if argument != "data" else [],
        f"FuzzStarter fuzzes {function.name}. Give it valid inputs with f.Add.",
        _FUNCTION.format(type=type, call=f"{function.name}({argument})"),
    )
    return Draft({str(path.with_name(_NAME)): text}, f"{package[1]}.{function.name}")


def _harness(package: str, imports: list[str], summary: str, function: str) -> str:
    listed = "".join(f'\t"{name}"\n' for name in [*imports, "testing"])
    block = f"import (\n{listed})" if imports else 'import "testing"'
    return _HARNESS.format(package=package, imports=block, summary=summary, function=function)


STARTER = Starter((".go",), draft, _PLACEHOLDER)
