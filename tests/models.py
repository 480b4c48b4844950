"""Models that several test files use."""

import numpy as np
from support import all_coefs, design_data, public, relatedness, simulate

import pystanslab as psl

BATCHES = "Yield ~ 1 + (1 | Batch)"


HALF_CAUCHY = psl.sd_prior(psl.SpikeSlab(psl.HalfCauchy(2), prob_zero=0.4), "1|Batch")


def normals(intercept, slopes=None, log_sigma=None):
    priors = [psl.coef_prior(psl.Normal(*intercept), "Intercept")]
    if slopes:
        priors.append(psl.coef_prior(psl.Normal(0, slopes), "all", intercept="exclude"))
    if log_sigma:
        priors.append(psl.coef_prior(psl.Normal(*log_sigma), "Intercept", dpar="sigma"))
    return priors


def dyestuff2(prior):
    return psl.Model(BATCHES, public("Dyestuff2"), priors=[*normals((0, 10), None, (1, 1)), prior])


def cbpp():
    priors = [*normals((0, 2.5), 1.5), psl.sd_prior(psl.SpikeSlab(psl.HalfNormal(1)), "herd")]
    formula = "cbind(incidence, size - incidence) ~ C(period) + (1 | herd)"
    return psl.Model(formula, public("cbpp"), family="binomial", priors=priors)


def elaborate(*more):
    data = design_data(1).rename(columns={"i": "größe/1"})
    data.loc[3, "y"] = np.nan
    priors = [
        psl.coef_prior(psl.SpikeSlab(psl.Cauchy(0, 1), 0.3), "x"),
        psl.coef_prior(psl.Ridge(2), "z", dpar="sigma"),
        psl.variance_prior(psl.SpikeSlab(psl.Exponential(1)), "x|größe/1"),
        psl.sd_prior(psl.Uniform(0, 2), "j"),
        psl.cor_prior(psl.LKJ(3), "größe/1"),
        *more,
    ]
    formula = ["y ~ x + f + offset(z / 10) + (1 + x | `größe/1`) + (1 | j)", "sigma ~ z"]
    return psl.Model(formula, data, priors=priors, cov={"j": relatedness(4, 4)[0]}, missing="drop")


MIXED_PRIORS = [
    psl.coef_prior(psl.StudentT(3, 0, 1), "x"),
    psl.coef_prior(psl.Cauchy(0, 1), "f[T.b]"),
    psl.coef_prior(psl.Ridge(2), "f[T.c]"),
]


# Between them these hold every likelihood with and without groups, and every prior.
KINDS = {
    "gaussian": ("gaussian", None, [], [
        psl.dpar_prior(psl.Exponential(1), "sigma"),
        psl.variance_prior(psl.InverseGamma(1, 1), "g", relative=True),
    ]),
    "finite": ("gaussian", None, [], [
        psl.dpar_prior(psl.LogNormal(0, 1), "sigma"), psl.sd_prior(psl.Discrete([1], [1]), "g"),
    ]),
    "sigma formula": ("gaussian", None, ["sigma ~ x"], [psl.sd_prior(psl.Uniform(0, 3), "g")]),
    "logit": ("binomial", "logit", [], [*MIXED_PRIORS, psl.sd_prior(psl.HalfNormal(1), "g")]),
    "probit": ("binomial", "probit", [], [psl.variance_prior(psl.LogLogistic(1, 2), "g")]),
    "cloglog": ("binomial", "cloglog", [], [psl.sd_prior(psl.Gamma(2, 2), "g")]),
    "poisson": ("poisson", None, [], [all_coefs(psl.Normal(0, 1))]),
}  # fmt: skip


def kind_of_model(kind):
    family, link, more, priors = KINDS[kind]
    formula, data = ["y ~ x + f + offset(o) + (1 | g)", *more], simulate(1, family, groups=30)
    return psl.Model(formula, data, family=family, link=link, priors=priors)
