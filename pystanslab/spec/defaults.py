"""Default priors, worked out once from the data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pystanslab.arrays import Floats, residuals
from pystanslab.design.build import Design
from pystanslab.design.components import Component
from pystanslab.design.fixed import INTERCEPT
from pystanslab.priors.distributions import LKJ, HalfStudentT
from pystanslab.priors.placement import ScalePrior

COEFFICIENT_SPREAD = 2.5
DEFAULT_CORRELATION_PRIOR = LKJ(2)
DEFAULT_PROB_ZERO = 0.5


@dataclass(frozen=True)
class DataScale:
    """The size and location of the response, on the link scale."""

    residual_sd: float
    total_sd: float
    centre: float  # infinite if every response is 0, or every trial a success


def measure(design: Design) -> DataScale:
    response, mean = design.response, design.fixed["mu"]
    if design.link.name == "identity":
        values = response.values - mean.offset
        total_sd = float(values.std(ddof=1)) if len(values) > 1 else 0.0
        if response.se is not None:
            typical = response.typical_se
            return DataScale(typical, max(total_sd, typical), float(values.mean()))
        squares = np.sum(residuals(mean.matrix, values) ** 2)
        residual_sd = math.sqrt(squares / (len(values) - len(mean.names)))
        return DataScale(residual_sd, total_sd, float(values.mean()))
    with np.errstate(divide="ignore"):
        overall = design.link.apply(np.asarray(response.values.sum() / response.trials.sum()))
    return DataScale(1.0, 1.0, float(overall - np.average(mean.offset, weights=response.trials)))


def typical_dispersion(design: Design, scale: DataScale, dpar: str) -> float:
    return design.family.dispersions[dpar].typical * (scale.residual_sd if dpar == "sigma" else 1)


def default_sd_prior(design: Design, scale: DataScale, component: Component) -> ScalePrior:
    return ScalePrior(HalfStudentT(3, scale.residual_sd / component.spread(design.response.trials)))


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
        constant = math.log(typical_dispersion(design, scale, dpar)) - float(fixed.offset.mean())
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
