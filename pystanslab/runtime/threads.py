"""Process-wide settings that several threads may want at once."""

import functools
import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack

from threadpoolctl import ThreadpoolController


class Shared:
    """The first thread in enters the context, and the last one out restores what it changed."""

    def __init__(self, context: Callable[[], AbstractContextManager[object]]) -> None:
        self._context, self._lock = context, threading.Lock()
        self._stack, self._users = ExitStack(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._stack.enter_context(self._context())
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._stack.close()


@functools.cache
def _libraries() -> ThreadpoolController:
    """Finding them takes milliseconds. NumPy's and SciPy's are loaded by now."""
    return ThreadpoolController()


# Rounding depends on how BLAS splits its sums, and a seed must not depend on the cores.
ONE_BLAS_THREAD = Shared(lambda: _libraries().limit(limits=1, user_api="blas"))

# pandas and ArviZ swap the warning filters in and out, and two threads doing so leave them changed.
WARNING_FILTERS = threading.RLock()
if hasattr(os, "register_at_fork"):  # a child would wait for ever for a thread that it lacks
    os.register_at_fork(
        before=WARNING_FILTERS.acquire,
        after_in_parent=WARNING_FILTERS.release,
        after_in_child=WARNING_FILTERS.release,
    )
