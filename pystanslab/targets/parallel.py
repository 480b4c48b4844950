"""Running submodels side by side, within the memory and cores that the process may use."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from pystanslab.runtime.progress import Progress
from pystanslab.runtime.resources import require_free_memory, usable_cores
from pystanslab.targets.target import Target

# A run holds a second program too: to check its accuracy, or for the engine's own algorithms.
_PROGRAMS_A_RUN = 2
# A thread's stack, heap and BLAS buffer. They are mostly untouched, but count against `ulimit`.
_BYTES_A_THREAD = 150e6


def require_memory(targets: Sequence[Target], refinement: int = 0) -> int:
    """Refuse targets that do not fit in memory, and return how many can run at once."""
    largest = max(targets, key=lambda target: target.integrator.memory(refinement))
    needed = _PROGRAMS_A_RUN * largest.integrator.memory(refinement)
    free = require_free_memory(
        needed,
        f"The model {largest.submodel}",
        f"Its integration: {largest.integrator.describe(refinement)}. "
        "Use fewer rows, slopes or crossed factors.",
    )
    return max(int(free // (needed + _BYTES_A_THREAD)), 1)


def count_workers(targets: Sequence[Target], cores: int | None) -> int:
    most = min(require_memory(targets), len(targets))
    return min(most, cores or usable_cores()) if most > 1 else most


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
