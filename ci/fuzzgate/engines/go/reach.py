"""Which of the repository's files a fuzz test imports, and which of them an input runs."""

import gzip
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from fuzzgate.engines.go import GoTarget
from fuzzgate.engines.go.build import package_of
from fuzzgate.engines.go.counting import counting_variant, linked_files
from fuzzgate.engines.go.function import STARTUP_SECONDS, FuzzFunction
from fuzzgate.model.errors import ToolError
from fuzzgate.system import process

_BLOCK = re.compile(r"^(.+):[\d.,]+ \d+ (\d+)$", re.MULTILINE)


class GoReach:
    def __init__(self, function: FuzzFunction) -> None:
        self._function = function
        self._builder = function.builder
        target = self._builder.leg.target
        assert isinstance(target, GoTarget)
        self._target = target

    def harness_file(self) -> str | None:
        file = self._function.package.functions[self._function.name]
        return os.path.relpath(file, self._builder.source)

    def linked(self) -> Iterator[str]:
        """Without the files that only declare types and values."""
        for file in self._files.values():
            if re.search(rb"(?m)^func (?!init\()", (self._builder.source / file).read_bytes()):
                yield file

    def executed(self, inputs: Sequence[Path]) -> Iterator[str]:
        # The stack of each allocation is proof that needs no second build, and most code allocates.
        profile = self._profile(self._function, inputs, "memprofile", "-test.memprofilerate=1")
        stacks = gzip.decompress(profile)
        yield from (f for f in self._files.values() if bytes(self._builder.source / f) in stacks)
        # `init` functions run with no input too.
        ran = self._counts(inputs) - self._counts([])
        yield from (self._files[name] for name in ran if name in self._files)

    @cached_property
    def _files(self) -> dict[str, str]:
        return linked_files(self._builder, self._target)

    @cached_property
    def _counting(self) -> FuzzFunction:
        """The function, in the build that also measures its line coverage."""
        built = counting_variant(self._builder, self._target, self._files)
        built.follow_recipe()
        target = built.leg.target
        assert isinstance(target, GoTarget)
        return FuzzFunction(built, package_of(built, target), self._function.name)

    def _counts(self, inputs: Sequence[Path]) -> Counter[str]:
        counts, function = Counter[str](), self._counting
        for name, count in _BLOCK.findall(self._profile(function, inputs, "coverprofile").decode()):
            counts[name] += int(count)
        return counts

    def _profile(
        self, function: FuzzFunction, inputs: Sequence[Path], kind: str, *flags: str
    ) -> bytes:
        with self._builder.scratch() as scratch:
            (scratch / function.name).mkdir()
            encoded = filter(None, (function.encoded(file.read_bytes()) for file in inputs))
            for number, data in enumerate(encoded):
                (scratch / function.name / str(number)).write_bytes(data)
            profile = scratch / "profile"
            ours = [rf"-test.run=^{function.name}$/^\d+$", f"-test.{kind}={profile}", *flags]
            done = process.run(function.command(ours, scratch), timeout=STARTUP_SECONDS)
            if not done.succeeded or not profile.exists():
                raise ToolError(f"{function.name} {done.ending} as it was profiled", done.log)
            return profile.read_bytes()
