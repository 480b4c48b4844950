"""Posteriors and likelihoods whose best mode lies beyond a deep valley."""

import numpy as np
import pytest
import truth
from hard_cases import mean_of_either_level, replaceable_sd, slopes_within_and_between
from scipy import special, stats
from support import all_coefs, assert_evidence, simulate

import pystanslab as psl


@pytest.mark.parametrize(("groups", "size", "spread"), [(10, 4, 10), (12, 10, 30)])
def test_slopes_that_differ_within_and_between_groups(groups, size, spread):
    model, data = slopes_within_and_between(groups, size, spread)
    y, x, g = data["y"], data["x"], data["g"]
    given = y, np.column_stack([np.ones(len(g)), x]), g, np.zeros(2), 100 * np.eye(2)
    sigmas = truth.log_scale_grid(stats.lognorm(1), points=600)
    slabs = truth.NO_COMPONENT, truth.log_scale_grid(stats.halfcauchy())
    assert_evidence(
        model.test_zero(seed=1), [truth.gaussian_evidence(*given, sigmas, t) for t in slabs]
    )
    fit = psl.Model("y ~ x + (1 | g)", data).fit()
    assert fit.loglik >= truth.dense_normal(y, np.zeros(len(g)), 0.2, spread, g)


def test_a_mean_that_can_follow_either_level_of_sigma():
    model, data = mean_of_either_level()
    y, f = data["y"], data["f"]
    means, log_sigmas = np.linspace(-3, 8, 2201), np.linspace(-5, 4, 451)
    by_level = [
        sum(stats.norm.logpdf(value, means[:, None], np.exp(log_sigmas)) for value in y[f == level])
        for level in (0, 1)
    ]
    best = sum(table.max(axis=1) for table in by_level).max()
    assert psl.Model(["y ~ 1", "sigma ~ f"], data).fit().loglik == pytest.approx(best, abs=0.02)

    prior = stats.norm.logpdf(log_sigmas, 0, 2)
    given_mean = sum(special.logsumexp(table + prior, b=0.02, axis=1) for table in by_level)
    expected = special.logsumexp(given_mean + stats.norm.logpdf(means, 0, 5), b=0.005)
    null = model.test_zero(seed=1).hypotheses.iloc[0]
    assert null["log_ml"] == pytest.approx(expected, abs=4 * null["log_ml_mcse"])


def test_one_heavy_tailed_coefficient_at_its_prior_and_one_at_the_data():
    rng = np.random.default_rng(0)
    a, b = np.tile([1, -1], 128), np.tile([1, 1, -1, -1], 64)
    y = 0.5 * a + 3 * b + rng.normal(size=256)
    data = {"y": y, "a": a, "b": b, "g": np.arange(256) // 8}
    prior = stats.t(7, 0, 0.005)
    slopes = np.sinh(np.linspace(-5, 7.5, 1501)) * 0.005
    squares = y @ y + np.add.outer(*(256 * slopes**2 - 2 * slopes * (x @ y) for x in (a, b)))
    log_prior = np.add.outer(prior.logpdf(slopes), prior.logpdf(slopes))

    priors = [all_coefs(psl.StudentT(7, 0, 0.005))]
    profile = log_prior - 128 * (np.log(2 * np.pi * squares / 256) + 1)
    fit = psl.Model("y ~ 0 + a + b", data, priors=priors).fit()
    assert -fit.objective == pytest.approx(profile.max(), abs=0.02)

    priors.append(psl.dpar_prior(psl.Discrete([1.1], [1]), "sigma"))
    joint = log_prior - squares / (2 * 1.1**2) - 128 * np.log(2 * np.pi * 1.1**2)
    expected = special.logsumexp(joint, b=np.outer(np.gradient(slopes), np.gradient(slopes)))
    null = (
        psl.Model("y ~ 0 + a + b + (1 | g)", data, priors=priors)
        .test_zero(seed=1)
        .hypotheses.iloc[0]
    )
    assert null["log_ml"] == pytest.approx(expected, abs=4 * null["log_ml_mcse"])


def test_a_prior_whose_own_peak_beats_the_likelihoods():
    prior = psl.sd_prior(psl.LogNormal(0, 8), "g")
    fit = psl.Model("y ~ x + (1 | g)", simulate(1, groups=10), priors=[prior]).fit()
    assert np.log(fit.sds["1|g"]) == pytest.approx(-64, abs=1e-4)


def test_a_mode_with_some_slopes_taken_within_groups_and_others_between():
    """The best peak frees three of the four components, and lies 16 nats above the next."""
    rng, rows = np.random.default_rng(53), 400
    a, b = rng.integers(0, 20, rows), rng.integers(0, 20, rows)
    means, v = [rng.normal(size=20)[a], rng.normal(size=20)[b]], rng.normal(size=rows)
    dx, dz = (width * rng.normal(size=rows) for width in 10 ** rng.uniform(-2, -0.8, 2))
    y = 10 ** rng.uniform(0, 0.7, 4) @ [dx, dz, dx * v, dz * v] + 0.2 * rng.normal(size=rows)
    data = {"y": y, "x": means[0] + dx, "z": means[1] + dz, "v": v, "a": a, "b": b}
    model = psl.Model("y ~ x * v + z * v + (1 + v || a) + (1 + v || b)", data)
    assert model.fit().loglik == pytest.approx(-194.27, abs=0.01)
    assert model.sample(seed=1, group_effects=False).attrs["reliable"]


@pytest.mark.parametrize(
    ("prior", "law"),
    [(psl.HalfCauchy(1), stats.halfcauchy()), (psl.Gamma(0.1, 0.1), stats.gamma(0.1, 0, 10))],
)
def test_a_well_determined_sd_that_another_can_replace(prior, law):
    model, data = replaceable_sd(prior)
    y = data["y"]
    sums, differences = (y[::2] + y[1::2]) / 2**0.5, (y[::2] - y[1::2]) / 2**0.5
    edges = np.r_[0, np.geomspace(0.01, 30, 300)]
    squares, masses = ((edges[1:] + edges[:-1]) / 2) ** 2, np.diff(law.cdf(edges))
    of_a, of_b, split = squares[:, None, None], squares[:, None], np.arange(40) < 2
    logs = stats.norm.logpdf(sums, 0, np.sqrt(1 + 2 * of_a + (2 - split) * of_b))
    logs += stats.norm.logpdf(differences, 0, np.sqrt(1 + split * of_b))
    exact = special.logsumexp(logs.sum(axis=2), b=np.outer(masses, masses))
    for seed in range(3):
        both = model.test_zero(seed=seed).hypotheses.iloc[-1]
        assert abs(both.log_ml - exact) < 4 * both.log_ml_mcse
