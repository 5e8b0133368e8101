"""How a command target is built, and what it needs."""

from collections.abc import Sequence
from dataclasses import replace

from fuzzgate.engines.command import CommandTarget
from fuzzgate.engines.command.harness import CommandHarness
from fuzzgate.engines.compiler_flags import CLANG_PACKAGES
from fuzzgate.engines.plain.engine import PlainEngine
from fuzzgate.engines.protocol import Harness
from fuzzgate.engines.values import Toolchain
from fuzzgate.engines.workspace import Builder
from fuzzgate.system.machine import find_tool


class CommandEngine(PlainEngine[CommandTarget]):
    def build(self, builder: Builder, target: CommandTarget) -> Harness:
        return CommandHarness(builder, target)

    def toolchain(self, target: CommandTarget) -> Toolchain:
        """What is built may be native, and then gets its stacks from clang's runtime."""
        needed = super().toolchain(target)
        return replace(needed, debian_packages=CLANG_PACKAGES) if target.build else needed

    def advice(self, target: CommandTarget) -> Sequence[str]:
        if not target.build or find_tool("clang"):
            return []
        return [
            "Without clang, a native program's silent crashes have no stack, so their ids differ "
            f"from the workflows'. Install with: sudo apt-get install {' '.join(CLANG_PACKAGES)}"
        ]


ENGINE = CommandEngine()
