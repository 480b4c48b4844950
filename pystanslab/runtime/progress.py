"""A counter on standard error that appears only once a run has become long."""

import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any

from tqdm import tqdm

from pystanslab.errors import require_switch
from pystanslab.runtime.resources import refusing_when_memory_ends
from pystanslab.runtime.signals import stopping_on_signals
from pystanslab.runtime.threads import ONE_BLAS_THREAD

QUIET_SECONDS = 2.0
_LAYOUT = "pystanslab: {desc} [{n_fmt} steps, {elapsed}]"


def _undisturbed() -> AbstractContextManager[None]:
    """An exception from a signal could leave tqdm's lock held, and other threads would hang."""
    return stopping_on_signals(lambda: None, hold_back=True)


class _Bar(tqdm):
    def refresh(self, *args: Any, **options: Any) -> None:
        with _undisturbed():
            super().refresh(*args, **options)


@dataclass(frozen=True)
class Progress:
    """All long work ticks, so a tick is also where a cancelled thread stops."""

    bar: tqdm | None = None
    cancelled: threading.Event = field(default_factory=threading.Event)

    def stage(self, text: str, *, now: bool = False) -> None:
        """Name the work under way; `now` is for a long step that will make no ticks."""
        if self.bar is not None:
            if now:
                self.bar.delay = 0
            self.bar.set_description_str(text, refresh=now)

    def tick(self, steps: int = 1) -> None:
        if self.cancelled.is_set():
            raise CancelledError
        if self.bar is not None:
            self.bar.update(steps)

    def cancel(self) -> None:
        self.cancelled.set()


SILENT = Progress()


@contextmanager
def working(shown: bool) -> Iterator[Progress]:
    """The setting for any long computation."""
    require_switch("progress", shown)
    cancelled, bar = threading.Event(), None
    with stopping_on_signals(cancelled.set), refusing_when_memory_ends(), ONE_BLAS_THREAD:
        try:
            if shown:
                with _undisturbed():
                    bar = _Bar(
                        bar_format=_LAYOUT,
                        delay=QUIET_SECONDS,
                        leave=False,
                        miniters=1,
                        mininterval=0.5,
                    )
            yield Progress(bar, cancelled)
        finally:
            if bar is not None:
                with _undisturbed():
                    bar.close()
