import numpy as np
import pytest
from support import all_coefs, simulate

import pystanslab as psl

pytestmark = pytest.mark.usefixtures("no_stan")
DATA, NORMAL, HALF = simulate(1), psl.Normal(0, 2), psl.HalfNormal(1)


def model(*priors, formula="y ~ x + f + (1 | g)"):
    return psl.Model(formula, DATA, priors=priors)


def test_preview():
    table = model(
        psl.coef_prior(NORMAL, "all", intercept="exclude"),
        psl.coef_prior(psl.Ridge(3), "(Intercept)", dpar="sigma"),
    ).resolve_priors()
    assert table[["dpar", "coef", "position", "reason"]].to_numpy().tolist() == [
        ["mu", "Intercept", 0, "default"],
        ["mu", "x", 1, "all"],
        ["mu", "f[T.b]", 2, "all"],
        ["mu", "f[T.c]", 3, "all"],
        ["sigma", "Intercept", 0, "exact"],
        ["sd", "1|g", 0, "default"],
    ]
    assert table["precision"][1:5].tolist() == [0.25, 0.25, 0.25, 3]
    assert table["joint"].tolist() == [True] + [False] * 5
    assert table["penalises_fit"].tolist() == [False, True, True, True, True, False]


def test_default_sd_prior_is_scaled_to_the_residuals():
    line = np.polyfit(DATA.x, DATA.y, 1, full=True)
    s = np.sqrt(line[1][0] / (len(DATA) - 2))
    prior = model(formula="y ~ x + (1 | g)").resolve_priors()["prior"].iloc[-1]
    assert prior == f"HalfStudentT(df=3, scale={s:.6g})"


def test_without_an_intercept_nothing_is_excluded():
    table = model(
        psl.coef_prior(NORMAL, "all", intercept="exclude"), formula="y ~ 0 + f"
    ).resolve_priors()
    assert table["reason"][:3].tolist() == ["all"] * 3


def test_selectors_forgive_spelling_that_formulaic_changes():
    priors = psl.coef_prior(NORMAL, "I(x^2)"), psl.sd_prior(HALF, " 1 | g ")
    table = model(*priors, formula="y ~ I(x^2) + (1 | g)").resolve_priors()
    assert table["reason"].tolist() == ["default", "exact", "default", "exact"]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (
            lambda: model(psl.coef_prior(NORMAL, "f[T.d]")),
            r"Did you mean.*Valid names: 'Intercept'",
        ),
        (lambda: model(psl.coef_prior(NORMAL, term="ff")), "Did you mean 'f'"),
        (lambda: model(psl.coef_prior(NORMAL, "x", dpar="shape")), "no parameter 'shape'"),
        (lambda: model(psl.coef_prior(NORMAL, [])), "selects no coefficient"),
        (
            lambda: model(psl.coef_prior(NORMAL, "all", intercept="exclude", dpar="sigma")),
            "selects no coefficient of sigma. Valid names: 'Intercept'",
        ),
        (lambda: model(all_coefs(NORMAL), psl.coef_prior(NORMAL, "x")), "overlap on 'x'"),
        (lambda: model(all_coefs(NORMAL, "sigma"), psl.dpar_prior(HALF, "sigma")), "overlap"),
        (lambda: model(psl.sd_prior(HALF, "g"), psl.variance_prior(HALF, "1|g")), "overlap"),
        (lambda: model(psl.sd_prior(HALF, "1|h")), r"Did you mean '1\|g'"),
        (lambda: model(NORMAL), "does not say where it goes"),
        (lambda: model(psl.dpar_prior(HALF, "sigma"), formula=["y ~ x", "sigma ~ x"]), "constant"),
        (
            lambda: model(
                psl.sd_prior(HALF, "g", relative=True), formula=["y ~ (1|g)", "sigma ~ x"]
            ),
            "constant sigma",
        ),
        (lambda: model(all_coefs(psl.Ridge(0))).test_zero(), r"Ridge\(0\) on 'Intercept'"),
        (lambda: model(formula="y ~ x").test_zero(), "nothing to test"),
        (lambda: psl.coef_prior(NORMAL, "all"), "needs intercept="),
        (lambda: psl.coef_prior(NORMAL, "x", intercept="include"), "only with coef='all'"),
        (lambda: psl.coef_prior(NORMAL), "either coef= or term="),
        (lambda: psl.coef_prior(HALF, "x"), "A coefficient takes"),
        (lambda: psl.sd_prior(NORMAL, "g"), "positive distribution"),
        (lambda: psl.sd_prior(psl.Discrete([1, 2], [0.5, 0.6]), "g"), "on 'g' sum to 1.1"),
        (lambda: psl.dpar_prior(psl.SpikeSlab(HALF), "sigma"), "cannot be zero"),
        (lambda: psl.Discrete([0, 1], [0.5, 0.5]), "SpikeSlab"),
        (lambda: psl.Discrete([1], [0.5, 0.5]), "one weight for each"),
        (lambda: psl.Normal(0, 0), "sd must be a positive"),
        (lambda: psl.Normal(np.nan, 1), "mean must be a finite"),
        (lambda: psl.HalfCauchy("1"), "scale must be"),
        (lambda: psl.Uniform(-1, 1), "0 <= lower"),
        (lambda: psl.Ridge(-1), "lam must be"),
    ],
)
def test_bad_priors_are_named(make, cause):
    with pytest.raises(psl.PriorError, match=cause):
        make()
