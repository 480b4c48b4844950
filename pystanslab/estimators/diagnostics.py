"""Whether a run can be trusted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.estimators.samplers import Sampler
from pystanslab.estimators.settings import MIN_ESS
from pystanslab.numerics import mixing
from pystanslab.numerics.bridge import Bridge
from pystanslab.numerics.importance import Weighted, efficiency_of, normalised
from pystanslab.targets.effect_modes import RIVAL_EFFECTS

MAX_RHAT = 1.01
MAX_PARETO_K = 0.7
# Pareto k measures the shape of a tail and not its size, so it can be high for weights that are all
# small. It counts only once some weight is this many times the mean, among 1,000 draws.
HARMLESS_WEIGHT = 8
MAX_UNVISITED_DRAWS = 12  # effective draws expected in a region that the chains never entered
MAX_NON_FINITE = 0.01  # as a share of the proposal draws
MAX_INTEGRATION_ERROR = 0.01

_RETHINK = "Try priors that are less diffuse or heavy-tailed, or less at odds with the data."


@dataclass(frozen=True)
class Diagnostics:
    """NaN marks a check that does not apply."""

    sampler: str = "none"
    draws: int = 0
    proposal_draws: int = 0
    rhat: float = math.nan
    ess: float = math.nan
    divergences: int = 0
    efficiency: float = math.nan  # the weights' effective sample size, divided by their number
    pareto_k: float = math.nan
    largest_weight: float = math.nan
    non_finite: int = 0
    bridge_converged: bool = True
    missed_mass: bool = False
    modes_listed: bool = True
    rival_effects: bool = False
    integration: str = "exact"
    integration_error: float = 0.0

    @property
    def shortfalls(self) -> list[str]:
        """Problems that more draws may cure."""
        more = "Raise draws and max_draws."
        checks = (
            (self.rhat > MAX_RHAT, f"R-hat is {self.rhat:.3f}, above {MAX_RHAT}. {more}"),
            (self.ess < MIN_ESS, f"The ESS is {self.ess:.0f}, below {MIN_ESS}. {more}"),
            (not self.bridge_converged, f"The bridge did not converge. {more}"),
            (
                has_wild_weights(self.pareto_k, self.largest_weight, self.proposal_draws),
                f"The proposal's Pareto k is {self.pareto_k:.2f}, above {MAX_PARETO_K}. {_RETHINK}",
            ),
        )
        return [message for failed, message in checks if failed]

    @property
    def faults(self) -> list[str]:
        """Problems that more draws from the same sampler will not cure."""
        checks = (
            (self.divergences > 0, f"NUTS diverged {self.divergences} times. {_RETHINK}"),
            (self.missed_mass, f"The chains missed a part of the posterior. {_RETHINK}"),
            (
                self.non_finite > MAX_NON_FINITE * self.proposal_draws,
                f"The density was not finite at {self.non_finite} proposal draws. {_RETHINK}",
            ),
        )
        return [message for failed, message in checks if failed]

    @property
    def problems(self) -> list[str]:
        found = self.faults + self.shortfalls
        if not self.modes_listed:
            found.append(
                "The posterior has too many modes to list, as when several coefficients have "
                "narrow, heavy-tailed priors. Widen them, or use Normal."
            )
        if self.rival_effects:
            found.append(RIVAL_EFFECTS)
        if self.integration_error > MAX_INTEGRATION_ERROR:
            found.append(
                f"Quadrature is off by {self.integration_error:.2g} at its finest, as happens "
                "when the SD can be huge. Give the SD a prior with a lighter tail."
            )
        return found


def is_harmless(largest_over_mean: float, count: int) -> bool:
    return not largest_over_mean > HARMLESS_WEIGHT * max(count / 1000, 1) ** 0.5


def has_wild_weights(pareto_k: float, largest_over_mean: float, count: int) -> bool:
    return pareto_k > MAX_PARETO_K and not is_harmless(largest_over_mean, count)


def check_chains(sampler: Sampler, further_ratios: Floats | None = None) -> Diagnostics:
    """Diagnose the chains. `further_ratios` are from proposal draws made outside the sampler."""
    ratios = np.concatenate([sampler.offered, [] if further_ratios is None else further_ratios])
    # NUTS does not rely on the proposal's tails, and the bridge's own terms are bounded.
    independent = sampler.name == "independence"
    return Diagnostics(
        sampler=sampler.name,
        draws=sampler.log_ratios.size,
        proposal_draws=len(ratios),
        rhat=mixing.worst_rhat(sampler.points),
        ess=mixing.least_ess(sampler.points),
        divergences=int(np.sum(sampler.stats.get("diverging", 0))),
        efficiency=efficiency_of(ratios) if len(ratios) else math.nan,
        pareto_k=mixing.pareto_k(ratios) if independent else math.nan,
        largest_weight=float(len(ratios) * normalised(ratios).max()) if len(ratios) else math.nan,
        non_finite=int(np.sum(~np.isfinite(ratios))),
    )


def diagnose(
    sampler: Sampler, proposed: Weighted, bridge: Bridge, log_axes: Sequence[int]
) -> Diagnostics:
    checks = check_chains(sampler, proposed.log_ratios)
    unvisited = _unvisited_mass(sampler.points, proposed, log_axes) * checks.ess
    missed = bridge.missed_mass or unvisited > MAX_UNVISITED_DRAWS
    return replace(checks, bridge_converged=bridge.converged, missed_mass=missed)


def _unvisited_mass(points: Floats, proposed: Weighted, log_axes: Sequence[int]) -> float:
    """A low estimate of the posterior mass at SDs beyond any that the chains reached."""
    visited, offered = points[:, :, list(log_axes)], proposed.points[:, list(log_axes)]
    beyond = (offered < visited.min(axis=(0, 1))) | (offered > visited.max(axis=(0, 1)))
    weights = proposed.weights[beyond.any(axis=1)]
    return float(weights.sum() - 2 * np.linalg.norm(weights))
