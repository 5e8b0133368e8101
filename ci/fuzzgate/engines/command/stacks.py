"""Gets the stack of a native program that dies or hangs without printing one."""

from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from fuzzgate.engines import blackbox
from fuzzgate.engines.command import CommandTarget
from fuzzgate.engines.command.oracle import Judgement, Oracle
from fuzzgate.engines.sanitizers import stack_trace_preload
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.failure import Frame, Kind

_HANG_SECONDS = 1
_HANG_SHARE = 0.1
"""Of a long limit, so that a slow start is over before the stack is taken."""


class StackTracer:
    def __init__(self, builder: Builder, target: CommandTarget, oracle: Oracle) -> None:
        self._builder = builder
        self._target = target
        self._plain = oracle

    def with_stack(self, judged: Judgement, data: bytes, timeout: float) -> Judgement:
        """The verdict and its provenance stay those of the run without the handlers."""
        if not (judged.failure and judged.lacks_stack and self._oracle):
            return judged
        is_hang = judged.failure.kind is Kind.HANG
        limit = min(timeout, max(_HANG_SECONDS, _HANG_SHARE * timeout)) if is_hang else timeout
        with self._builder.scratch() as scratch:
            again = self._oracle.judge(
                data, scratch, limit, partial(blackbox.legible, self._builder)
            )
        failure = again.failure
        if not failure or failure.kind is not judged.failure.kind:
            return judged
        if not any(map(self._is_own, failure.frames)):
            return judged
        if is_hang:
            failure = replace(failure, message=judged.failure.message)
        return judged._replace(failure=failure, log=again.log)

    @cached_property
    def _oracle(self) -> Oracle | None:
        runner = self._plain.runner
        if not (handlers := stack_trace_preload(runner.env, runner.cwd)):
            return None
        runner = replace(runner, env={**runner.env, **handlers})
        return Oracle(self._target, self._plain.lines, runner)

    def _is_own(self, frame: Frame) -> bool:
        """Bare offsets would make an old bug look new in every build."""
        checkout = self._builder.checkout
        if frame.file:
            return checkout.sources.find(frame.file) is not None
        homes = checkout.root, checkout.state
        is_named = "+0x" not in frame.function
        return is_named and any(map(Path(frame.module).is_relative_to, homes))
