"""Looking through wrapping exceptions to the failure that is the bug."""

from dataclasses import replace

from fuzzgate.crashes.calls import program, resolve
from fuzzgate.crashes.helpers import through_helpers
from fuzzgate.crashes.naming import always_fails
from fuzzgate.crashes.runtimes import RUNTIMES
from fuzzgate.model.failure import Failure, Frame, Sources, Stack


def root_cause(failure: Failure, sources: Sources) -> Failure:
    """The first failure of the chain, with its stack completed from those that wrap it."""
    while inner := failure.cause or _wrapped_context(failure, sources):
        if not inner.frames:
            # It was never raised, so the wrapper's line is the only place there is.
            failure = replace(inner, frames=failure.frames)
        elif program(resolve(inner.frames, RUNTIMES[inner.runtime], sources)):
            failure = replace(
                inner, frames=inner.frames + _callers(failure.frames, inner.frames[-1])
            )
        else:
            break  # What the standard library catches inside itself is its own affair.
    return failure


def _wrapped_context(failure: Failure, sources: Sources) -> Failure | None:
    """The context, if its handler only raised another exception in its place.

    A handler that went on to other work, and failed there, has a bug of its own.
    """
    context = failure.context
    if not context or not context.frames:
        return None
    calls = program(resolve(failure.frames, RUNTIMES[failure.runtime], sources))
    if not calls:
        return None
    chain, handler = through_helpers(calls, failure), context.frames[-1]
    deliberate = always_fails(chain[0], failure) or not chain[0].source
    if not any(any(statement.guards()) for statement in chain[-1].statements):
        chain = calls[: len(chain) + 1]  # The handler may have a function raise for it.
    in_handler = any(call.key[:2] == (handler.function, handler.file) for call in chain)
    return context if deliberate and in_handler else None


def _callers(stack: Stack, handler: Frame) -> Stack:
    """A cause's stack ends at its handler; the wrapper's has the frames beyond."""
    for index, frame in enumerate(stack):
        if (frame.function, frame.file) == (handler.function, handler.file):
            return stack[index + 1 :]
    return stack
