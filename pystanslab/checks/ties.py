"""Tied responses under a Student-t, which can put a spike in the posterior at sigma = 0.

If the mean fits k rows exactly with r of its parameters, and calls the other m rows outliers, the
integrated likelihood grows as sigma to the power r - k + m·nu. No search would find that spike, and
it describes the rounding and not the data.
"""

import math

import numpy as np
from scipy import special

from pystanslab.arrays import Bools, Floats, Ints
from pystanslab.checks.exact_levels import own_levels
from pystanslab.design.build import Design
from pystanslab.design.components import Components, by_grouping
from pystanslab.design.least_squares import least_squares
from pystanslab.errors import DataError
from pystanslab.priors import laws
from pystanslab.priors.distributions import Discrete
from pystanslab.spec.resolve import Spec

_LOG_NUS = np.linspace(-7, 7, 71)
_LOG_SIGMAS = np.r_[np.arange(-300, -10, 1.0), np.arange(-10, 3, 0.25)]  # over a typical residual
_SPIKE, _HARMLESS_SHARE = -4.0, 1e-3  # the log sigma below which it lies, and of the posterior
_SHRINKING = np.geomspace(1, 1e-3, 25)  # the scale of a fit that settles on the ties


def require_no_spike(spec: Spec) -> None:
    design = spec.design
    if "nu" not in design.fixed:
        return
    everything = np.arange(len(design.response.values))
    if len(np.unique(design.response.values)) == len(everything):
        return
    levels = [rows for dpar in ("sigma", "nu") for rows, _ in own_levels(design.fixed[dpar].matrix)]
    row_sets = [everything, *(rows for rows in levels if len(rows) < len(everything))]
    for free in dict.fromkeys([(), *by_grouping(design.components).values(), design.components]):
        residuals = _residuals_from_ties(design, free)
        for rows in row_sets:
            tied = np.isin(everything, rows) & (residuals == 0)
            if _share_in_spike(spec, free, rows, tied, residuals) > _HARMLESS_SHARE:
                raise DataError(
                    f"The response {design.response.name!r} has so many ties that the model can "
                    f"fit {tied.sum():,} of {len(rows):,} rows exactly, and a Student-t calls the "
                    "rest outliers. That makes a spike at sigma = 0, which would decide the "
                    "result. Use family='gaussian', or hold nu well above 2, as "
                    "dpar_prior(Uniform(10, 50), 'nu') does."
                )


def _residuals_from_ties(design: Design, free: Components) -> Floats:
    """Those of a fit that ignores ever more rows as outliers; exactly zero where it fits."""
    mean = design.fixed["mu"]
    values = design.response.values - mean.offset
    weights = 1 + np.cos(np.arange(len(values)) ** 2) / 10  # so that no even split stays balanced
    unit = 0.0
    for scale in _SHRINKING:
        residuals = least_squares(mean.matrix, free, values, weights).residuals / np.sqrt(weights)
        sizes = np.abs(residuals) + 1e-300
        unit = unit or float(np.median(sizes[sizes > 1e-9 * sizes.max()]))
        weights = 1 / (1 + (residuals / (scale * unit)) ** 2)
    return np.where(np.abs(residuals) < _SHRINKING[-1] * unit / 10, 0, residuals)


def _share_in_spike(
    spec: Spec, free: Components, rows: Ints, tied: Bools, residuals: Floats
) -> float:
    """Roughly, of the posterior of these rows' sigma and nu."""
    design, others = spec.design, np.abs(residuals[rows][~tied[rows]])
    if not (tied.any() and len(others)):
        return 0.0
    surplus = least_squares(design.fixed["mu"].matrix, free, residuals, tied.astype(float))
    if not surplus.degrees_of_freedom:
        return 0.0
    unit = math.log(np.median(others))
    log_sigmas, sigma_masses = _prior_masses(spec, "sigma", rows, unit + _LOG_SIGMAS)
    log_nus, nu_masses = _prior_masses(spec, "nu", rows, _LOG_NUS)
    nus, sigmas = np.exp(log_nus)[:, None], log_sigmas[None]
    sizes = np.log(np.quantile(others, (np.arange(20) + 0.5) / 20))[:, None, None]
    outlying = np.logaddexp(0, 2 * (sizes - sigmas) - np.log(nus)).mean(axis=0)
    logs = sigma_masses + nu_masses[:, None] - surplus.degrees_of_freedom * sigmas
    logs -= len(others) * (sigmas + (nus + 1) / 2 * outlying)
    logs -= (len(others) + surplus.degrees_of_freedom) * (
        special.betaln(nus / 2, 0.5) + np.log(nus) / 2
    )
    return float(special.softmax(logs)[:, log_sigmas < unit + _SPIKE].sum())


def _prior_masses(spec: Spec, dpar: str, rows: Ints, grid: Floats) -> tuple[Floats, Floats]:
    """Values of these rows' log dispersion, and the log of each one's prior mass."""
    cells = np.log(np.gradient(grid))
    if prior := spec.scales.get(dpar):
        with np.errstate(divide="ignore", over="ignore"):
            if isinstance(prior.dist, Discrete):
                return np.log(prior.dist.values), np.log(prior.dist.weights)
            if dpar == "nu":  # the grid then starts at the prior's own lower limit
                grid = np.log(np.exp(grid) + laws.lower_limit(prior.dist))
            masses = laws.log_density(prior.dist, np.exp(grid)) + grid + cells
        return np.log(prior.shift + np.exp(grid)), np.maximum(masses, -1e100)
    fixed, priors = spec.design.fixed[dpar], spec.coefficients[dpar]
    centre = priors.default.mean.copy() if priors.default else np.zeros(len(fixed.names))
    centre[list(priors.dists)] = [dist.centre for dist in priors.dists.values()]
    chosen = np.isin(np.arange(len(fixed.matrix)), rows)
    direction = np.linalg.lstsq(fixed.matrix, chosen * 1.0)[0]
    moves = np.outer(grid - np.mean((fixed.matrix @ centre + fixed.offset)[rows]), direction)
    for column, dist in priors.dists.items():
        cells = cells + laws.log_density(dist, centre[column] + moves[:, column])
    if priors.default:
        cells = cells - np.sum((moves @ priors.default.root.T) ** 2, axis=1) / 2
    return grid, cells
