"""The priors in Python, to simulate from and to reweight by. Stan has its own densities."""

import math
from typing import Any

import numpy as np
from scipy import special

from pystanslab.arrays import Floats
from pystanslab.priors.distributions import LKJ, Discrete, Distribution

# SciPy's name for each, and its arguments from ours.
_IN_SCIPY = {
    "Normal": lambda mean, sd: ("norm", mean, sd),
    "StudentT": lambda df, loc, scale: ("t", df, loc, scale),
    "Cauchy": lambda loc, scale: ("cauchy", loc, scale),
    "Ridge": lambda lam: ("norm", 0, lam**-0.5),
    "HalfNormal": lambda scale: ("halfnorm", 0, scale),
    "HalfCauchy": lambda scale: ("halfcauchy", 0, scale),
    "HalfStudentT": lambda df, scale: ("t", df, 0, scale),  # folded below
    "Exponential": lambda rate: ("expon", 0, 1 / rate),
    "Gamma": lambda shape, rate: ("gamma", shape, 0, 1 / rate),
    "InverseGamma": lambda shape, scale: ("invgamma", shape, 0, scale),
    "LogNormal": lambda mu, sigma: ("lognorm", sigma, 0, math.exp(mu)),
    "LogLogistic": lambda scale, shape: ("fisk", shape, 0, scale),
    "Uniform": lambda lower, upper: ("uniform", lower, upper - lower),
}


def _in_scipy(dist: Distribution) -> tuple[Any, list[float], bool]:
    from scipy import stats  # slow to import

    kind = type(dist).__name__
    name, *arguments = _IN_SCIPY[kind](**dist.arguments)  # type: ignore[operator]
    return getattr(stats, name), arguments, kind == "HalfStudentT"


def log_density(dist: Distribution, values: Floats) -> Floats:
    law, arguments, is_folded = _in_scipy(dist)
    return law.logpdf(values, *arguments) + math.log(2) * is_folded


def share_above(dist: Distribution, value: float) -> float:
    law, arguments, is_folded = _in_scipy(dist)
    with np.errstate(over="ignore"):
        return float(law.sf(value, *arguments)) * (1 + is_folded)


def lower_limit(dist: Distribution) -> float:
    """Of a positive distribution."""
    return dist.arguments.get("lower", 0.0)


def draw(dist: Distribution | Discrete, count: int, rng: np.random.Generator) -> Floats:
    if isinstance(dist, Discrete):
        return rng.choice(dist.values, count, p=np.divide(dist.weights, sum(dist.weights)))
    law, arguments, is_folded = _in_scipy(dist)
    values = law.rvs(*arguments, size=count, random_state=rng)
    return np.abs(values) if is_folded else values


def _partial_shapes(prior: LKJ, size: int) -> Floats:
    """Under LKJ the partial correlations are independent, each a beta stretched over (-1, 1)."""
    return prior.eta + (size - 2 - np.tril_indices(size, -1)[1]) / 2


def lkj_log_volume(prior: LKJ, size: int) -> float:
    shapes = _partial_shapes(prior, size)
    return float(np.sum((2 * shapes - 1) * np.log(2) + special.betaln(shapes, shapes)))


def draw_correlation_roots(prior: LKJ, size: int, count: int, rng: np.random.Generator) -> Floats:
    shapes, partials = _partial_shapes(prior, size), np.tile(np.eye(size), (count, 1, 1))
    partials[:, *np.tril_indices(size, -1)] = 2 * rng.beta(shapes, shapes, (count, len(shapes))) - 1
    unexplained = np.cumprod(1 - partials**2, axis=2)
    partials[:, :, 1:] *= np.sqrt(unexplained[:, :, :-1])
    return partials
