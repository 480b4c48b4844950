"""Separated data under vague or heavy-tailed priors: the posterior is a wedge of the prior."""

import numpy as np
import pandas as pd
import pytest
import truth
from hard_cases import SLAB, level_of_zeros, separated
from scipy import special, stats
from support import all_coefs, assert_evidence, full_target, simulate, slow

import pystanslab as psl
from pystanslab.engines.density import Density
from pystanslab.numerics.adaptive import Axes, adapt
from pystanslab.numerics.mixture import Mixture
from pystanslab.numerics.newton import Peak


@pytest.mark.parametrize("dist", [psl.Normal(0, 3000), psl.Cauchy(0, 1000)], ids=repr)
@pytest.mark.parametrize("whole_groups", [True, False])
@pytest.mark.parametrize(
    ("family", "crossed"),
    [("poisson", False), ("negative_binomial", False), ("binomial", False), ("poisson", True)],
)
def test_a_level_of_zeros_halves_the_evidence_of_the_other_rows(
    family, crossed, whole_groups, dist
):
    """Its rows have probability 1 under half of a vague prior, and 0 under the other half."""
    model, others = level_of_zeros(family, crossed, whole_groups, dist)
    rest, result = others.test_zero(seed=1), model.test_zero(seed=2)
    errors = rest.hypotheses["log_ml_mcse"]
    assert_evidence(result, rest.hypotheses["log_ml"] - np.log(2), errors + 0.001)


@pytest.mark.parametrize("nudge", [0, *slow(1e-12, 2e-12, -3e-12)])
@pytest.mark.parametrize("crossed", [False, True])
def test_zeros_that_a_low_mean_or_a_vanishing_shape_explains(crossed, nudge):
    """A zero is certain unless the log shape is positive and the log mean too: a share of 3/4."""
    rng, (g, item) = np.random.default_rng(3), np.divmod(np.arange(48), 6)
    y = rng.negative_binomial(1.5, 1.5 / (1.5 + np.exp(1.5 + 0.5 * rng.normal(size=8)[g])))
    empty = (g + item) % 3 == 0
    data = pd.DataFrame({"y": y * ~empty, "empty": empty * (1 + nudge), "g": g, "item": item})
    terms, family = "(1 | g)" + " + (1 | item)" * crossed, "negative_binomial"
    priors = [psl.coef_prior(psl.Normal(0, 1), "Intercept", dpar=x) for x in ("mu", "shape")]
    priors += [SLAB, *[psl.sd_prior(psl.HalfNormal(1), "item")] * crossed]
    rest = psl.Model(f"y ~ {terms}", data[~empty], family=family, priors=priors).test_zero(seed=1)
    priors += [psl.coef_prior(psl.Normal(0, 2000), "empty", dpar=x) for x in ("mu", "shape")]
    model = psl.Model([f"y ~ empty + {terms}", "shape ~ empty"], data, family=family, priors=priors)
    expected, errors = rest.hypotheses["log_ml"] + np.log(3 / 4), rest.hypotheses["log_ml_mcse"]
    assert_evidence(model.test_zero(seed=2), expected, errors + 0.001)


BUGS = psl.InverseGamma(0.001, 0.001)


@pytest.mark.usefixtures("no_stan")
@pytest.mark.parametrize("method", ["bridge", "indicator"])
@pytest.mark.parametrize("terms", ["(1 | g)", "(1 | g) + (1 | item)", "(1 + x || g)"])
def test_an_unbounded_sd_with_a_prior_past_reach_is_refused(terms, method):
    g, item = np.divmod(np.arange(32), 4)
    data = {"y": (g < 3) * 1, "g": g, "item": item, "x": item - 1.5}
    prior = psl.variance_prior(psl.SpikeSlab(BUGS), "1|g")
    with pytest.raises(psl.PriorError, match=r"1\|g.*no upper limit"):
        psl.Model(f"y ~ {terms}", data, family="binomial", priors=prior).test_zero(method=method)


def test_one_mixed_group_bounds_the_sd():
    g, y = np.repeat(np.arange(8), 4), np.r_[1, 1, np.zeros(30)]
    priors = [all_coefs(psl.Normal(0, 1)), psl.variance_prior(psl.SpikeSlab(BUGS), "g")]
    model = psl.Model("y ~ (1 | g)", {"y": y, "g": g}, family="binomial", priors=priors)
    assert model.test_zero(seed=1, target_mcse=0.03).reliable


@pytest.mark.usefixtures("no_stan")
@pytest.mark.parametrize(("family", "dpar"), [("negative_binomial", "shape"), ("student_t", "nu")])
def test_a_dispersion_prior_past_floating_point_is_refused(family, dpar):
    prior = psl.dpar_prior(BUGS, dpar)
    model = psl.Model("y ~ (1 | g)", simulate(1, "poisson"), family=family, priors=prior)
    with pytest.raises(psl.PriorError, match=f"{dpar} has 49.8%"):
        model.sample()


@pytest.mark.parametrize("family", ["poisson", "binomial", "negative_binomial"])
def test_an_sd_of_hundreds_offsets_an_intercept_as_far_out(family):
    """As vague priors allow when one group has all the counts."""
    data = pd.DataFrame({"y": [1] + [0] * 11, "g": np.arange(12) // 4, "o": -600.0})
    priors = [psl.dpar_prior(psl.Discrete([1e9], [1]), "shape")] * (family == "negative_binomial")
    priors.append(psl.sd_prior(psl.Discrete([400], [1]), "g"))
    model = psl.Model("y ~ 0 + offset(o) + (1 | g)", data, family=family, priors=priors)
    log_pmf = truth.count_log_pmf("logit" if family == "binomial" else "log")
    grid = np.linspace(-9, 9, 72_001)
    expected = truth.marginal_log_lik(log_pmf, data.y, data.o, 400, data.g, grid)
    found = Density(full_target(model).program(7)).value(np.empty(0))
    assert found == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("family", ["gaussian", "gamma"])
def test_a_level_that_can_have_no_spread_needs_a_narrow_prior(family, count):
    data = simulate(1).assign(y=lambda x: np.exp(x.y / 3))
    data.loc[: count - 1, ["y", "f"]] = 1.2, "rare"
    dpar = "sigma" if family == "gaussian" else "shape"
    given = ["y ~ (1 | g)", f"{dpar} ~ f"], data
    with pytest.raises(psl.DataError, match=f"{dpar} gives a level of its own to the rows? 0"):
        psl.Model(*given, family=family).test_zero()
    narrow = psl.coef_prior(psl.Normal(0, 1), term="f", dpar=dpar)
    result = psl.Model(*given, family=family, priors=narrow).test_zero(seed=1, target_mcse=0.03)
    assert result.reliable


def separated_evidence(slab):
    """The mean likelihood over even points in the prior. The six groups are alike."""
    uniforms = stats.qmc.Sobol(3, rng=1).random(2**15)
    first, slope = stats.cauchy.ppf(uniforms[:, :2].T, 0, 2.5)[:, :, None]
    grid = np.linspace(-6, 6, 121)
    effects = slab.ppf(uniforms[:, 2:]) * grid
    weights = special.softmax(-(grid**2) / 2)
    null = special.expit(-first) * special.expit(first + slope)
    full = special.expit(-first - effects) * special.expit(first + slope + effects) @ weights
    return np.log([np.mean(null**6), np.mean(full**6)])


@pytest.mark.parametrize(
    ("slab", "law"), [(psl.HalfNormal(1), stats.halfnorm), (psl.HalfCauchy(1), stats.halfcauchy)]
)
def test_complete_separation_under_cauchy_priors(slab, law):
    result = separated(slab).test_zero(seed=1)
    assert_evidence(result, separated_evidence(law), 0.003)
    assert result.idata.attrs["reliable"]


def test_the_indicator_follows_a_long_tail():
    result = separated(psl.HalfNormal(1)).test_zero(seed=1, method="indicator")
    row, (null, full) = result.summary().iloc[0], separated_evidence(stats.halfnorm)
    assert result.reliable
    assert row["log_bf10"] == pytest.approx(full - null, abs=4 * row["log_bf10_mcse"])


@pytest.mark.parametrize("seed", range(3))
def test_a_learnt_proposal_finds_the_mass_of_a_cauchy_wedge(seed):
    turn = np.array([[2.0, 1.0], [-1.0, 3.0]])

    def wedge(points):
        first, second = turn @ points.T
        logs = stats.cauchy.logpdf(first) + stats.cauchy.logpdf(second) + np.log(7)
        return np.where(second > np.abs(first), logs, -np.inf)

    peak = Peak(np.linalg.solve(turn, [0, 1]), 0, np.linalg.inv(turn), True)
    normal = Mixture(peak.point[None], peak.root[None], np.ones(1))
    drawn = adapt(wedge, normal, peak, Axes(turn, [0, 1], []), np.random.default_rng(seed))[1]
    assert drawn.efficiency > 0.4
    assert drawn.log_mean_ratio == pytest.approx(np.log(1 / 4), abs=4 / len(drawn.points) ** 0.5)
