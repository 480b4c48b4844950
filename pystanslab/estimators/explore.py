"""Before sampling: a proposal, and an integration that is accurate where the posterior lies."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.engines.density import Density
from pystanslab.errors import EngineError
from pystanslab.estimators.settings import INTEGRATION_TOLERANCE, Settings
from pystanslab.numerics.adaptive import adapt
from pystanslab.numerics.importance import GOOD_EFFICIENCY, Weighted, tune
from pystanslab.numerics.newton import Peak, climb
from pystanslab.numerics.profiles import MINOR_MODE, falls, profile_posterior
from pystanslab.numerics.proposal import Proposal
from pystanslab.runtime.progress import Progress
from pystanslab.spec.resolve import Coefficient
from pystanslab.targets.accuracy import Densities
from pystanslab.targets.effect_modes import has_rival_modes
from pystanslab.targets.starts import Search, Starts
from pystanslab.targets.target import Target
from pystanslab.targets.tuning import exact_target, widened

_RIVAL_TOLERANCE = 1.0  # an integration error small enough to tell whether a mode matters
# A coefficient is far from normal if its log density falls by less than the first, or more than the
# second, at three SDs. A normal falls by 4.5, and a Cauchy by 1.7.
_LONG_TAIL, _STEEP_FALL = 2.4, 40.0
# No row's log-likelihood is close to quadratic over this distance, in log or logit units.
_FLAT_WIDTH = 10.0
GUIDE_TOLERANCE = 0.05  # for an approximation that only shapes the proposal


@dataclass(frozen=True)
class Approximation:
    """A proposal and what was learnt in fitting it.

    It holds no handle to native code, so a result can keep it.
    """

    refinement: int
    proposal: Proposal
    covariance: Floats
    pilot: Weighted  # draws from the proposal
    is_awkward: bool  # it has separate modes or a long tail, which NUTS handles badly
    long_tails: list[Coefficient]
    regions: int  # the number of separate modes with appreciable mass
    modes_listed: bool  # the search for modes tried every start before reaching its limit
    rival_effects: bool = False  # the group effects have modes that the target does not cover


@dataclass(frozen=True, kw_only=True)
class Exploration(Approximation):
    densities: Densities  # of an exact target

    @property
    def approximation(self) -> Approximation:
        return Approximation(*(getattr(self, each.name) for each in fields(Approximation)))


def explore(
    target: Target, settings: Settings, rng: np.random.Generator, progress: Progress
) -> Exploration | None:
    """Fit a proposal and choose the integration rule; None if there are no parameters."""
    if not target.transform.dimension:
        return None
    densities = Densities(target, progress)
    if not target.integrator.is_approximate:
        return explore_densities(densities, 0, settings.integration_tolerance, rng)
    guide = explore_densities(densities, 0, GUIDE_TOLERANCE, rng, efficiency=0)
    draws = guide.pilot.resample(1000, rng).points
    tuned = exact_target(
        target,
        guide.refinement,
        draws,
        draws if guide.is_awkward else widened(draws),
        rng,
        progress,
        for_nuts=settings.needs_nuts,
        is_awkward=guide.is_awkward,
    )
    densities = Densities(tuned.target, progress)
    proposal, pilot = tune(
        densities.marginal(0).values,
        guide.proposal,
        rng,
        enough=GOOD_EFFICIENCY * math.exp(-tuned.noise_variance),
    )
    rivals = has_rival_modes(target, guide.refinement, draws[:100], progress)
    return replace(
        guide,
        densities=densities,
        refinement=0,
        proposal=proposal,
        pilot=pilot,
        rival_effects=rivals,
    )


def explore_densities(
    densities: Densities,
    refinement: int,
    tolerance: float,
    rng: np.random.Generator,
    efficiency: float = GOOD_EFFICIENCY,
) -> Exploration:
    target, starts = densities.target, Starts(densities.target)
    while True:
        density = densities.density(refinement)
        density.check_gradient(starts.first[0])
        first = _ascend(density, target, starts.first[0])
        if (needed := densities.refinement_for(refinement, first, tolerance)) > refinement:
            refinement = needed
            continue
        search = find_peaks(density, starts, target, first)
        if not search.peaks:
            raise not_finite(target)
        profiled = profile_posterior(density.value_and_gradient, search.peaks, target.log_axes)
        best = search.peaks[0]
        if tails := _long_tails(density, target, best):
            # Always adapt here: pilot draws that miss the tail's mass would still look efficient.
            frame = target.frame(tails)
            proposal, pilot = adapt(density.values, profiled.proposal, best, frame, rng)
        else:
            proposal, pilot = tune(density.values, profiled.proposal, rng, enough=efficiency)
        needed = max(
            densities.sufficient_refinement(
                refinement, pilot.resample(1000, rng).points, tolerance
            ),
            densities.refinement_to_rank(refinement, search.peaks, MINOR_MODE, _RIVAL_TOLERANCE),
        )
        if needed == refinement:
            return Exploration(
                refinement,
                proposal,
                profiled.covariance,
                pilot,
                profiled.is_awkward or bool(tails),
                tails,
                profiled.regions,
                search.complete,
                densities=densities,
            )
        refinement = needed


def _long_tails(density: Density, target: Target, peak: Peak) -> list[Coefficient]:
    """The coefficients whose posterior is far from the normal approximation at this mode.

    Where the likelihood is flat, rounding decides where the search stops, and so whether the
    density has fallen at three SDs. A very large SD reveals the flat region from any point in it.
    """
    natural, found = target.frame([]).natural, []
    for (dpar, name), axis in target.coefficient_axes.items():
        step = peak.step_along(natural[axis])
        move = target.parameters.coordinates[dpar].matrix @ step[target.axes([f"z_{dpar}"])]
        is_linear = dpar == "mu" and target.spec.design.link.name == "identity"
        drops = falls(density.value_and_gradient, peak, natural[axis])
        is_flat = not is_linear and np.abs(move).max() > _FLAT_WIDTH
        if is_flat or min(drops) < _LONG_TAIL or max(drops) > _STEEP_FALL:
            found.append((dpar, name))
    return found


def find_peaks(
    density: Density, starts: Starts, target: Target, first: Peak | None = None
) -> Search:
    """Search from every start. `first` is the mode from the first start, if already found."""
    peaks = [first] if first else []

    def ascend(start: Floats) -> Peak | None:
        peak = _ascend(density, target, start, peaks)
        peaks.extend([peak] if peak else [])
        return peak

    return starts.search(
        ascend, starts.first[len(peaks) :], lambda x: x.log_mass, MINOR_MODE, peaks
    )


def _ascend(
    density: Density, target: Target, start: Floats, known: Sequence[Peak] = ()
) -> Peak | None:
    best = max((x for x in known if x.converged), key=lambda x: x.value, default=None)
    return climb(
        density.value_and_gradient,
        start,
        best.root if best else np.eye(density.dimension),
        target.log_axes,
        guided=best is not None,
        is_known=lambda spot: any(x.attracts(spot) for x in known),
    )


def portable(target: Target, progress: Progress) -> tuple[Target, int]:
    """An exact target for export, and a refinement that meets the default tolerance."""
    integrator, densities = target.integrator, Densities(target, progress)
    if not integrator.can_refine(0):
        return target, 0
    if not target.transform.dimension:
        return target, densities.sufficient_refinement(0, np.empty((1, 0)), INTEGRATION_TOLERANCE)
    tolerance = GUIDE_TOLERANCE if integrator.is_approximate else INTEGRATION_TOLERANCE
    refinement = explore_densities(
        densities, 0, tolerance, np.random.default_rng(1), efficiency=0
    ).refinement
    return target.exact(refinement), refinement


def not_finite(target: Target) -> EngineError:
    return EngineError(
        f"The log density of the model {target.submodel} is not finite at any starting point. "
        "Check that the priors and any offset are on the scale of the data."
    )
