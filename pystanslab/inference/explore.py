"""Before sampling: a proposal, and an integration that is accurate where the posterior lies."""

import functools
from dataclasses import dataclass

import numpy as np

from pystanslab.errors import EngineError
from pystanslab.evidence.importance import Weighted, tune
from pystanslab.evidence.mixture import Mixture
from pystanslab.evidence.newton import climb
from pystanslab.evidence.survey import MINOR_MODE, survey
from pystanslab.inference.accuracy import Ladder
from pystanslab.inference.settings import INTEGRATION_TOLERANCE
from pystanslab.inference.starts import Starts
from pystanslab.inference.targets import Target
from pystanslab.progress import Progress

_RIVAL_TOLERANCE = 1.0  # enough to tell whether a mode matters


@dataclass(frozen=True)
class Exploration:
    rung: int
    proposal: Mixture
    pilot: Weighted  # draws from it
    is_awkward: bool  # for NUTS
    modes_listed: bool  # the search for modes ran out of places to look, not of effort


def explore(ladder: Ladder, rung: int, tolerance: float, rng: np.random.Generator) -> Exploration:
    target, starts = ladder.target, Starts(ladder.target)
    while True:
        density = ladder.density(rung)
        density.check_gradient(starts.first[0])
        ascend = functools.partial(
            climb,
            density.value_and_gradient,
            directions=np.eye(density.dimension),
            log_axes=target.log_axes,
        )
        search = starts.search(ascend, starts.first, lambda peak: peak.log_mass, MINOR_MODE)
        if not search.peaks:
            raise not_finite(target)
        surveyed = survey(density.value_and_gradient, search.peaks, target.log_axes)
        proposal, pilot = tune(density.values, surveyed.proposal, rng)
        needed = max(
            ladder.sufficient_rung(rung, pilot.resample(1000, rng).points, tolerance),
            ladder.rung_to_rank(rung, search.peaks, MINOR_MODE, _RIVAL_TOLERANCE),
        )
        if needed == rung:
            return Exploration(rung, proposal, pilot, surveyed.is_awkward, search.complete)
        rung = needed


def accurate_rung(target: Target, progress: Progress) -> int:
    """A rung good enough for the default precision, for a program that is to run elsewhere."""
    if not target.likelihood.can_refine(0):
        return 0
    ladder = Ladder(target, progress)
    if not target.transform.dimension:
        return ladder.sufficient_rung(0, np.empty((1, 0)), INTEGRATION_TOLERANCE)
    return explore(ladder, 0, INTEGRATION_TOLERANCE, np.random.default_rng(1)).rung


def not_finite(target: Target) -> EngineError:
    return EngineError(
        f"The log density of the model {target.submodel} is not finite at any starting point. "
        "Check that the priors and any offset are on the scale of the data."
    )
