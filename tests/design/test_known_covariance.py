"""Known standard errors and known covariances, against dense normals and published values."""

import numpy as np
import pandas as pd
import pytest
import truth
from scipy import special, stats
from support import SCHOOLS, assert_evidence, design_data, full_target, quantities_at, relatedness

import pystanslab as psl
from pystanslab.codegen.fragments import render
from pystanslab.engines.density import Density


def test_eight_schools():
    priors = [psl.coef_prior(psl.Normal(0, 20), "Intercept"), psl.sd_prior(psl.HalfCauchy(5), "g")]
    model = psl.Model("y ~ 1 + (1 | g)", SCHOOLS, se="se", priors=priors)
    assert_evidence(model.test_zero(seed=1), [-31.3571, -31.8205])
    fit, weights = (
        psl.Model("y ~ . + (1 | g)", SCHOOLS, se="se").fit(),
        np.power(SCHOOLS["se"], -2.0),
    )
    assert fit.coefficients == {
        "mu": {"Intercept": pytest.approx(np.average(SCHOOLS["y"], weights=weights))}
    }
    assert fit.sds == {"1|g": 0}


def test_one_estimate():
    prior = psl.coef_prior(psl.SpikeSlab(psl.Normal(0, 1)), "Intercept")
    result = psl.Model("y ~ 1", {"y": [0], "se": [1]}, se="se", priors=prior).test_zero(seed=1)
    assert_evidence(result, [-0.91894, -1.26551], truth_error=1e-5)


@pytest.mark.parametrize("spread", ["sigma ~ 1", "sigma ~ z", "se"])
@pytest.mark.parametrize(
    "random", ["(1 | c)", "(1 | c) + (1 + x || i)", "(1 + x || c) + (1 | j)", "(0 + x | c)"]
)
@pytest.mark.parametrize("rank", [4, 60])
def test_the_likelihood_equals_a_dense_normal(spread, random, rank):
    data, (table, root) = design_data(2, rows=70), relatedness(rank)
    formula, se = (
        (f"y ~ x + {random}", "z") if spread == "se" else ([f"y ~ x + {random}", spread], None)
    )
    model = psl.Model(formula, data, se=se, cov={"c": table})
    target = full_target(model)
    point = np.full(target.transform.dimension, 0.2)
    density = Density(render(target.parameters.declarations() + target.integrator.fragments(0), ""))
    density.check_gradient(point)
    found = quantities_at(target, point[None])
    logs = found.get("beta_sigma", np.zeros((1, 1)))[0]
    covariance = np.diag(data.z**2 if se else np.exp(2 * (logs[0] + logs[1:].sum() * data.z)))
    for component, sd in zip(model._spec.design.components, found["sd"][0], strict=True):
        column, group = component.name.split("|")
        same = (
            root[data.c] @ root[data.c].T
            if group == "c"
            else np.equal.outer(*[data[group].values] * 2)
        )
        values = data.x if column == "x" else np.ones(70)
        covariance += sd**2 * same * np.outer(values, values)
    mean = found["beta"][0, 0] + found["beta"][0, 1] * data.x
    assert density.value(point) == pytest.approx(
        stats.multivariate_normal(mean, covariance).logpdf(data.y), rel=1e-9
    )


def test_three_levels_with_a_moderator():
    data = design_data(1)
    fit = psl.Model("y ~ x + (1 | c/row)", data.assign(se=data.z / 4), se="se").fit()
    (b0, b1), (between, within) = fit.coefficients["mu"].values(), fit.sds.values()
    expected = truth.dense_normal(
        data.y, b0 + b1 * data.x, np.hypot(data.z / 4, within), between, data.c
    )
    assert fit.loglik == pytest.approx(expected, abs=1e-8)


@pytest.mark.slow
def test_heritability_and_breeding_values():
    rng, family = np.random.default_rng(1), np.arange(120) // 6
    matrix = 0.5 * np.equal.outer(family, family) + 0.5 * np.eye(120)
    y = np.linalg.cholesky(matrix) @ rng.normal(size=120) + rng.normal(size=120)
    model = psl.Model(
        "y ~ 1 + (1 | id)", {"y": y, "id": range(120)}, cov={"id": pd.DataFrame(4 * matrix)}
    )
    fit, result = model.fit(), model.test_zero(seed=1)
    assert result.integration == "exact (an eigendecomposition for id)"
    genetic = 4 * matrix * fit.sds["1|id"] ** 2
    total = genetic + np.exp(2 * fit.coefficients["sigma"]["Intercept"]) * np.eye(120)
    expected = genetic @ np.linalg.solve(total, y - fit.coefficients["mu"]["Intercept"])
    sds = np.sqrt(np.diag(genetic - genetic @ np.linalg.solve(total, genetic)))
    np.testing.assert_allclose(fit.group_effects["1|id"], np.c_[expected, sds], atol=1e-7)
    draws = result.posterior("id").posterior
    np.testing.assert_allclose(
        draws["heritability"][..., 0], 1 / (1 + (draws["sigma"] / draws["sd"][..., 0]) ** 2 / 4)
    )
    assert np.corrcoef(draws["effect_id"].mean(("chain", "draw")), expected)[0, 1] > 0.9
    assert list(result.estimates().loc["heritability", "1|id"].index) == [
        "averaged",
        "given positive",
    ]
    row, other = (
        result.summary().iloc[0],
        model.test_zero(seed=1, method="indicator", sampler="nuts").summary().iloc[0],
    )
    assert row["log_bf10"] == pytest.approx(other["log_bf10"], abs=0.05)


@pytest.mark.parametrize("beside", [False, True])
def test_counts_with_a_known_covariance(beside):
    data, (table, root) = design_data(2, "poisson", rows=50), relatedness(8)
    priors = [psl.sd_prior(psl.Discrete([0.7], [1]), name) for name in "cj"[: 1 + beside]]
    formula = "y ~ 0 + (1 | c)" + " + (1 | j)" * beside
    result = psl.Model(formula, data, family="poisson", priors=priors, cov={"c": table}).test_zero(
        seed=1
    )
    dense = 0.7 * np.hstack([root[data.c], np.eye(4)[data.j][:, : 4 * beside]])
    expected, error, *_ = truth.by_importance(
        truth.count_log_pmf("log"), data.y.to_numpy(), np.zeros(50), dense, 30_000
    )
    found = result.hypotheses.iloc[-1]
    assert abs(found["log_ml"] - expected) < 4 * np.hypot(found["log_ml_mcse"], error)
    assert result.idata.posterior["effect_c"].std() > 0.1


def changed(row, column, value):
    table = relatedness(60)[0]
    table.loc[row, column] = value
    return {"c": table}


@pytest.mark.parametrize(
    ("cov", "cause"),
    [
        ({"c": relatedness(60)[0].drop(index=3, columns="3")}, "lacks these groups: '3'"),
        (changed(1, "2", 0.9), "not symmetric"),
        (changed(1, "1", -1), "negative eigenvalue"),
        (changed(1, "1", np.nan), "missing or infinite entry at '1', '1'"),
        ({"c": relatedness(60)[0].reset_index()}, "index_col=0"),
        ({"c": np.eye(24)}, "square DataFrame"),
        ({"C": relatedness(60)[0]}, "Did you mean 'c'"),
        ({"c": pd.DataFrame(np.ones((24, 24)))}, "the same effect"),
    ],
)
def test_a_faulty_matrix_is_refused(cov, cause):
    with pytest.raises(psl.DataError, match=cause):
        psl.Model("y ~ (1 | c)", design_data(1, rows=200), cov=cov)


@pytest.mark.parametrize(
    ("se", "cause"),
    [("SE", "Did you mean 'se'"), ("y", "must be positive"), ([1], "name a column")],
)
def test_faulty_standard_errors_are_refused(se, cause):
    with pytest.raises(psl.DataError, match=cause):
        psl.Model("y ~ (1 | g)", SCHOOLS, se=se)


@pytest.mark.parametrize(
    ("random", "matrix"),
    [
        ("(1 | row)", np.eye(90) * (1 + 1e-15 * np.arange(90))),
        ("(1 | row)", 0.5 * np.eye(90) + 0.5),
        ("(1 | row) + (1 | block)", np.equal.outer(*[np.arange(90) // 9] * 2) * 1.0),
    ],
)
def test_a_covariance_that_repeats_another_term_is_refused(random, matrix):
    data = design_data(1).assign(block=lambda d: d.row // 9)
    with pytest.raises(psl.DataError, match="no response could tell them apart"):
        psl.Model(f"y ~ {random}", data, cov={"row": pd.DataFrame(matrix)})


def test_a_matrix_saved_with_padded_labels_and_four_decimals(tmp_path):
    table, data = relatedness(4)[0], design_data(2)
    table.rename(index="{:03}".format, columns=lambda label: label.zfill(3)).round(4).to_csv(
        tmp_path / "a.csv"
    )
    one, other = (
        psl.Model("y ~ x + (1 | c)", data, cov={"c": each}).fit().loglik
        for each in (table, pd.read_csv(tmp_path / "a.csv", index_col=0))
    )
    assert one == pytest.approx(other, abs=0.01)


@pytest.mark.parametrize("rank", [30, 8])
def test_a_relative_without_data_inherits_its_effect(rank):
    (table, root), rng = relatedness(rank), np.random.default_rng(1)
    g = np.repeat(range(20), 3)
    y = (root @ rng.normal(size=rank))[g] + 0.5 * rng.normal(size=60)
    fit = psl.Model("y ~ 0 + (1 | g)", {"y": y, "g": g}, cov={"g": table}).fit()
    between = fit.sds["1|g"] ** 2 * root @ root[g].T
    noise = np.exp(2 * fit.coefficients["sigma"]["Intercept"]) * np.eye(60)
    expected = between[[25, 3, 21]] @ np.linalg.solve(between[g] + noise, y)
    np.testing.assert_allclose(fit.predict({"g": [25, 3, 21, 99]}), [*expected, 0], atol=1e-6)
    with pytest.raises(psl.DataError, match="looks like '25'"):
        fit.predict({"g": ["**25**"]})


def test_weak_relatedness_with_one_record_each():
    """Sigma and the SD are barely told apart, so the posterior reaches a sigma of nearly zero."""
    related = np.kron(np.eye(50), np.full((4, 4), 0.02)) + 0.98 * np.eye(200)
    y = np.random.default_rng(1).normal(size=200)
    priors = [psl.sd_prior(psl.HalfNormal(1), "g"), psl.dpar_prior(psl.HalfNormal(1), "sigma")]
    model = psl.Model(
        "y ~ 0 + (1 | g)",
        {"y": y, "g": range(200)},
        cov={"g": pd.DataFrame(related)},
        priors=priors,
    )
    grid = (np.arange(600) + 0.5) / 300
    masses, between = stats.halfnorm.pdf(grid) / 300, np.sum(y.reshape(50, 4).sum(axis=1) ** 2) / 4

    def log_lik(sd):
        parts = (
            (50, between, 1.06 * sd**2 + grid**2),
            (150, y @ y - between, 0.98 * sd**2 + grid**2),
        )
        return -0.5 * sum(n * np.log(2 * np.pi * v) + squares / v for n, squares, v in parts)

    truths = [
        special.logsumexp(log_lik(0), b=masses),
        special.logsumexp(log_lik(grid[:, None]), b=np.outer(masses, masses)),
    ]
    for seed in range(4):
        assert_evidence(model.test_zero(seed=seed), truths)
