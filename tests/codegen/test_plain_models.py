"""Each fast program is its plain model with the group effects integrated out.

The integrals and the Jacobians are taken here, numerically, from the two programs' densities alone.
"""

import itertools
import json
import runpy
import subprocess
from pathlib import Path

import cmdstanpy
import numpy as np
import pandas as pd
import pytest
import stanli
from scipy import optimize, special, stats
from support import all_coefs, design_data, targets

import pystanslab as psl
from pystanslab.codegen.plain.program import plain_program
from pystanslab.families import FAMILIES

LINKS = [(name, link) for name, family in FAMILIES.items() for link in family.links]


def small_data(family, groups=2, rows=24):
    rng, row = np.random.default_rng(1), np.arange(rows)
    data = pd.DataFrame({"g": row % groups, "h": row // 3 % 2, "o": rng.uniform(-0.3, 0.3, rows)})
    responses = {
        "real": rng.normal(0.3 * data.g, 1),
        "positive": rng.gamma(3, 1, rows),
        "unit": rng.beta(3, 4, rows),
        "counts": rng.poisson(3, rows),
        "trials": rng.binomial(5, 0.4, rows),
    }
    return data.assign(x=rng.normal(0.5, 1, rows), y=responses[FAMILIES[family].support])


def small_model(family, right, *more, link=None, **options):
    left = "cbind(y, 5 - y)" if FAMILIES[family].has_trials else "y"
    formula = [f"{left} ~ {right}", *more]
    return psl.Model(formula, small_data(family), family=family, link=link, **options)


def covariance(size, rank):
    root = np.random.default_rng(rank).normal(size=(size, rank)) / np.sqrt(rank)
    return pd.DataFrame(root @ root.T)


def build(code, data):
    return stanli.bridgestan_model(stan_code=code, data=data)


def values_of(model, point):
    """Every variable by name, as a flat array."""
    names = [name.split(".")[0] for name in model.param_names(include_tp=True, include_gq=True)]
    values = model.param_constrain(point, include_tp=True, include_gq=True, rng=model.new_rng(1))
    return {name: values[np.array(names) == name] for name in dict.fromkeys(names)}


def derivative(function, point, step=1e-5):
    moves = step * np.eye(len(point))
    return np.array([function(point + move) - function(point - move) for move in moves]) / step / 2


def log_integral(model, outer, *, is_normal):
    """Over the coordinates after `outer`, by a Gauss-Hermite product rule about their mode."""
    size = model.param_unc_num() - len(outer)
    if not size:
        return model.log_density(outer)

    def value(inner):
        return model.log_density(np.r_[outer, inner])

    def gradient(inner):
        return model.log_density_gradient(np.r_[outer, inner])[1][len(outer) :]

    mode = np.zeros(size)
    if not is_normal:
        mode = optimize.minimize(lambda v: -value(v), mode, jac=lambda v: -gradient(v)).x
    precision = -derivative(gradient, mode, 1 if is_normal else 1e-4)
    mode += np.linalg.solve(precision, gradient(mode))
    root = np.linalg.cholesky(np.linalg.inv(precision))
    nodes, weights = np.polynomial.hermite_e.hermegauss(1 if is_normal else {2: 60, 4: 10}[size])
    places = np.array(list(itertools.product(range(len(nodes)), repeat=size)))
    logs = [value(point) for point in mode + nodes[places] @ root.T]
    logs += (np.log(weights) + nodes**2 / 2)[places].sum(axis=1)
    return special.logsumexp(logs) + np.log(np.diag(root)).sum()


def assert_same_model(fast, plain, *, is_normal, tolerance):
    names = [name.split(".")[0] for name in plain.param_names()]
    effects = sum(name.startswith("v_") for name in names)
    shared = [name for name in dict.fromkeys(names) if not name.startswith("v_")]
    size = plain.param_unc_num() - effects
    noise = np.zeros(fast.param_unc_num() - size)

    def in_plain(point):
        values = values_of(fast, np.r_[point, noise])
        constrained = np.concatenate([*(values[name] for name in shared), np.zeros(effects)])
        return plain.param_unconstrain(constrained)[:size]

    for point in np.random.default_rng(1).normal(-0.3, 0.4, (2, size)):
        jacobian = np.linalg.slogdet(derivative(in_plain, point))[1] if size else 0
        expected = log_integral(plain, in_plain(point), is_normal=is_normal) + jacobian
        found = log_integral(fast, point, is_normal=is_normal)
        assert found == pytest.approx(expected, abs=tolerance)
        ours = values_of(fast, np.r_[point, noise])
        theirs = values_of(plain, np.r_[in_plain(point), np.zeros(effects)])
        assert all(name in theirs for name in ours if name.startswith(("b_", "tau", "cor_")))
        for name in ours.keys() & theirs.keys():
            np.testing.assert_allclose(theirs[name], ours[name], atol=1e-9)


def assert_plain_agrees(model, tolerance=1e-6):
    for target in targets(model):
        fast = target.exact(3).program(4)
        assert_same_model(
            build(fast.code, fast.data),
            build(*plain_program(target.parameters)),
            is_normal=target.spec.design.family.is_normal,
            tolerance=tolerance,
        )


@pytest.mark.parametrize(("family", "link"), LINKS)
def test_each_family_with_a_random_intercept(family, link):
    assert_plain_agrees(small_model(family, "x + offset(o) + (1 | g)", link=link))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("terms", ["(1 + x | g)", "(1 | g) + (1 | h)"])
def test_each_family_with_slopes_or_crossed_factors(family, terms):
    assert_plain_agrees(small_model(family, f"x + {terms}"), tolerance=1e-3)


@pytest.mark.parametrize("family", [name for name in FAMILIES if FAMILIES[name].dispersions])
def test_dispersion_formulas(family):
    formulas = [f"{dpar} ~ x + offset(o)" for dpar in FAMILIES[family].dispersions]
    assert_plain_agrees(small_model(family, "x + (1 | g)", *formulas))


def test_counts_with_a_known_covariance():
    model = small_model("poisson", "x + (1 | g)", cov={"g": covariance(2, 2)})
    assert_plain_agrees(model, tolerance=1e-5)


def spike(name):
    return psl.sd_prior(psl.SpikeSlab(psl.HalfNormal(1)), name)


STRUCTURES = {
    "nested": ("y ~ x + (1 | a) + (1 | c)", {}),
    "uncorrelated": ("y ~ x + (1 + x || i) + (1 | j)", {}),
    "no coefficients": ("y ~ 0 + (0 + x | i)", {}),
    "centred slopes": ("y ~ x + (1 + x + z | i)", {}),
    "coded factor": ("y ~ f + (1 + f | i) + (1 + z | j)", {}),
    "own intercept prior": ("y ~ x + (1 + z | i)", {"priors": [spike("1|i")]}),
    "own slope prior": ("y ~ x + (1 + x + z | i)", {"priors": [spike("x|i")]}),
    "uniform LKJ": ("y ~ x + (1 + x + z | i)", {"priors": [psl.cor_prior(psl.LKJ(1), "i")]}),
    "sigma formula": (["y ~ x + (1 + x | i) + (1 | j)", "sigma ~ z"], {}),
    "se": ("y ~ x + (1 | i) + (1 | j)", {"se": "z"}),
    "singular cov": ("y ~ x + (1 | i)", {"cov": {"i": covariance(7, 3)}}),
    "cov and slopes": ("y ~ x + (1 + x | i) + (1 | j)", {"cov": {"i": covariance(7, 9)}}),
}


@pytest.mark.parametrize("structure", STRUCTURES)
def test_gaussian_structures(structure):
    formula, options = STRUCTURES[structure]
    assert_plain_agrees(psl.Model(formula, design_data(1), **options))


def test_crossed_factors_pooled_by_size():
    data = design_data(1, rows=600).assign(c=lambda d: d.row // 4)
    model = psl.Model("y ~ x + (1 | c) + (1 | i) + (1 | j)", data)
    assert "shrinkage" in model.stan_code()
    assert_plain_agrees(model)


POSITIVE = [
    psl.HalfNormal(2), psl.HalfStudentT(4, 2), psl.HalfCauchy(2), psl.Exponential(2),
    psl.Gamma(2, 3), psl.InverseGamma(2, 3), psl.LogNormal(0.2, 0.7), psl.LogLogistic(2, 3),
    psl.Uniform(0.2, 3), psl.Discrete([0.7], [1]),
]  # fmt: skip


@pytest.mark.parametrize("dist", POSITIVE, ids=repr)
def test_each_positive_prior(dist):
    priors = [
        psl.dpar_prior(dist, "sigma"),
        psl.variance_prior(dist, "i", relative=True),
        psl.variance_prior(psl.SpikeSlab(dist), "j"),
        psl.sd_prior(dist, "a", relative=True),
    ]
    formula = "y ~ x + (1 | i) + (1 | j) + (1 | a)"
    assert_plain_agrees(psl.Model(formula, design_data(1), priors=priors))


def test_given_default_and_zeroed_coefficients():
    priors = [
        psl.coef_prior(psl.SpikeSlab(psl.Normal(0.5, 1)), "z"),
        psl.coef_prior(psl.StudentT(3, 1, 2), "x"),
        psl.coef_prior(psl.Cauchy(0, 1), "f[T.q]"),
        psl.coef_prior(psl.Ridge(2), "x:z"),
        psl.coef_prior(psl.SpikeSlab(psl.Normal(0, 1)), "x", dpar="sigma"),
    ]
    formula = ["y ~ x * z + f + (1 | i)", "sigma ~ x"]
    assert_plain_agrees(psl.Model(formula, design_data(1), priors=priors))


def test_a_predictor_far_from_zero():
    data = design_data(1).assign(x=lambda d: d.x + 2000)
    assert_plain_agrees(psl.Model("y ~ x + (1 + x | i)", data), tolerance=1e-5)


def test_exported_files_hold_the_users_model(tmp_path):
    data = small_data("poisson").assign(g=lambda d: d.g.map({0: "zebra", 1: "yak"}))
    data = data.rename(columns={"x": "rainfall", "g": "herd"})
    priors = [all_coefs(psl.Normal(0, 2)), psl.sd_prior(psl.Discrete([1, 2], [0.3, 0.7]), "herd")]
    formula = "y ~ rainfall + offset(o) + (1 | herd)"
    psl.Model(formula, data, family="poisson", priors=priors).export(tmp_path)
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    null, full = manifest["hypotheses"]
    assert [run["plain_data"] for run in null["runs"]] == ["h0/plain.json"]
    assert full["effects"] == {"r_1": {"group": "herd", "components": ["1|herd"]}}
    code, b, v = (tmp_path / full["plain_program"]).read_text(), [0.8, 0.1], np.array([0.3, -0.2])
    for tau, run in zip([1, 2], full["runs"], strict=True):
        effects = data.herd.map(dict(zip(manifest["groups"]["herd"], tau * v, strict=True)))
        rate = np.exp(b[0] + b[1] * data.rainfall + data.o + effects)
        expected = stats.poisson.logpmf(data.y, rate).sum() + stats.norm.logpdf(b, 0, 2).sum()
        found = build(code, tmp_path / run["plain_data"]).log_density(np.r_[b, v])
        assert found == pytest.approx(expected + stats.norm.logpdf(v).sum())
    for path in tmp_path.glob("*/*.stan"):
        assert not any(word in path.read_text() for word in ("rainfall", "herd", "zebra"))


@pytest.mark.cmdstan
@pytest.mark.parametrize(("family", "link"), LINKS)
def test_stanc_accepts_plain_programs(family, link, tmp_path):
    stanc = Path(cmdstanpy.cmdstan_path()) / "bin" / "stanc"
    model = small_model(family, "x + (1 + x | g) + (1 | h)", link=link, cov={"g": covariance(2, 2)})
    (tmp_path / "plain.stan").write_text(plain_program(targets(model)[-1].parameters)[0])
    subprocess.run([stanc, tmp_path / "plain.stan"], check=True)


def test_committed_plain_models_are_current():
    """If this fails, run scripts/write_stan_models.py."""
    root = Path(psl.__file__).parent.parent
    examples = runpy.run_path(str(root / "scripts/write_stan_models.py"))["example_models"]()
    for name, model in examples.items():
        for number, target in enumerate(targets(model)):
            committed = root / "stan_models" / name / f"h{number}" / "plain.stan"
            assert committed.read_text() == plain_program(target.parameters)[0]


def test_the_opening_comment_gives_the_model_and_the_method():
    code = small_model("poisson", "x + (1 | g)").stan_code()
    comment = code[: code.index("functions {")]
    for line in ("y ~ Poisson(mu)", "log(mu) = eta", "r_1 ~ Normal(0, tau)", "tau ~ HalfStudentT("):
        assert line in comment
    assert "adaptive quadrature" in comment


def test_models_of_one_kind_share_their_source():
    one = psl.Model("y ~ x + (1 + x | i) + (1 | j)", design_data(1))
    other = psl.Model("z ~ f + offset(y) + (1 + x | i) + (1 | j)", design_data(2, rows=120))
    assert one.stan_code() == other.stan_code()
