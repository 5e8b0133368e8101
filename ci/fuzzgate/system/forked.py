"""A process that a waiting server forks for us, in place of starting a slow program again."""

import json
import os
import socket

from fuzzgate.model.errors import ToolError
from fuzzgate.system.process import Command


class Forked:
    """The server gets a socket and a pipe. On the socket it reads the arguments and variables,
    and answers with a line for the process id and an empty one at the process's end. It collects
    the process only when we stop writing, so that the id stays ours to signal until then. Its last
    line has the return code and the peak in KB.
    """

    def __init__(self, server: socket.socket, program_words: int, command: Command) -> None:
        self._socket, theirs = socket.socketpair()
        self._answers = self._socket.makefile("rb", buffering=0)
        self.output_fd, write_fd = os.pipe()
        self.ended_fd = self._socket.fileno()
        request = {"arguments": list(map(str, command.argv[program_words:])), "env": command.env}
        try:
            with theirs, os.fdopen(write_fd, "wb"):
                socket.send_fds(server, [b"fork"], [theirs.fileno(), write_fd])
            self._socket.sendall(json.dumps(request).encode() + b"\n")
            self.pid = int(self._answers.readline())
        except (OSError, ValueError) as error:
            self._close()
            raise ToolError(f"the waiting harness has gone: {error}. Run again.") from error

    def reap(self) -> tuple[int, int]:
        try:
            self._socket.shutdown(socket.SHUT_WR)
            self._answers.readline()
            returncode, peak_kb = map(int, self._answers.readline().split())
        except (OSError, ValueError) as error:
            raise ToolError("the waiting harness was killed. Run again.") from error
        finally:
            self._close()
        return returncode, peak_kb // 1024

    def _close(self) -> None:
        self._answers.close()
        self._socket.close()
        os.close(self.output_fd)
