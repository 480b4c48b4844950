"""Before sampling: a proposal, and an integration that is accurate where the posterior lies."""

from dataclasses import replace

import numpy as np

from pystanslab.errors import EngineError
from pystanslab.evidence.importance import Weighted, tune
from pystanslab.evidence.survey import Survey, survey
from pystanslab.inference.accuracy import Ladder
from pystanslab.inference.settings import INTEGRATION_TOLERANCE
from pystanslab.inference.targets import Target
from pystanslab.progress import Progress


def explore(
    ladder: Ladder, rung: int, tolerance: float, rng: np.random.Generator
) -> tuple[int, Survey, Weighted]:
    """The rung, the survey with its proposal tuned, and pilot draws from that proposal."""
    target = ladder.target
    starts = target.starts()
    while True:
        density = ladder.density(rung)
        density.check_gradient(starts[0])
        surveyed = survey(density.value_and_gradient, starts, target.log_axes)
        if surveyed is None:
            raise not_finite(target)
        proposal, pilot = tune(density.values, surveyed.proposal, rng)
        needed = ladder.sufficient_rung(rung, pilot.resample(1000, rng).points, tolerance)
        if needed == rung:
            return rung, replace(surveyed, proposal=proposal), pilot
        rung = needed


def accurate_rung(target: Target, progress: Progress) -> int:
    """A rung good enough for the default precision, for a program that is to run elsewhere."""
    if not target.likelihood.can_refine(0):
        return 0
    ladder = Ladder(target, progress)
    if not target.transform.dimension:
        return ladder.sufficient_rung(0, np.empty((1, 0)), INTEGRATION_TOLERANCE)
    return explore(ladder, 0, INTEGRATION_TOLERANCE, np.random.default_rng(1))[0]


def not_finite(target: Target) -> EngineError:
    return EngineError(
        f"The log density of the model {target.submodel} is not finite at any starting point. "
        "Check that the priors and any offset are on the scale of the data."
    )
