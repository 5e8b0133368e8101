"""Catches the exceptions that end a thread, which Python only prints."""

from __future__ import annotations

import threading
import time

_PATIENCE_SECONDS = 0.25
"""For the threads that an input has left running. A pool's workers never end."""


class ThreadErrors:
    def __init__(self) -> None:
        self._errors: list[BaseException] = []
        self._known = set(threading.enumerate())
        # A harness with a hook of its own has decided what such an exception means.
        if threading.excepthook is getattr(threading, "__excepthook__", threading.excepthook):
            threading.excepthook = self._note

    def take(self) -> BaseException | None:
        """The first one since the last call."""
        if threading.active_count() > 1:
            self._wait_for_new_threads()
        if not self._errors:
            return None
        errors, self._errors = self._errors, []
        return errors[0]

    def _wait_for_new_threads(self) -> None:
        deadline, running = time.monotonic() + _PATIENCE_SECONDS, set(threading.enumerate())
        for thread in running - self._known:
            if thread.is_alive():
                thread.join(max(0, deadline - time.monotonic()))
        self._known = running

    def _note(self, uncaught: threading.ExceptHookArgs) -> None:
        # `sys.exit` is an ordinary way to end a thread.
        if uncaught.exc_value is not None and not isinstance(uncaught.exc_value, SystemExit):
            self._errors.append(uncaught.exc_value)
