"""A first harness in Java."""

import re

from fuzzgate.engines.starter import Candidate, Draft, Starter, candidates, first
from fuzzgate.system.sources import SourceTree

_FILE = "fuzz/StarterFuzzer.java"
_HARNESS = "/** {summary} */\npublic class StarterFuzzer {{\n{function}}}\n"
_FUNCTION = """\
  public static void fuzzerTestOneInput(byte[] data) {{
    try {{
      {call};
    }} catch (IllegalArgumentException rejected) {{
      // Catch only the exceptions that the code documents: any other is a finding.
    }} catch (RuntimeException error) {{
      if (error.getClass().getName().startsWith("java.")) throw error;
    }} catch (Exception declared) {{
      // A checked exception is part of the method's contract.
    }}
  }}
"""
_TEXT = "new String(data, java.nio.charset.StandardCharsets.UTF_8)"
_PLACEHOLDER = """\
  public static void fuzzerTestOneInput(byte[] data) {
    int lines = 0;
    for (byte each : data) {
      if (each == '\\n') lines++;
    }
  }
"""
_INPUTS = {
    "byte[]": "data",
    "String": _TEXT,
    "CharSequence": _TEXT,
    "InputStream": "new java.io.ByteArrayInputStream(data)",
    "Reader": f"new java.io.StringReader({_TEXT})",
    "ByteBuffer": "java.nio.ByteBuffer.wrap(data)",
}


def draft(tree: SourceTree) -> Draft:
    summary = "A starter harness. Call your own code in place of the loop."
    placeholder = Draft({_FILE: _HARNESS.format(summary=summary, function=_PLACEHOLDER)})
    return first(map(_calling, candidates(tree, (".java",)))) or placeholder


def _calling(candidate: Candidate) -> Draft | None:
    function, owner = candidate.function, candidate.function.parent
    types = [parameter.type for parameter in function.parameters]
    if len(types) != 1 or types[0] not in _INPUTS or owner is None or owner.parent:
        return None
    modifiers, of_class = (set(re.findall(r"\w+", s.text.split("(")[0])) for s in (function, owner))
    package = re.search(r"(?m)^package +([\w.]+)", candidate.source)
    name = f"{package[1]}.{owner.name}" if package else owner.name
    has_constructor = re.search(rf"(?m)^[\w \t]*\b{owner.name}\s*\(.*\{{", candidate.source)
    is_plain = not has_constructor or re.search(rf"public {owner.name}\s*\(\)", candidate.source)
    can_be_made = is_plain and "class" in of_class and "abstract" not in of_class
    if "public" not in modifiers & of_class or function.name == owner.name:
        return None
    if "static" not in modifiers and not can_be_made:
        return None
    receiver = name if "static" in modifiers else f"new {name}()"
    call = f"{receiver}.{function.name}({_INPUTS[types[0]]})"
    callee = f"{name}.{function.name}"
    text = _HARNESS.format(summary=f"Fuzzes {callee}.", function=_FUNCTION.format(call=call))
    # In its module, whose build then gives the class path.
    module = re.match(r"(.*/)src/main/", candidate.file)
    return Draft({(module[1] if module else "") + _FILE: text}, callee)


STARTER = Starter((".java",), draft, _PLACEHOLDER)
