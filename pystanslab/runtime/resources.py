"""The memory and cores that this process may use, which can be far less than the machine has."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from pystanslab.errors import UnsupportedError

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# The files of the limit and the use, and the statistic of cached files that would give way.
_VERSION_1 = ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_{}_file")
_VERSION_2 = ("memory.max", "memory.current", "{}_file")


def usable_cores() -> int:
    """Within the CPU affinity and a container's quota."""
    import joblib  # slow to import

    return joblib.cpu_count()


def free_memory() -> float:
    """The bytes left, by the tightest of the machine, `ulimit` and the cgroups."""
    return max(min([psutil.virtual_memory().available, *_under_ulimit(), *_in_cgroups()]), 0)


def require_free_memory(needed: float, subject: str, advice: str) -> float:
    """Refuse work that would not fit. Gives the bytes that are free."""
    free = free_memory()
    if needed > free:
        raise UnsupportedError(
            f"{subject} needs about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB are "
            f"free. {advice}"
        )
    return free


@contextmanager
def refusing_when_memory_ends() -> Iterator[None]:
    """For a need that no estimate foresaw."""
    try:
        yield
    except MemoryError as error:
        raise UnsupportedError(
            "This needs more memory than the process may use. Ask for fewer draws or cores, use "
            "fewer rows, slopes or crossed factors, or raise the limit (ulimit, or the job's)."
        ) from error


def _under_ulimit() -> Iterator[float]:
    if sys.platform != "linux":  # macOS does not enforce these, and Windows has none
        return
    process = psutil.Process()
    used = process.memory_info()
    for kind, size in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
        if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
            yield limit - size


def _in_cgroups() -> Iterator[float]:
    for line in _read(_MEMBERSHIP).splitlines():
        _, controllers, place = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        limit, usage, cache = _VERSION_1 if controllers else _VERSION_2
        own = Path(place.lstrip("/"))
        # A batch job's limit is on an ancestor, and a container sees its own group as the root.
        for folder in (_CGROUPS / controllers / each for each in (own, *own.parents)):
            if (most := _read(folder / limit)).isdecimal():
                stats = dict(map(str.split, _read(folder / "memory.stat").splitlines()))
                cached = sum(int(stats.get(cache.format(x), 0)) for x in ("active", "inactive"))
                yield int(most) - int(_read(folder / usage) or 0) + cached


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return ""
