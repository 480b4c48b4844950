"""Default priors, worked out once from the data."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from pystanslab.arrays import Floats, mean_and_sd
from pystanslab.design.build import Design
from pystanslab.design.fixed import INTERCEPT
from pystanslab.priors.distributions import LKJ, HalfStudentT, LogNormal
from pystanslab.priors.placement import ScalePrior
from pystanslab.spec.coding import Codings, recoded
from pystanslab.spec.spread import DataScale, spread_for, spread_left

COEFFICIENT_SPREAD = 2.5
DEFAULT_CORRELATION_PRIOR = LKJ(2)
DEFAULT_PROB_ZERO = 0.5
SLOPE_SHARE = 1 / 4  # of the spread, for one SD of the column; docs/priors.md has the evidence


def default_sd_priors(
    design: Design, codings: Codings, given: Collection[str]
) -> dict[str, ScalePrior]:
    trials, priors = design.response.trials, {}
    components = recoded(design.components, codings)
    for each in (component for component in components if component.name not in given):
        _, column_sd = mean_and_sd(each.values, trials)
        share = SLOPE_SHARE if column_sd else 1
        scale = share * spread_for(design, each, components) / each.spread(trials)
        priors[each.name] = ScalePrior(HalfStudentT(3, scale))
    return priors


def default_dispersion_prior(design: Design, dpar: str) -> ScalePrior | None:
    """For a constant dispersion that a normal prior on its logarithm does not suit."""
    own = design.family.dispersions[dpar]
    if own.least:
        excess = LogNormal(math.log(own.typical - own.least), own.log_spread)
        return ScalePrior(excess, shift=own.least)
    if dpar == "sigma" and design.has_effect_for_each_row:
        # The likelihood stays finite as sigma vanishes, and a log-normal would pile mass there.
        return ScalePrior(HalfStudentT(3, spread_left(design, design.components)))
    return None


def typical_dispersion(design: Design, dpar: str, spread: float) -> float:
    """The value at which the working response has about this residual SD."""
    family = design.family
    if dpar == "sigma":
        return spread
    from_data = family.law.dispersion_for(spread, float(design.response.values.mean()))
    return from_data or family.dispersions[dpar].typical


@dataclass(frozen=True)
class JointNormal:
    """The default for some coefficients given the rest: `root @ (b - mean)` is standard normal.

    `root` has a row for each of `columns` and a column for every coefficient.
    """

    columns: tuple[int, ...]
    mean: Floats
    root: Floats

    @property
    def log_determinant(self) -> float:
        return float(np.linalg.slogdet(self.root[:, self.columns])[1])

    @property
    def sds(self) -> Floats:
        return np.linalg.norm(np.linalg.inv(self.root[:, self.columns]), axis=1)


def default_coefficient_prior(
    design: Design, scale: DataScale, dpar: str, columns: Sequence[int]
) -> JointNormal:
    """Mean the least-squares fit of a constant, and covariance spread²·n·(X'X)⁻¹."""
    fixed = design.fixed[dpar]
    if dpar == "mu":
        constant, spread = scale.centre, COEFFICIENT_SPREAD * scale.total_sd
    else:
        typical = typical_dispersion(design, dpar, spread_left(design, design.components))
        constant = math.log(typical) - float(fixed.offset.mean())
        spread = design.family.dispersions[dpar].log_spread
    # Counting each trial as a row gives binary rows and cbind counts the same prior.
    weights = np.sqrt(design.response.trials / design.response.trials.sum())
    order = [*columns, *(index for index in range(len(fixed.names)) if index not in columns)]
    basis, triangle = np.linalg.qr(fixed.matrix[:, order] * weights[:, None])
    original = np.argsort(order)
    if fixed.names[0] == INTERCEPT:  # exact, where least squares would leave rounding error
        mean = constant * np.eye(len(order))[0]
    else:
        mean = constant * np.linalg.solve(triangle, basis.T @ weights)[original]
    # In the order that a loaded one has, since rounding depends on it.
    root = np.ascontiguousarray(triangle[: len(columns), original] / spread)
    return JointNormal(tuple(columns), mean, root)
