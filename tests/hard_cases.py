"""Posteriors with rival modes or long tails. A `nudge` moves a case's inputs by that share."""

import numpy as np
import pandas as pd
from scipy import special
from support import all_coefs

import pystanslab as psl

SLAB = psl.sd_prior(psl.SpikeSlab(psl.HalfNormal(1)), "g")


def moved(values, nudge):
    """Each by its own share, so that this is more than a change of units."""
    return values * (1 + nudge * np.cos(np.arange(len(values))))


def slopes_within_and_between(groups, size, spread, nudge=0):
    """The model and its data."""
    rng, g = np.random.default_rng(0), np.repeat(range(groups), size)
    level = spread * rng.normal(size=groups)[g]
    x, y = level + rng.normal(size=len(g)), level + 0.2 * rng.normal(size=len(g))
    priors = [
        all_coefs(psl.Normal(0, 10)),
        psl.dpar_prior(psl.LogNormal(0, 1), "sigma"),
        psl.sd_prior(psl.HalfCauchy(1), "g"),
    ]
    data = {"y": moved(y, nudge), "x": moved(x, nudge), "g": g}
    return psl.Model("y ~ x + (1 | g)", data, priors=priors), data


def mean_of_either_level(nudge=0):
    """The model and its data."""
    rng, f = np.random.default_rng(0), np.tile([0, 0, 0, 0, 1, 1], 10)
    y = 5 * f + np.where(f, 0.1, 1) * rng.normal(size=60)
    data = {"y": moved(y, nudge), "f": f, "g": np.arange(60) // 6}
    priors = [all_coefs(psl.Normal(0, 5)), all_coefs(psl.Normal(0, 2), "sigma")]
    return psl.Model(["y ~ (1 | g)", "sigma ~ 0 + factor(f)"], data, priors=priors), data


def replaceable_sd(prior, nudge=0):
    """The model and its data. The groups b are those of a, but for two that are split."""
    rng, a = np.random.default_rng(2), np.repeat(range(40), 2)
    b = 2 * a + (a < 2) * (np.arange(80) % 2)
    y = 2 * rng.normal(size=40)[a] + rng.normal(size=80)
    data = {"y": moved(y, nudge), "a": a, "b": b, "se": np.ones(80)}
    priors = [psl.sd_prior(prior, x) for x in "ab"]
    return psl.Model("y ~ 0 + (1 | a) + (1 | b)", data, se="se", priors=priors), data


def level_of_zeros(family, crossed, whole_groups, dist, nudge=0):
    """The model, and that of the other rows."""
    rng, (g, item) = np.random.default_rng(3), np.divmod(np.arange(72), 6)
    eta = 0.5 + 0.5 * rng.normal(size=12)[g] + 0.3 * rng.normal(size=6)[item]
    y = rng.binomial(1, special.expit(eta)) if family == "binomial" else rng.poisson(np.exp(eta))
    empty = g >= 8 if whole_groups else (g + item) % 3 == 0
    data = pd.DataFrame({"y": y * ~empty, "empty": moved(empty, nudge), "g": g, "item": item})
    terms = "(1 | g)" + " + (1 | item)" * crossed
    priors = [psl.coef_prior(psl.Normal(0, 2), "Intercept"), SLAB]
    priors += [psl.sd_prior(psl.HalfNormal(1), "item")] * crossed
    rest = psl.Model(f"y ~ {terms}", data[~empty], family=family, priors=priors)
    priors.append(psl.coef_prior(dist, "empty"))
    return psl.Model(f"y ~ empty + {terms}", data, family=family, priors=priors), rest


def separated(slab, nudge=0):
    g, y = np.divmod(np.arange(12), 2)
    priors = [all_coefs(psl.Cauchy(0, 2.5)), psl.sd_prior(psl.SpikeSlab(slab), "g")]
    data = {"y": y, "x": moved(y, nudge), "g": g}
    return psl.Model("y ~ x + (1 | g)", data, family="binomial", priors=priors)
