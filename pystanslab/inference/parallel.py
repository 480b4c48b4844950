"""Running submodels side by side, within the machine's memory."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import psutil

from pystanslab.errors import UnsupportedError
from pystanslab.inference.targets import Target
from pystanslab.progress import Progress

# A run holds a second program too: to check its accuracy, or for the engine's own algorithms.
_PROGRAMS_A_RUN = 2


def require_memory(targets: Sequence[Target]) -> int:
    """How many of them fit in memory at once."""
    largest = max(targets, key=lambda target: target.likelihood.memory(0))
    needed = _PROGRAMS_A_RUN * largest.likelihood.memory(0)
    free = psutil.virtual_memory().available
    if needed > free:
        raise UnsupportedError(
            f"The model {largest.submodel} needs about {needed / 1e9:,.1f} GB of memory, and "
            f"{free / 1e9:,.1f} GB are free. Its integration: {largest.likelihood.describe(0)}. "
            "Use fewer rows, slopes or crossed factors."
        )
    return int(free // max(needed, 1))


def count_workers(targets: Sequence[Target], cores: int | None) -> int:
    return min(require_memory(targets), len(targets), cores or os.cpu_count() or 1)


@contextmanager
def worker_map(workers: int, progress: Progress) -> Iterator[Callable[..., Iterator[Any]]]:
    """`map` on threads; Stan runs without the GIL. An error or Ctrl-C stops them all."""
    if workers == 1:
        yield map
        return
    with ThreadPoolExecutor(workers) as pool:
        try:
            yield pool.map
        except BaseException:
            progress.cancel()
            pool.shutdown(cancel_futures=True)
            raise
