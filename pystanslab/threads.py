"""Process-wide settings that several threads may want at once."""

import functools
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
