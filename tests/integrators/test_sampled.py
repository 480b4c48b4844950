"""Evidence and effects where they are sampled, against importance sampling on dense matrices."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import truth
from support import design_data

import pystanslab as psl
from pystanslab.targets import tuning

PINS = {"1|b": 1.5, "x|b": 0.6, "1|a": 0.5, "1|j": 0.7}
FORMULA = "y ~ 0 + (1 + x || b) + (1 | a) + (1 | j)"


def pinned_model(family, link):
    """With no coefficients and every SD known, the evidence is the marginal likelihood."""
    data = design_data(4, family, rows=60)
    priors = [psl.sd_prior(psl.Discrete([sd], [1]), name) for name, sd in PINS.items()]
    priors[-1] = psl.sd_prior(psl.SpikeSlab(psl.Discrete([0.7], [1])), "j")
    terms = [(["b"], {"1": 1.0}), (["b"], {"x": data.x}), (["a"], {"1": 1.0}), (["j"], {"1": 1.0})]
    root = truth.effects_root(data, terms, PINS, {})
    arguments = truth.count_log_pmf(link), data.y.to_numpy(), np.zeros(len(data)), root
    return psl.Model(FORMULA, data, family=family, link=link, priors=priors), arguments


@pytest.mark.parametrize(
    ("family", "link", "sampler", "pairs"),
    [
        ("binomial", "logit", "auto", 1),
        ("binomial", "logit", "nuts", 4),
        ("binomial", "probit", "auto", 4),
        ("binomial", "cloglog", "auto", 1),
        ("poisson", "log", "auto", 4),
    ],
)
def test_evidence_and_effects_are_exact(family, link, sampler, pairs, monkeypatch):
    monkeypatch.setattr(tuning, "_PAIRS", (pairs,))
    model, arguments = pinned_model(family, link)
    expected, error, weights, v = truth.by_importance(*arguments, draws=60_000)
    result = model.test_zero(seed=1, sampler=sampler)
    found = result.hypotheses.iloc[1]
    assert result.reliable
    assert result.integration.startswith("sampled")
    assert abs(found["log_ml"] - expected) < 4 * np.hypot(found["log_ml_mcse"], error)
    assert abs(truth.laplace(*arguments) - expected) > 8 * found["log_ml_mcse"]
    draws = result.posterior("j").posterior
    names = ["effect_b", "effect_x|b", "effect_a", "effect_j"]
    scaled = [draws[name] / sd for name, sd in zip(names, PINS.values(), strict=True)]
    ours, mean = np.concatenate(np.concatenate(scaled, axis=2)), weights @ v
    np.testing.assert_allclose(ours.mean(axis=0), mean, atol=0.12)
    np.testing.assert_allclose(ours.std(axis=0), np.sqrt(weights @ (v - mean) ** 2), rtol=0.12)


def test_moving_quadratics_give_the_same_evidence(monkeypatch):
    monkeypatch.setattr(tuning, "_averaged", lambda *arguments: None)
    model, arguments = pinned_model("poisson", "log")
    expected, error, _, _ = truth.by_importance(*arguments, draws=60_000)
    found = model.test_zero(seed=1).hypotheses.iloc[1]
    assert abs(found["log_ml"] - expected) < 4 * np.hypot(found["log_ml_mcse"], error)


def test_binary_rows_and_counts_give_one_bayes_factor():
    rows = design_data(5, "binomial", rows=300).assign(x=lambda d: (d.x > 0) * 1.0)
    counts = rows.groupby(["i", "x"], as_index=False).agg(s=("y", "sum"), n=("y", "size"))
    one, other = (
        psl.Model(f"{y} ~ x + (1 + x | i)", data, family="binomial").test_zero(seed=1).summary()
        for y, data in (("y", rows), ("cbind(s, n - s)", counts))
    )
    errors = np.hypot(one["log_bf10_mcse"], other["log_bf10_mcse"])
    assert (abs(one["log_bf10"] - other["log_bf10"]) < 4 * errors).all()


def test_every_call_is_safe_off_the_main_thread():
    """stanli crashes there on some operations, above all when their arguments are constants."""
    pinned = pinned_model("binomial", "probit")[0]
    free = psl.Model("y ~ x + (1 + x | i) + (1 | j)", design_data(1))
    calls = [free.fit, partial(free.sample, sampler="nuts", seed=1), partial(pinned.sample, seed=1)]
    with ThreadPoolExecutor(2) as pool:
        fit, *trees = pool.map(lambda call: call(), calls)
    assert fit.loglik == free.fit().loglik
    assert all(tree.attrs["reliable"] for tree in trees)
