"""Stan's algorithms from the stanli wheel, which needs no compiler."""

import functools
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager

import numpy as np
import stanli

from pystanslab.codegen.fragments import Program
from pystanslab.engines.density import translate
from pystanslab.engines.engine import (
    SAMPLER_COLUMNS,
    Nuts,
    NutsRun,
    NutsState,
    stan_errors,
)
from pystanslab.runtime.progress import Progress
from pystanslab.runtime.signals import stopping_on_signals
from pystanslab.runtime.threads import Shared

# Under 150 iterations stanli tunes only the step size, and keeps the metric that we give it.
WARMUP = 100


class Embedded:
    name = "embedded"

    def nuts(self, program: Program, progress: Progress) -> Nuts:
        with stan_errors("Stan could not build the program"):
            model = stanli.Model(mir=translate(program.code), data=program.data)
        return functools.partial(_run, model, progress)

    def optimiser(self, program: Program, progress: Progress) -> None:
        """stanli's own crashes off the main thread, and Newton steps need no head start."""


_this_thread = threading.local()


class _Watch(stanli._InterruptWatch):
    """stanli's sampler asks this whether to stop. Its own knows only Ctrl-C on the main thread."""

    def __init__(self) -> None:
        super().__init__()
        self._is_stopped = getattr(_this_thread, "is_stopped", lambda: False)
        self.poll = stanli._SamplePollCallback(lambda _: self.tripped or self._is_stopped())

    def raise_interrupt(self) -> None:
        if not self.tripped:
            raise CancelledError
        super().raise_interrupt()


@contextmanager
def _with_our_watch() -> Iterator[None]:
    theirs, stanli._InterruptWatch = stanli._InterruptWatch, _Watch
    try:
        yield
    finally:
        stanli._InterruptWatch = theirs


_OUR_WATCH = Shared(_with_our_watch)


@contextmanager
def _stoppable(progress: Progress) -> Iterator[None]:
    """A handler runs inside the sampler's callback, where ctypes would drop its exception."""
    signalled = threading.Event()
    _this_thread.is_stopped = lambda: signalled.is_set() or progress.cancelled.is_set()
    try:
        with _OUR_WATCH, stopping_on_signals(signalled.set, hold_back=True):
            yield
    finally:
        del _this_thread.is_stopped


def _run(
    model: stanli.Model, progress: Progress, state: NutsState, draws: int, seed: int
) -> NutsRun:
    warm = state.step_size is not None
    with stan_errors("Stan's sampler failed"), _stoppable(progress):
        fit = model.sample(
            chains=len(state.points),
            parallel_chains=len(state.points),  # one at a time crashes off the main thread
            seed=seed,
            warmup=0 if warm else WARMUP,
            samples=draws,
            delta=state.target_acceptance,
            inits=state.points,
            metric=state.metric,
            inv_metric=state.inverse_metrics,
            step_size=state.step_size,
            adapt_engaged=not warm,
            refresh=0,
        )
    # Parameters are unconstrained, and come first.
    points = np.array(fit.draws()[:, :, : state.points.shape[1]])
    stats = {
        name: np.array(fit[column]).reshape(points.shape[:2])
        for name, column in SAMPLER_COLUMNS.items()
    }
    return NutsRun(points, stats, fit.inv_metric)
