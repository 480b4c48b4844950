"""Replacing Laplace's approximation by sampled effects, tuned for the least work.

The effects are drawn from a normal that comes from a quadratic approximation to each row's
log-likelihood. Pilot draws choose those quadratics, the number of draws and their tails.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy import special

from pystanslab.arrays import Floats
from pystanslab.codegen.fragments import render
from pystanslab.engines.density import Density
from pystanslab.integrators.laplace import NEWTON_STEPS, Laplace, Newton, Quadratics
from pystanslab.integrators.sampled import Sampled, sampled
from pystanslab.runtime.progress import Progress
from pystanslab.targets.marginal import Marginal
from pystanslab.targets.target import Target

_PAIRS = (1, 4, 16, 64)
_MOST_BYTES = 1e9  # the memory limit for options with more than one antithetic pair
_AVERAGING_ROUNDS, _DRAWS_A_ROUND = 3, 100
_PROBED_POINTS, _SLICED_POINTS = 100, 16
_GRID = 0.8 * (np.arange(12) + 0.5)  # the positive half of an even grid
_STEPS_TO_SETTLE = 15
_WIDENING = 1.4
_NUTS_EVALUATIONS = 60  # the cost of a NUTS draw, in evaluations of the density


@dataclass(frozen=True)
class Tuned:
    target: Target
    noise_variance: float  # of the estimated log density at a fixed point


def exact_target(
    target: Target,
    refinement: int,
    draws: Floats,
    probes: Floats,
    rng: np.random.Generator,
    progress: Progress,
    *,
    for_nuts: bool,
    is_awkward: bool,
) -> Tuned:
    """The way of sampling the effects that needs the least work for a given precision.

    `draws` are from the approximate posterior. The variance of each option is measured at `probes`.
    """
    assert isinstance(target.integrator, Laplace)
    moving, steps = target.integrator.newton, NEWTON_STEPS[refinement]
    counts = _PAIRS if moving.elimination.plan.chain else (1,)
    # Fixed quadratics need only one factorisation, and do well if the parameters vary little.
    options = [sampled(moving, steps, pairs) for pairs in counts]
    if not is_awkward and (fixed := _averaged(target, moving, steps, draws, rng, progress)):
        options += [sampled(fixed, 0, pairs) for pairs in counts]
    affordable = [each for each in options if each.pairs == 1 or each.memory(0) < _MOST_BYTES]
    best, least_work, cubics = None, math.inf, {}
    for option in sorted(affordable, key=lambda each: each.cost(0)):
        if option.cost(0) * _evaluations(0, for_nuts) >= least_work:
            break
        if moving.elimination.plan.chain and option.steps not in cubics:
            cubics[option.steps] = _fit_cubics(
                target, replace(option, pairs=1), rng.choice(probes, _SLICED_POINTS), rng, progress
            )
        candidate = replace(target, integrator=replace(option, cubics=cubics.get(option.steps)))
        variance = _noise_variance(candidate, probes[:_PROBED_POINTS], rng, progress)
        work = option.cost(0) * _evaluations(variance, for_nuts)
        if best is None or work < least_work:
            best, least_work = Tuned(candidate, variance), work
    assert best is not None
    return best


def centred_on_modes(
    target: Target, point: Floats, rng: np.random.Generator, progress: Progress
) -> Sampled:
    """Sampled effects with the quadratics fixed at the effects' mode here, and fitted tails."""
    assert isinstance(target.integrator, Laplace)
    newton = target.integrator.newton
    density = _expansions(target, newton, _STEPS_TO_SETTLE, progress)
    at_mode = np.pad(point, (0, density.dimension - len(point)))
    found = density.outputs([at_mode], ["expansion"])["expansion"]
    plain = sampled(_with_fixed_quadratics(newton, found.reshape(3, -1)), 0, 1)
    if not newton.elimination.plan.chain:
        return plain
    return replace(plain, cubics=_fit_cubics(target, plain, np.tile(point, (2, 1)), rng, progress))


def widened(draws: Floats) -> Floats:
    """Spread the draws out, since noise in the posterior's tails alone can spoil the weights.

    Do not use it with separate modes or long tails, where it would move draws to places of
    negligible density.
    """
    return draws + (_WIDENING - 1) * (draws - draws.mean(axis=0))


def _evaluations(variance: float, for_nuts: bool) -> float:
    """The relative number of evaluations needed at this noise variance. NUTS suffers least."""
    by_nuts = _NUTS_EVALUATIONS * math.exp(min(variance / 8, 500))
    return by_nuts if for_nuts else min(by_nuts, 2 * math.exp(min(2.5 * variance, 500)) - 1)


def _noise_variance(
    target: Target, points: Floats, rng: np.random.Generator, progress: Progress
) -> float:
    marginal = Marginal(Density(target.program(0), progress), points.shape[1])
    first, second = (
        marginal.values(points + 1e-9 * rng.standard_normal(points.shape)) for _ in range(2)
    )
    with np.errstate(invalid="ignore"):
        return float(np.mean(np.nan_to_num(first - second, nan=1e3).clip(-1e3, 1e3) ** 2) / 2)


def _averaged(
    target: Target,
    newton: Newton,
    steps: int,
    draws: Floats,
    rng: np.random.Generator,
    progress: Progress,
) -> Newton | None:
    """Quadratics with each row's mean slope and curvature over the posterior, if finite."""
    means = None
    for _ in range(_AVERAGING_ROUNDS):
        density = _expansions(target, newton, steps, progress)
        total = sum(
            density.outputs(pair, ["expansion"])["expansion"].sum(axis=0)
            for pair in _antithetic_pairs(rng.choice(draws, _DRAWS_A_ROUND), density.dimension, rng)
        )
        found = np.reshape(total, (3, -1)) / (2 * _DRAWS_A_ROUND)
        if not np.abs(found).max() < 1e15:
            return None
        means = found if means is None else (means + found) / 2  # undamped rounds can swing
        newton, steps = _with_fixed_quadratics(newton, means), 0
    return newton


def _expansions(target: Target, newton: Newton, steps: int, progress: Progress) -> Density:
    fragments = target.parameters.declarations() + newton.normal_effects(steps)
    return Density(render(fragments, "Each row's log-likelihood, expanded."), progress)


def _with_fixed_quadratics(newton: Newton, expansion: Floats) -> Newton:
    anchor, slope, weight = expansion
    return replace(newton, start=Quadratics(anchor, slope, weight, side=np.zeros_like(anchor)))


def _fit_cubics(
    target: Target, plain: Sampled, draws: Floats, rng: np.random.Generator, progress: Progress
) -> Floats:
    """Cubic transforms that match each group's draws to its conditional variance and kurtosis."""
    fragments = target.parameters.declarations() + plain.group_terms()
    density = Density(render(fragments, "The weights of the first factor's groups."), progress)
    groups, columns = plain.newton.elimination.plan.chain[0].shape
    known, moments = draws.shape[1], np.zeros((2, groups, columns))
    for point, column in itertools.product(draws, range(columns)):
        line = np.tile(
            np.r_[point, rng.standard_normal(density.dimension - known)], (len(_GRID), 1)
        )
        own = line[:, known : known + groups * columns]
        own[:] = np.kron(np.eye(columns)[column], np.ones(groups)) * _GRID[:, None]
        terms = density.outputs(line, ["log_weight"])["log_weight"].reshape(len(_GRID), 2, groups)
        logs = np.nan_to_num(terms, nan=-1e300) - _GRID[:, None, None] ** 2 / 2
        shares = special.softmax(logs, axis=(0, 1)).sum(axis=1)
        moments[:, :, column] += np.array([_GRID**2, _GRID**4]) @ shares / len(draws)
    ratios = np.linspace(0, 0.3, 200)  # of the cubic to the linear coefficient
    second, fourth = polyval(ratios, [1, 6, 15]), polyval(ratios, [3, 60, 630, 3780, 10395])
    ratio = np.interp(moments[1] / moments[0] ** 2, fourth / second**2, ratios)
    linear = np.sqrt(moments[0] / np.interp(ratio, ratios, second))
    return np.stack([linear, linear * ratio], axis=2)


def _antithetic_pairs(points: Floats, dimension: int, rng: np.random.Generator) -> Iterator[Floats]:
    for point in points:
        noise = rng.standard_normal(dimension - len(point))
        yield np.array([np.r_[point, noise], np.r_[point, -noise]])
