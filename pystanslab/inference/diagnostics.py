"""Whether a run can be trusted. Every threshold is here."""

import math
from dataclasses import dataclass

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.evidence import mixing
from pystanslab.evidence.bridge import Bridge
from pystanslab.inference.samplers import Sampler

MAX_RHAT = 1.01
MIN_ESS = 400
MAX_PARETO_K = 0.7
MAX_NON_FINITE = 0.01  # as a share of the proposal draws
MAX_INTEGRATION_ERROR = 0.01

_RETHINK = "Try priors that are less diffuse, or less at odds with the data."


@dataclass(frozen=True)
class Diagnostics:
    """NaN marks a check that does not apply."""

    sampler: str = "none"
    draws: int = 0
    proposal_draws: int = 0
    rhat: float = math.nan
    ess: float = math.nan
    divergences: int = 0
    pareto_k: float = math.nan
    non_finite: int = 0
    bridge_converged: bool = True
    missed_mass: bool = False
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
                self.pareto_k > MAX_PARETO_K,
                f"The proposal's Pareto k is {self.pareto_k:.2f}, above {MAX_PARETO_K}. "
                "Use sampler='nuts'.",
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
        if self.integration_error > MAX_INTEGRATION_ERROR:
            found.append(
                f"Quadrature is off by {self.integration_error:.2g} at its finest, as happens "
                "when the SD can be huge. Give the SD a prior with a lighter tail."
            )
        return found


def diagnose(sampler: Sampler, proposal_ratios: Floats, bridge: Bridge) -> Diagnostics:
    all_ratios = np.concatenate([sampler.offered, proposal_ratios])
    return Diagnostics(
        sampler=sampler.name,
        draws=sampler.log_ratios.size,
        proposal_draws=len(all_ratios),
        rhat=mixing.worst_rhat(sampler.points),
        ess=mixing.least_ess(sampler.points),
        divergences=int(np.sum(sampler.stats.get("diverging", 0))),
        # NUTS does not rely on the proposal, and the bridge's own terms are bounded.
        pareto_k=mixing.pareto_k(all_ratios) if len(sampler.offered) else math.nan,
        non_finite=int(np.sum(~np.isfinite(all_ratios))),
        bridge_converged=bridge.converged,
        missed_mass=bridge.missed_mass,
    )
