"""The likelihood-ratio test between two nested ML fits."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from pystanslab.arrays import residuals
from pystanslab.design.build import Design
from pystanslab.design.components import Component, correlated_pairs
from pystanslab.design.fixed import Fixed
from pystanslab.errors import FitError, OptionError, UnsupportedError, listing
from pystanslab.report.fit import Fit

_SHORTFALL = 0.25  # how far below its maximum a simulated log-likelihood may lie


@dataclass(frozen=True)
class LikelihoodRatioTest:
    statistic: float  # twice the gain in log-likelihood
    df: int  # parameters added
    p_value: float
    reference: str  # the statistic's asymptotic distribution under the null


def lrt(null_fit: Fit, full_fit: Fit) -> LikelihoodRatioTest:
    """Test the full fit's extra terms. An added variance gets the chi-square mixture."""
    for fit in (null_fit, full_fit):
        if not isinstance(fit, Fit):
            raise OptionError(f"lrt takes two results of Model.fit(), not a {type(fit).__name__}.")
        fit._require_ml("A likelihood-ratio test")
    null, full = null_fit._spec.design, full_fit._spec.design
    _require_nested(null, full)
    df = full_fit.n_parameters - null_fit.n_parameters
    if df == 0:
        raise OptionError("The two fits are of the same model, so there is nothing to test.")
    _require_known_reference(null_fit, null, full)
    gain = 2 * (full_fit.loglik - null_fit.loglik)
    error = 2 * math.hypot(null_fit.loglik_mcse, full_fit.loglik_mcse)
    if gain < -0.01 - (2 * _SHORTFALL + 4 * error) * bool(error):
        raise FitError("The full fit is worse than the null fit, so it has missed its optimum.")
    # A variance estimated as 0 gains nothing, whatever the rounding or noise in two separate fits.
    statistic = gain if gain > 1e-8 + 1e-13 * abs(null_fit.loglik) + 2 * error else 0.0

    # Self and Liang (1987): under the null, an added variance is on its boundary half the time.
    dfs = [df - 1, df] if len(full.components) > len(null.components) else [df]
    tails = [special.chdtrc(each, statistic) if each else float(statistic == 0) for each in dfs]
    reference = " + ".join(f"{'0.5 ' * (len(dfs) - 1)}chi2({each})" for each in dfs)
    return LikelihoodRatioTest(statistic, df, float(np.mean(tails)), reference)


def _require_nested(null: Design, full: Design) -> None:
    if (null.family.name, null.link.name) != (full.family.name, full.link.name):
        raise OptionError("The fits are not nested: their families or links differ.")
    if not (
        np.array_equal(null.response.values, full.response.values)
        and np.array_equal(null.response.trials, full.response.trials)
        and np.array_equal(np.asarray(null.response.se), np.asarray(full.response.se))
    ):
        raise OptionError(
            f"The fits use different rows or responses ({len(null.frame.rows)} and "
            f"{len(full.frame.rows)} rows). Fit both to the same complete rows, in the same order."
        )
    extra = [
        name for dpar, fixed in null.fixed.items() for name in _outside(fixed, full.fixed[dpar])
    ]
    extra += [c.name for c in null.components if not any(_is_same(c, f) for f in full.components)]
    extra += [
        f"the correlation of {a.name} and {b.name}"
        for a, b in correlated_pairs(null.components)
        if not any(
            (_is_same(a, c) and _is_same(b, d)) or (_is_same(a, d) and _is_same(b, c))
            for c, d in correlated_pairs(full.components)
        )
    ]
    if extra:
        raise OptionError(
            f"The fits are not nested: the null fit has {listing(extra)}, which the full fit "
            "lacks as a term of its own. The order is lrt(null_fit, full_fit)."
        )


def _outside(null: Fixed, full: Fixed) -> list[str]:
    columns = np.column_stack([null.matrix, null.offset - full.offset])
    left_over = np.abs(residuals(full.matrix, columns)).max(axis=0)
    tolerance = 1e-8 * np.ptp(columns, axis=0) + 1e-10 * np.abs(columns).max(axis=0)
    return np.array([*null.names, "its offset"])[left_over > tolerance].tolist()


def _is_same(first: Component, second: Component) -> bool:
    """The same groups, and the same column up to its units."""
    one, other = first.grouping, second.grouping
    left_over = residuals(second.values[:, None], first.values)
    same_column = np.abs(left_over).max() <= 1e-9 * np.abs(first.values).max()
    same_covariance = np.array_equal(np.asarray(one.relatedness), np.asarray(other.relatedness))
    return (
        bool(same_column)
        and same_covariance
        and one.size == other.size
        and one.parents(other) is not None
    )


def _require_known_reference(null_fit: Fit, null: Design, full: Design) -> None:
    """A shared variance on its boundary spoils the chi-square, unless what is tested is
    orthogonal to it, as the coefficients of a Gaussian mean are."""
    if (added := len(full.components) - len(null.components)) > 1:
        raise UnsupportedError(
            f"The test has no known reference distribution: the full fit adds {added} variances. "
            "Add one at a time, or use test_zero()."
        )
    at_zero = [name for name, flagged in null_fit.boundary.items() if flagged]
    at_zero += [name for names in null_fit._estimates.singular for name in names]
    same_random = not added and len(correlated_pairs(full.components)) == len(null_fit.correlations)
    orthogonal = (
        same_random
        and "sigma" in null.fixed
        and not _outside(full.fixed["sigma"], null.fixed["sigma"])
    )
    if at_zero and not orthogonal:
        raise UnsupportedError(
            f"The test has no known reference distribution: {listing(at_zero)} is in both fits, "
            "and on its boundary in the null. Drop it from both, or use sample()."
        )
