"""A small disk that can be filled. It needs a mount namespace of our own."""

import os
import subprocess
from contextlib import suppress


class Disk:
    def __init__(self, folder):
        self.folder, self._filler = folder, None
        folder.mkdir(parents=True, exist_ok=True)

    def __enter__(self):
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "none", self.folder], check=True)
        return self

    def __exit__(self, *_):
        self.free()
        subprocess.run(["umount", "--lazy", self.folder], check=True)

    def fill(self):
        """With a file that has no name, so that neither git nor fuzzgate sees it."""
        self._filler = os.open(self.folder, os.O_TMPFILE | os.O_WRONLY)
        with suppress(OSError):
            while True:
                os.write(self._filler, bytes(1 << 20))

    def free(self):
        if self._filler is not None:
            os.close(self._filler)
        self._filler = None
