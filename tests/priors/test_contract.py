"""What every prior distribution must do. A new one is tested without being listed."""

from dataclasses import fields
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from support import design_data, prior_only, simulate, targets

import pystanslab as psl
from pystanslab.engines.density import Density
from pystanslab.priors import laws
from pystanslab.priors.distributions import Flat, Positive, RealLine

# Written apart from the package's own table, so that a rate cannot be taken for a scale in both.
IN_SCIPY = {
    psl.Normal(1, 2): stats.norm(1, 2),
    psl.StudentT(3, -1, 0.5): stats.t(3, -1, 0.5),
    psl.Cauchy(0.2, 3): stats.cauchy(0.2, 3),
    psl.Ridge(4): stats.norm(0, 0.5),
    psl.HalfNormal(2): stats.halfnorm(scale=2),
    psl.HalfStudentT(4, 0.5): SimpleNamespace(cdf=lambda x: 2 * stats.t.cdf(x, 4, scale=0.5) - 1),
    psl.HalfCauchy(3): stats.halfcauchy(scale=3),
    psl.Exponential(0.3): stats.expon(scale=1 / 0.3),
    psl.Gamma(0.6, 2): stats.gamma(0.6, scale=0.5),
    psl.InverseGamma(1.5, 0.7): stats.invgamma(1.5, scale=0.7),
    psl.LogNormal(-0.4, 1.2): stats.lognorm(1.2, scale=np.exp(-0.4)),
    psl.Uniform(0.2, 3): stats.uniform(0.2, 2.8),
    psl.LogLogistic(2, 1.5): stats.fisk(1.5, scale=2),
}


def one_of_each(base):
    """Those not in the table above get the arguments 1.5, 2.5 and so on. Flat has no density."""
    chosen = {type(each): each for each in IN_SCIPY}
    return [
        chosen.get(kind) or kind(*1.5 + np.arange(len(fields(kind))))
        for kind in base.__subclasses__()
        if kind is not Flat
    ]


def each_of(dists):
    return pytest.mark.parametrize("dist", dists, ids=lambda dist: type(dist).__name__)


POSITIVE, REAL_LINE = one_of_each(Positive), one_of_each(RealLine)
KNOWN_SIGMA = psl.dpar_prior(psl.Discrete([1.7], [1]), "sigma")


def cdf(dist, values):
    if dist in IN_SCIPY:
        return IN_SCIPY[dist].cdf(values)
    return np.array([1 - laws.share_above(dist, each) for each in values])


@each_of(POSITIVE)
@pytest.mark.parametrize(("place", "power"), [(psl.sd_prior, 1), (psl.variance_prior, 2)])
@pytest.mark.parametrize("relative", [False, True])
def test_each_slab_integrates_to_one_and_has_the_right_cdf(dist, place, power, relative):
    priors = [place(dist, "g", relative=relative), KNOWN_SIGMA]
    full = targets(psl.Model("y ~ 0 + (1 | g)", simulate(1), priors=priors))[1]
    grid = np.linspace(-30, 30, 3001)[:, None]
    masses = np.exp(prior_only(full).values(grid)) * 0.02
    assert np.log(masses.sum()) == pytest.approx(0, abs=1e-6)
    tau = Density(full.transform).outputs(grid, ["tau"])["tau"][:, 0]
    x = (tau / (1.7 if relative else 1)) ** power
    np.testing.assert_allclose(np.cumsum(masses) - masses / 2, cdf(dist, x), atol=3e-4)


@each_of(REAL_LINE)
def test_each_coefficient_prior_integrates_to_one(dist):
    even = np.linspace(-20, 20, 4001)
    masses = np.exp(laws.log_density(dist, np.sinh(even))) * np.cosh(even) * 0.01
    assert masses.sum() == pytest.approx(1, abs=1e-6)


@each_of([*POSITIVE, *REAL_LINE])
def test_stan_and_python_have_one_density(dist):
    # Counts, since a normal likelihood may integrate its coefficients out.
    terms, place, name, output = (
        ("(1 | g)", psl.sd_prior, "g", "tau")
        if isinstance(dist, Positive)
        else ("x", psl.coef_prior, "x", "b_mu")
    )
    data, prior = simulate(1, "poisson"), place(dist, name)
    target = targets(psl.Model(f"y ~ 0 + {terms}", data, family="poisson", priors=prior))[-1]
    points, transform = np.linspace(-3, 3, 13)[:, None], Density(target.transform)
    below, at, above = (
        transform.outputs(points + step, [output])[output][:, 0] for step in (-1e-5, 0, 1e-5)
    )
    in_stan = prior_only(target).values(points) - np.log(abs(above - below) / 2e-5)
    np.testing.assert_allclose(in_stan, laws.log_density(dist, at), atol=1e-7)


@each_of([*POSITIVE, *REAL_LINE])
def test_draws_and_tail_shares_follow_the_distribution(dist):
    values = laws.draw(dist, 2000, np.random.default_rng(1))
    assert stats.kstest(cdf(dist, values), "uniform").pvalue > 0.001
    shares = [laws.share_above(dist, each) for each in values[:10]]
    np.testing.assert_allclose(shares, 1 - cdf(dist, values[:10]), atol=1e-9)


@pytest.mark.slow
@each_of([*POSITIVE, *REAL_LINE, psl.Discrete([0.5, 1], [0.3, 0.7]), psl.LKJ(3)])
def test_each_survives_a_file(dist, tmp_path):
    terms, priors = "(1 | i)", [KNOWN_SIGMA]
    if isinstance(dist, psl.LKJ):
        terms, priors = "(1 + x | i)", [*priors, psl.cor_prior(dist, "i")]
    elif isinstance(dist, RealLine):
        terms, priors = "x + (1 | i)", [*priors, psl.coef_prior(dist, "x")]
    else:
        priors.append(psl.sd_prior(psl.SpikeSlab(dist, 0.3), "i"))
    model = psl.Model(f"y ~ 0 + {terms}", design_data(1), priors=priors)
    result = model.test_zero(seed=1, target_mcse=0.1)
    loaded = psl.load(result.save(tmp_path / "result.nc"))
    assert repr(dist) in repr(loaded)
    assert repr(loaded) == repr(result)
