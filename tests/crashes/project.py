"""Source files held in memory, and failures that point into them."""

import textwrap

from fuzzgate.crashes import diagnose
from fuzzgate.model.failure import Failure, Frame, Kind, SourceFile

RUNTIMES = {"py": "python", "go": "go", "rs": "rust", "java": "jvm"}


class Project:
    """A line that ends in a comment `@name` can be named in a stack as `function@name`."""

    def __init__(self, file, text):
        self.file = file
        self.lines = textwrap.dedent(text).split("\n")
        self.runtime = RUNTIMES.get(file.rpartition(".")[2], "native")

    def find(self, file):
        return SourceFile(self.file, self.lines) if file == f"/project/{self.file}" else None

    def frame(self, place):
        if isinstance(place, Frame):
            return place
        function, mark = place.split("@")
        line = next(n for n, text in enumerate(self.lines, 1) if text.endswith(f"@{mark}"))
        return Frame(function, f"/project/{self.file}", line)

    def stack(self, places):
        entry = "LLVMFuzzerTestOneInput" if self.runtime == "native" else "test_one_input"
        return (*map(self.frame, places), Frame(entry, "/project/harness", 1))

    def diagnose(self, *places, kind=Kind.CRASH, type="abort", **more):
        failure = Failure(kind, type, "", self.stack(places), self.runtime, **more)
        return diagnose(failure, self, scope="target", input_digest="digest")

    def hang(self, first, *others):
        samples = tuple(map(self.stack, others))
        return self.diagnose(*first, kind=Kind.HANG, type="timeout", samples=samples)
