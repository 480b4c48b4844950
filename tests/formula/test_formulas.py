import random

import numpy as np
import pytest
from support import simulate

import pystanslab as psl

pytestmark = pytest.mark.usefixtures("no_stan")
DATA = simulate(1).assign(k=lambda d: d.index % 4 + 1)


def design(formula, data=DATA, **options):
    return psl.Model(formula, data, **options)._spec.design


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(k^2)", DATA.k**2),
        ("I(-k^2 + 1)", 1 - DATA.k**2),
        ("I(k^-1)", 1 / DATA.k),
        ("{k * x}", DATA.k * DATA.x),
        ("log(k)", np.log(DATA.k)),
        ("log(k, base=2)", np.log2(DATA.k)),
        ("sqrt(k)", np.sqrt(DATA.k)),
        ("scale(x)", (DATA.x - DATA.x.mean()) / DATA.x.std()),
        ("I(x - x.mean())", DATA.x - DATA.x.mean()),
        ("I((x > 0) | (k == 1))", (DATA.x > 0) | (DATA.k == 1)),
        ("poly(k, 2, raw=TRUE)", DATA.k**2),
        ("factor(k)", DATA.k == 4),
        ("factor(k, levels=c(4, 3, 2, 1))", DATA.k == 1),
        ("I(1 * (x > 0) + 1 * (k > 1))", 1 * (DATA.x > 0) + 1 * (DATA.k > 1)),
        ("ifelse(x > 0, k, 0)", DATA.k * (DATA.x > 0)),
        ("as.factor(k)", DATA.k == 4),
        ("C(f, contr.treatment('c'))", DATA.f == "b"),
    ],
)
def test_terms_mean_what_they_mean_in_r(term, expected):
    np.testing.assert_allclose(design(f"y ~ {term}").fixed["mu"].matrix[:, -1], expected)


def test_poly_is_orthonormal():
    columns = design("y ~ poly(x, 2)").fixed["mu"].matrix[:, 1:]
    np.testing.assert_allclose(columns.T @ columns, np.eye(2), atol=1e-12)


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("y ~ (1 | g)", ["Intercept"]),
        ("y ~ (1 | g) - 1", []),
        ("y ~ -1 + x + (1|factor(g))", ["x"]),
        ("y ~ (x + k)^2 - k", ["Intercept", "x", "x:k"]),
        ("y ~ 0 + factor(k)", [f"factor(k)[{k}]" for k in (1, 2, 3, 4)]),
        ("y ~ . - f + offset(o) + (1 | g)", ["Intercept", "x", "k"]),
        ("y ~ x +\n  (1 | g)", ["Intercept", "x"]),
    ],
)
def test_fixed_columns(formula, names):
    assert list(design(formula).fixed["mu"].names) == names


@pytest.mark.parametrize(
    "name",
    ["Sepal.Length", "`body mass`", "größe", "N", "sigma", "target", "yield", "log", "C", "offset"],
)
def test_awkward_column_names(name):
    data = DATA.rename(columns={"k": name.strip("`")})
    fixed = design(f"y ~ {name} + log({name}) + offset({name}) + (1 | g)", data).fixed["mu"]
    assert fixed.names[1:] == (name.strip("`"), f"log({name})")
    np.testing.assert_allclose(fixed.matrix[:, 1:].T, [DATA.k, np.log(DATA.k)])
    np.testing.assert_allclose(fixed.offset, DATA.k)


def test_a_column_named_intercept_does_not_replace_the_intercept():
    fixed = design("y ~ Intercept", DATA.rename(columns={"x": "Intercept"})).fixed["mu"]
    assert fixed.names == ("Intercept", "`Intercept`")
    np.testing.assert_allclose(fixed.matrix.T, [np.ones(len(DATA)), DATA.x])


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("y + x", "one '~'"),
        ("~ x", "one '~'"),
        ("y ~ x +", "no term after"),
        ("y ~ x + (1 | g", "never closed"),
        ("y ~ x + 1 | g", "stands alone in brackets"),
        ("y ~ x * (1 | g)", "stands alone in brackets"),
        ("y ~ x - (1 | g)", "not subtracted"),
        ("y ~ (1 | )", "effects | group"),
        ("y ~ (1 | g + f)", "After the bar"),
        ("y ~ x k", "operator is missing"),
        ("y ~ x:offset(o)", "term of its own"),
        ("y ~ xx", r"no column 'xx'. Did you mean 'x'\?(.*\n)+ +\^\^$"),
        ("y ~ (1 | G)", "Did you mean 'g'"),
        ("y ~ logg(x)", "logg.*log1p"),
        ("y ~ x %in% f", "write a:b"),
        ("y ~ I(x > 0 & k > 1)", "each comparison in brackets"),
        ("y ~ I(x - x[1])", "R counts rows from 1"),
        ("y ~ x + (f - 1)", "outside any brackets"),
        ("y ~ x + y", "also among the predictors"),
        ("cbind(k, k) ~ x", "family='binomial'"),
        (["y ~ x", "shape ~ x"], "This model has: 'sigma'"),
        (["y ~ x", "sigma ~ x", "sigma ~ 1"], "two formulas"),
        (None, "must be text"),
        ("y ~ " + "(" * 99 + "x" + ")" * 99, "limit"),
    ],
)
def test_bad_formulas_are_explained(formula, cause):
    with pytest.raises(psl.FormulaError, match=cause):
        design(formula)


@pytest.mark.parametrize(
    ("formula", "options", "name"),
    [
        (["y ~ x", "sigma ~ (1 | g)"], {}, "sigma"),
        ("y | weights(k) ~ x", {}, "weights"),
        ("y ~ x", {"se": "k", "family": "gamma"}, "'se'"),
        ("y ~ x", {"family": "nbinom1"}, "nbinom1"),
    ],
)
def test_what_is_unsupported_is_refused_by_name(formula, options, name):
    with pytest.raises(psl.UnsupportedError, match=name):
        design(formula, **options)


def test_random_formulas_give_a_model_or_our_own_error():
    words = "x f k 1 0 + + + - * : / ^ | ( ) (1|g) log( factor( offset( I( , . ` 2 ~ { }"
    rng, built = random.Random(1), 0
    for _ in range(3000):
        try:
            design("y ~ " + " ".join(rng.choices(words.split(), k=rng.randint(1, 6))))
        except psl.PystanslabError:
            continue
        built += 1
    assert built > 100
