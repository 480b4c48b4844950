"""A counter on standard error that appears only once a run has become long."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tqdm import tqdm

QUIET_SECONDS = 2.0


@dataclass(frozen=True)
class Progress:
    """Without a bar it does nothing."""

    bar: tqdm | None = None

    def stage(self, text: str, *, now: bool = False) -> None:
        """Name the work under way; `now` is for a long step that will make no ticks."""
        if self.bar is not None:
            if now:
                self.bar.delay = 0
            self.bar.set_description_str(text, refresh=now)

    def tick(self, steps: int = 1) -> None:
        if self.bar is not None:
            self.bar.update(steps)


SILENT = Progress()


@contextmanager
def progress_display(shown: bool) -> Iterator[Progress]:
    layout = "pystanslab: {desc} [{n_fmt} steps, {elapsed}]"
    with tqdm(
        bar_format=layout,
        delay=QUIET_SECONDS,
        leave=False,
        miniters=1,
        mininterval=0.5,
        disable=not shown,
    ) as bar:
        yield Progress(bar if shown else None)
