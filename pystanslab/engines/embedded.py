"""Stan's algorithms from the stanli wheel, which needs no compiler."""

import functools

import numpy as np
import stanli

from pystanslab.engines.density import translate
from pystanslab.engines.engine import (
    SAMPLER_COLUMNS,
    Nuts,
    NutsRun,
    NutsState,
)
from pystanslab.errors import EngineError
from pystanslab.program.fragments import Program
from pystanslab.progress import Progress

# Under 150 iterations stanli tunes only the step size, and keeps the metric that we give it.
WARMUP = 100


class Embedded:
    name = "embedded"

    def nuts(self, program: Program, progress: Progress) -> Nuts:
        model = stanli.Model(mir=translate(program.code), data=program.data)
        return functools.partial(_run, model)

    def optimiser(self, program: Program, progress: Progress) -> None:
        """stanli's own crashes off the main thread, and Newton steps need no head start."""


def _run(model: stanli.Model, state: NutsState, draws: int, seed: int) -> NutsRun:
    warm = state.step_size is not None
    try:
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
    except RuntimeError as error:
        raise EngineError(f"Stan's sampler failed: {error}") from error
    # Parameters are unconstrained, and come first.
    points = np.array(fit.draws()[:, :, : state.points.shape[1]])
    stats = {
        name: np.array(fit[column]).reshape(points.shape[:2])
        for name, column in SAMPLER_COLUMNS.items()
    }
    return NutsRun(points, stats, fit.inv_metric)
