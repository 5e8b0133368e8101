"""Python processes that answer calls, for work that one interpreter's lock would hold back."""

import multiprocessing
import os
import resource
import select
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Generic, Self, TypeVar

from fuzzgate.model.errors import Interrupted, ToolError
from fuzzgate.system import pauses, stop

Q = TypeVar("Q")
A = TypeVar("A")

# Not a `multiprocessing` start method: those fork our threads, or run nox's `__main__` again.
_START = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve()"
_LEAVING_SECONDS = 10


class Worker(Generic[Q, A]):
    """Answers in the order of asking. It ends, with all that it started, as soon as we do."""

    def __init__(self) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, str(theirs.fileno()), *sys.path],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    def __enter__(self) -> Self:
        pauses.watch(self._process.pid)
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_LEAVING_SECONDS)
        pauses.forget(self._process.pid)
        self._process.kill()
        self._process.wait()

    def set_handler(self, answer: Callable[[Q], A]) -> None:
        """Hand over what answers the questions, and wait until it is ready."""
        self._send(answer)
        self.answer()

    def ask(self, question: Q) -> None:
        self._send(question)

    def answer(self) -> A:
        wait([self._connection, stop.REQUESTED_FD])
        stop.checkpoint()
        try:
            answer: A | Exception = self._connection.recv()
        except (EOFError, OSError):
            raise ToolError("a worker process was killed. Check the free memory.") from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _send(self, message: object) -> None:
        # If the worker has gone, `answer` says so.
        with suppress(ConnectionError):
            self._connection.send(message)


def serve() -> None:
    connection: Connection[object, object] = Connection(int(sys.argv[1]))
    os.set_inheritable(connection.fileno(), False)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    threading.Thread(target=_stop_at_hangup, args=[connection.fileno()], daemon=True).start()
    with suppress(EOFError, ConnectionError, Interrupted), stop.on_signals():
        answer = connection.recv()
        assert callable(answer)
        connection.send(None)
        while True:
            question = connection.recv()
            try:
                reply = answer(question)
            except Exception as error:
                reply = error
            connection.send(reply)


def _stop_at_hangup(fd: int) -> None:
    hangup = select.poll()
    hangup.register(fd, select.POLLHUP)
    hangup.poll()
    stop.request()
