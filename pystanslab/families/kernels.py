"""The gamma and beta kernels, of which the families' densities are made, and draws in logs.

Written with log-gamma functions, a density is a small difference of huge terms once a count or a
shape is large. Here it is its height at the peak less the fall from there, and neither cancels.
"""

import math

import numpy as np
from scipy import special

from pystanslab.arrays import Floats
from pystanslab.families.links import logit_chances

_NORMAL_COUNTS = 1e9  # NumPy's generators lose precision as the mean grows, and the skew is gone
_RARE_EVENTS = 1e-6


def peak(log_a: Floats) -> Floats:
    """a log a - a - log Γ(a)."""
    a = np.exp(log_a)
    inverse_square = a**-2.0
    series = np.polyval([1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12], inverse_square) / a
    stirling = 0.5 * (log_a - math.log(2 * math.pi)) - series
    return np.where(a > 15, stirling, (a + 1) * log_a - a - special.gammaln(a + 1))


def gamma_kernel(log_a: Floats, gap: Floats) -> Floats:
    """The log of x^a exp(-x) / Γ(a), at x = a exp(gap)."""
    a = np.exp(log_a)
    near = a * gap * gap * np.polyval([1 / 720, 1 / 120, 1 / 24, 1 / 6, 1 / 2], gap)
    # Far above the peak exp(gap) may overflow where x does not.
    far = np.where(gap > 40, np.exp(log_a + gap), a * (np.expm1(gap) - gap))
    return peak(log_a) - np.where(np.abs(gap) < 0.01, near, far)


def beta_kernel(log_total: Floats, log_ratio: Floats, log_p: Floats, log_q: Floats) -> Floats:
    """The log of p^a q^b / B(a, b), from the logs of a + b, of a / b, of p and of q = 1 - p."""
    first, second = logit_chances(log_ratio)
    return (
        gamma_kernel(log_total + first, log_p - first)
        + gamma_kernel(log_total + second, log_q - second)
        - peak(log_total)
    )


def draw_log_gamma(log_shape: Floats, size: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """The logs of gamma variables of mean 1, which underflow themselves at a small shape."""
    shape = np.exp(log_shape)
    # One of shape a is one of shape a + 1 times a uniform variable to the power 1 / a.
    raised = np.log(rng.standard_gamma(shape + 1, size) / (shape + 1))
    return raised + np.logaddexp(0, -log_shape) - rng.standard_exponential(size) / shape


def draw_poisson(mean: Floats, rng: np.random.Generator) -> Floats:
    is_small = mean < _NORMAL_COUNTS
    small = rng.poisson(np.where(is_small, mean, 0))
    return np.where(is_small, small, _draw_large_counts(mean, 1.0, rng))


def draw_binomial(trials: Floats, chance: Floats, rng: np.random.Generator) -> Floats:
    mean = trials * chance
    is_small = (mean < _NORMAL_COUNTS) & (chance > _RARE_EVENTS)
    counts = rng.binomial(np.where(is_small, trials, 0).astype(int), np.where(is_small, chance, 0))
    if is_small.all():
        return counts.astype(float)
    rare, large = draw_poisson(mean, rng), _draw_large_counts(mean, 1 - chance, rng)
    return np.select([is_small, chance > _RARE_EVENTS], [counts, large], np.minimum(rare, trials))


def _draw_large_counts(
    mean: Floats, variance_ratio: Floats | float, rng: np.random.Generator
) -> Floats:
    return np.round(mean * (1 + rng.standard_normal(mean.shape) * np.sqrt(variance_ratio / mean)))


def invert_trigamma(total: float, shares: list[float]) -> float:
    """The x at which trigamma(share·x) sums to about this; trigamma(x) is near 1/x + 1/x²."""
    linear, square = sum(1 / each for each in shares), sum(each**-2 for each in shares)
    return (linear + (linear**2 + 4 * square * total) ** 0.5) / (2 * total)
