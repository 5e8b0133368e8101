"""What this machine has, and what a running process holds."""

import ctypes
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from fuzzgate.system import descendants

_MB = 1024 * 1024


def cores() -> int:
    return len(os.sched_getaffinity(0))


def default_jobs(job_mb: int) -> int:
    return jobs_within(cores(), psutil.virtual_memory().available // _MB, job_mb)


def jobs_within(cores: int, free_mb: int, job_mb: int) -> int:
    """There is room for one job at its limit while the others are at half of theirs.

    The limit is there to catch a runaway, and a sound target stays far below it. Room for all at
    once would leave a core of each GitHub runner idle.
    """
    return max(1, min(cores, 2 * free_mb // job_mb - 1))


def tree_rss_mb(pid: int) -> int:
    """Of a process, its descendants, and the orphans that remain in its group or session."""
    roots = {pid}
    for child in descendants.children_of(os.getpid()):
        with suppress(OSError):
            if pid in (os.getpgid(child), os.getsid(child)):
                roots.add(child)
    return sum(_family_rss(*roots).values()) // _MB


def family_rss_mb(pid: int) -> dict[int, int]:
    """Of a process and of each of its descendants, by id. Parents come before their children."""
    return {member: size // _MB for member, size in _family_rss(pid).items()}


def _family_rss(*roots: int) -> dict[int, int]:
    sizes = {}
    for member in descendants.family_of(*roots):
        with suppress(psutil.Error):
            sizes[member] = psutil.Process(member).memory_info().rss
    return sizes


def innermost(pid: int) -> list[int]:
    """Those of a process and its descendants that have no child: what any wrapper waits for."""
    return [member for member in descendants.family_of(pid) if not descendants.children_of(member)]


def files_being_written() -> set[Path]:
    """The files that any of our descendants has open for writing."""
    files = (file for pid in descendants.ours() for file in _open_files(pid).items())
    return {path for path, is_written in files if is_written}


def children_holding(pid: int, file: Path) -> list[int]:
    """The children of a process that have the file open."""
    return [child for child in descendants.children_of(pid) if file in _open_files(child)]


def _open_files(pid: int) -> dict[Path, bool]:
    """Each with whether it is open for writing."""
    files: dict[Path, bool] = {}
    with suppress(psutil.Error, OSError):
        for file in psutil.Process(pid).open_files():
            files[Path(file.path)] = file.mode != "r" or files.get(Path(file.path), False)
    return files


class ThreadTimes(NamedTuple):
    ran: float
    waited: float
    """Seconds in which it was ready, but had no core."""


def thread_times(pid: int) -> dict[int, ThreadTimes]:
    """By thread id. Empty if the process has ended, or if the kernel does not count them."""
    times = {}
    with suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                ran, waited, _ = map(int, (thread / "schedstat").read_bytes().split())
                times[int(thread.name)] = ThreadTimes(ran / 1e9, waited / 1e9)
    return times


def cpu_governor() -> str | None:
    try:
        return Path("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor").read_text().strip()
    except OSError:
        return None


def find_tool(name: str) -> str | None:
    """A program on the PATH, also under Debian's versioned name such as `llvm-cov-14`."""
    if found := shutil.which(name):
        return found
    versions = (
        path for folder in os.get_exec_path() for path in Path(folder).glob(f"{name}-[0-9]*")
    )
    return max(map(str, versions), default=None, key=lambda path: (len(path), path))


def kernel_setting(name: str) -> str | None:
    """The value of a setting such as `vm.mmap_rnd_bits`, if we may read it."""
    try:
        return Path("/proc/sys", *name.split(".")).read_text().strip()
    except OSError:
        return None


def signal_main_thread(pid: int, number: int) -> None:
    """A signal to a process goes to any of its threads, such as one that only sleeps."""
    ctypes.CDLL(None).tgkill(pid, pid, number)


def read_memory(pid: int, start: int, end: int) -> bytes:
    """Bytes of a running child. Raises `OSError` if it has ended or may not be read."""
    with Path(f"/proc/{pid}/mem").open("rb", buffering=0) as memory:
        return os.pread(memory.fileno(), end - start, start)
