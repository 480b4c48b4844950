"""The likelihood-ratio test between two nested ML fits."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from pystanslab.design.build import Design
from pystanslab.design.components import correlated_pairs
from pystanslab.errors import FitError, OptionError, UnsupportedError, listing
from pystanslab.fitting.nesting import columns_outside, require_nested
from pystanslab.results.fit import Fit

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
    require_nested(null, full)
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
        and not columns_outside(full.fixed["sigma"], null.fixed["sigma"])
    )
    if at_zero and not orthogonal:
        raise UnsupportedError(
            f"The test has no known reference distribution: {listing(at_zero)} is in both fits, "
            "and on its boundary in the null. Drop it from both, or use sample()."
        )
