"""Edits that change no behaviour, applied to a source file and to the failures recorded on it."""

import random
import re
from dataclasses import replace

from fuzzgate.model.failure import SourceFile
from fuzzgate.syntax import language_of, parse

# None says what its bearer does, and some say the opposite.
NAMES = ["msg", "text", "fail", "require", "xalloc", "check", "grow", "plain", "N", "each"]
TOKEN = re.compile(r"\w+|\S")
FIXED = {"LLVMFuzzerTestOneInput", "test_one_input", "self", "lambda", "_", ""}


class EditedSources:
    """The sources after a seeded choice of edits to one file."""

    def __init__(self, sources, name, seed):
        self.sources, self.name, self.random = sources, name, random.Random(seed)
        lines = list(sources.find(name).lines)
        outline = parse("\n".join(lines), language_of(name))
        functions = [function for function in outline.functions if function.body]
        functions = [function for function in functions if not function.is_closure]
        variables = {name for found in outline.statements for name in found.variables}
        names = sorted(filter(str.isidentifier, (variables | {f.name for f in functions}) - FIXED))
        self.renamed = {old: self._new_name(old) for old in self._some(names)}
        self.touched = set(self.renamed)
        """A site that holds one of these words lies on an edited line."""

        above = [[] for _ in lines]
        for function in self._some(functions):
            self._decorate(function, lines, above)
        for number in self._some(sorted(outline.lines)):
            above[number - 1] += ["", "# if (x) { '" if self.is_python else "/* if (x) { ' */"]
            if not self.is_python and '"' not in lines[number - 1]:
                lines[number - 1] = "\t" + re.sub(r"[(,]", r"\g<0>  ", lines[number - 1].strip())

        self.lines, self.moved = [], {0: 0}
        for number, (added, line) in enumerate(zip(above, lines, strict=True), 1):
            self.lines += map(self._rename, [*added, line])
            self.moved[number] = len(self.lines)

    @property
    def is_python(self):
        return self.name.endswith(".py")

    def _some(self, items):
        return [item for item in items if self.random.random() < 0.4]

    def _new_name(self, old):
        return f"{self.random.choice(NAMES)}_{old[::-1]}".removesuffix("_")

    def _decorate(self, function, lines, above):
        """Gives it an attribute, and an assertion about its first parameter."""
        subject = next((found.name for found in function.parameters if found.name), "1")
        first = function.body[0].line - 1
        if self.is_python:
            above[function.line - 1].append(re.match(" *", lines[function.line - 1])[0] + "@traced")
            above[first].append(re.match(" *", lines[first])[0] + f"assert {subject} is not ...")
            return
        above[function.line - 1].append("__attribute__((noinline))")
        assertion = f"{self.random.choice(['assert', 'MY_ASSERT'])}({subject} != 0);"
        if first >= function.line:
            above[first].append(assertion)
        else:
            lines[first] = lines[first].replace("{", f"{{ {assertion}", 1)
            self.touched.update(re.findall(r"\w+", function.name))

    def _rename(self, code):
        words = r"""(?<!f)"[^"]*"|'[^']*'|(?<!std::)\b\w+"""
        return re.sub(words, lambda word: self.renamed.get(word[0], word[0]), code)

    def find(self, file):
        found = self.sources.find(file)
        return SourceFile(self.name, self.lines) if found and found.path == self.name else found

    def _moved(self, frame):
        line, column = self.moved[frame.line], frame.call_column
        if line and column:
            # Counted from the line's end, since an assertion may be put in near its start.
            old = self.sources.find(self.name).lines[frame.line - 1]
            from_end = len(TOKEN.findall(old[column - 1 :]))
            column = [*TOKEN.finditer(self.lines[line - 1])][-from_end].start() + 1
        return replace(frame, function=self._rename(frame.function), line=line, call_column=column)

    def failure(self, failure):
        """The failure as the edited program would report it."""

        def stack(frames):
            return tuple(self._moved(f) if f.file.endswith(self.name) else f for f in frames)

        return failure and replace(
            failure,
            frames=stack(failure.frames),
            samples=tuple(map(stack, failure.samples)),
            cause=self.failure(failure.cause),
            context=self.failure(failure.context),
        )

    def touches(self, places):
        """Was the line of one of these sites edited, or its function renamed?"""
        texts = (f"{place.function} {place.text.partition(' <- ')[0]}" for place in places)
        return not self.touched.isdisjoint(re.findall(r"\w+", " ".join(texts)))
