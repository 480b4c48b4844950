"""Likelihoods and effects with slopes and several factors, against dense linear algebra."""

import numpy as np
import pytest
import truth
from scipy import sparse, stats
from support import design_data, full_target, quantities_at

import pystanslab as psl
from pystanslab.codegen.fragments import Fragments, Parameter, render
from pystanslab.draws.quantities import labels_of
from pystanslab.engines.density import Density
from pystanslab.fitting.effects import conditional_modes, conditional_sds
from pystanslab.integrators.gaussian_crossed import GaussianCrossed
from pystanslab.integrators.sparse import SparseMatrix

LINKS = [("binomial", "logit"), ("binomial", "probit"), ("binomial", "cloglog"), ("poisson", "log")]


def random_terms(data, rng):
    """The random part of a formula, and the same for `truth.effects_root`."""
    columns = {"1": 1.0, "x": data.x, "z": data.z}
    texts, terms = [], []
    for group in rng.choice(["a", "b", "c", "i", "j", "i:j"], rng.integers(1, 5), replace=False):
        names = sorted(rng.choice(list(columns), rng.integers(1, 4), replace=False))
        bar = rng.choice(["|", "||"])
        texts.append(f"(0 + {' + '.join(names)} {bar} {group})")
        blocks = [names] if bar == "|" else [[name] for name in names]
        terms += [(group.split(":"), {name: columns[name] for name in each}) for each in blocks]
    return " + ".join(texts), terms


def at_random_point(model, terms, data, rng, refinement=0):
    """The log-likelihood, the parameters, and the dense root of the effects' covariance."""
    target = full_target(model)
    point = rng.normal(-0.3, 0.5, target.transform.dimension)
    program = render(target.parameters.declarations() + target.integrator.fragments(refinement), "")
    density, found = Density(program), quantities_at(target, point[None])
    density.check_gradient(point)
    labels = labels_of(model._spec.design)
    sds = dict(zip(labels["sd"][1], found["sd"][0], strict=True))
    pairs = [tuple(label.split(", ")) for label in labels["cor"][1]]
    root = truth.effects_root(data, terms, sds, dict(zip(pairs, found["cor"][0], strict=True)))
    return density.value(point), found, root


@pytest.mark.parametrize("seed", range(40))
def test_gaussian_equals_a_dense_normal(seed):
    data, rng = design_data(seed, rows=150), np.random.default_rng(seed)
    random, terms = random_terms(data, rng)
    model = psl.Model([f"y ~ x + {random}", "sigma ~ " + ("z" if seed % 4 == 0 else "1")], data)
    value, found, root = at_random_point(model, terms, data, rng)
    (b0, b1), b_sigma = found["beta"][0], found["beta_sigma"][0]
    variances = np.exp(2 * (b_sigma[0] + b_sigma[1:].sum() * data.z))
    normal = stats.multivariate_normal(b0 + b1 * data.x, root @ root.T + np.diag(variances))
    assert value == pytest.approx(normal.logpdf(data.y), rel=1e-10)


@pytest.mark.parametrize("seed", range(8))
def test_pooled_crossed_factors_equal_a_dense_normal(seed, monkeypatch):
    monkeypatch.setattr(GaussianCrossed, "is_worthwhile", True)
    data, rng = design_data(seed, rows=150), np.random.default_rng(seed)
    lead, se = ("z", "1")[seed % 2], ("z", None)[seed // 2 % 2]
    model = psl.Model(f"y ~ x + (0 + {lead} | c) + (1 + x || i) + (1 | j)", data, se=se)
    terms = [(["c"], {lead: data.z if lead == "z" else 1.0}), (["i"], {"1": 1.0})]
    terms += [(["i"], {"x": data.x}), (["j"], {"1": 1.0})]
    assert isinstance(full_target(model).integrator, GaussianCrossed)
    value, found, root = at_random_point(model, terms, data, rng)
    variances = data.z**2 if se else np.full(150, found["sigma"].item() ** 2)
    mean = found["beta"][0] @ [np.ones(150), data.x]
    normal = stats.multivariate_normal(mean, root @ root.T + np.diag(variances))
    assert value == pytest.approx(normal.logpdf(data.y), rel=1e-10)


def test_pooled_effects_equal_those_of_the_general_elimination(monkeypatch):
    data, fits = design_data(1, rows=300), []
    priors = [psl.sd_prior(psl.Gamma(4, 8), name) for name in ("c", "i", "x|i", "j")]
    for cost in (0, 10**9):
        monkeypatch.setattr(GaussianCrossed, "cost", lambda self, refinement, cost=cost: cost)
        fits.append(
            psl.Model("y ~ x + (1 | c) + (1 + x || i) + (1 | j)", data, priors=priors).fit()
        )
    assert [isinstance(x._mode.target.integrator, GaussianCrossed) for x in fits] == [True, False]
    for read in (conditional_modes, conditional_sds):
        pooled, general = (read(each._mode) for each in fits)
        for name, values in general.items():
            np.testing.assert_allclose(pooled[name], values, atol=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_laplace_equals_a_dense_one(seed):
    (family, link), rng = LINKS[seed % 4], np.random.default_rng(100 + seed)
    data = design_data(seed, family, rows=150)
    random, terms = random_terms(data, rng)
    model = psl.Model(f"y ~ x + {random} + (0 + I(x * z) | j)", data, family=family, link=link)
    terms.append((["j"], {"I(x * z)": data.x * data.z}))
    value, found, root = at_random_point(model, terms, data, rng, refinement=4)
    eta = (found["beta"][0, 0] + found["beta"][0, 1] * data.x).to_numpy()
    expected = truth.laplace(truth.count_log_pmf(link), data.y.to_numpy(), eta, root)
    assert value == pytest.approx(expected, abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_group_effects_and_predictions_equal_dense_ones(family):
    data = design_data(3, family, rows=400)
    data = data.assign(c=data.row // 4, a=data.row // 8, y=data.y + data.row // 4 % 3 * 2)
    priors = [psl.sd_prior(psl.Gamma(4, 8), name) for name in ("c", "a", "i", "x|i", "j")]
    formula = "y ~ x + (1 | c) + (1 | a) + (1 + x | i) + (1 | j)"
    fit = psl.Model(formula, data, family=family, priors=priors).fit()
    assert fit.integration.endswith("(a block for each c within a, one of 18 for i and j)")
    terms = [([g], {"1": 1.0}) for g in "caj"] + [(["i"], {"1": 1.0, "x": data.x})]
    root = truth.effects_root(data, terms, fit.sds, fit.correlations)
    sigma = np.exp(fit.coefficients.get("sigma", {}).get("Intercept", 0))
    normal = lambda y, eta: stats.norm.logpdf(y, eta, sigma)  # noqa: E731
    eta = fit.predict(scale="link", group_effects=False).to_numpy()
    log_pmf = normal if family == "gaussian" else truth.count_log_pmf("log")
    v, _, curvature = truth.conditional_mode(log_pmf, data.y.to_numpy(), eta, root)
    np.testing.assert_allclose(fit.predict(scale="link"), eta + root @ v, atol=1e-5)
    np.testing.assert_allclose(fit.predict(data[::-1])[::-1], fit.predict())
    sds = np.sqrt(np.diag(np.linalg.inv(curvature)))
    for name, places in (("1|c", slice(100)), ("1|a", slice(100, 150)), ("1|j", slice(150, 154))):
        expected = fit.sds[name] * np.column_stack([v[places], sds[places]])
        np.testing.assert_allclose(fit.group_effects[name], expected, atol=1e-5)


def test_gaussian_draws_of_effects_follow_their_normal():
    data = design_data(2)
    pins = {"1|c": 0.7, "1|i": 0.4, "x|i": 0.5}
    priors = [psl.sd_prior(psl.Discrete([sd], [1]), name) for name, sd in pins.items()]
    priors.append(psl.dpar_prior(psl.Discrete([0.8], [1]), "sigma"))
    draws = (
        psl.Model("y ~ 0 + (1 | c) + (1 + x || i)", data, priors=priors).sample(seed=1).posterior
    )
    terms = [(["c"], {"1": 1.0}), (["i"], {"1": 1.0}), (["i"], {"x": data.x})]
    root = truth.effects_root(data, terms, pins, {})
    covariance = np.linalg.inv(root.T @ root / 0.8**2 + np.eye(root.shape[1]))
    names = ("effect_c", "effect_i", "effect_x|i")
    v = np.concatenate([draws[n] / sd for n, sd in zip(names, pins.values(), strict=True)], axis=2)
    v = v.reshape(4000, -1)
    np.testing.assert_allclose(v.mean(axis=0), covariance @ root.T @ data.y / 0.8**2, atol=0.05)
    np.testing.assert_allclose(np.cov(v.T), covariance, atol=0.05)


@pytest.mark.parametrize("size", [1e3, 1e5])
def test_a_tiny_sigma_loses_no_precision(size):
    """In a balanced design the ML sigma tends to the root of the interaction's mean square."""
    rng, (a, b) = np.random.default_rng(1), np.divmod(np.arange(120), 10)
    noise = rng.normal(size=(12, 10))
    y = size * (rng.normal(size=12)[a] + rng.normal(size=10)[b]) + noise.ravel()
    fit = psl.Model("y ~ 1 + (1 | a) + (1 | b)", {"y": y, "a": a, "b": b}).fit()
    interaction = noise - noise.mean(axis=0) - noise.mean(axis=1)[:, None] + noise.mean()
    expected = np.log(np.sum(interaction**2) / 99) / 2
    assert fit.coefficients["sigma"]["Intercept"] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_sparse_products_keep_small_sums_beside_large_ones(seed):
    rng = np.random.default_rng(seed)
    dense = rng.uniform(size=(40, 30)) * (
        rng.uniform(size=(40, 30)) < rng.uniform(size=(40, 1)) ** 3
    )
    matrix, x = SparseMatrix("A", sparse.csr_array(dense), ""), 10.0 ** rng.uniform(-30, 30, 30)
    own = Fragments(
        parameters=(Parameter("x", "", 30, "30"),),
        transformed=(f"vector[40] product = {matrix.times('x')};",),
    )
    found = Density(render(matrix.data() + own, "")).outputs([x], ["product"])["product"][0]
    np.testing.assert_allclose(found, dense @ x, rtol=1e-13)
