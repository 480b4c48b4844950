"""Response families and their links."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from scipy import special

from pystanslab.arrays import Floats
from pystanslab.errors import OptionError, UnsupportedError, listing, require_choice


@dataclass(frozen=True)
class Link:
    name: str
    apply: Callable[[Floats], Floats]
    invert: Callable[[Floats], Floats]

    def rough(self, counts: Floats, trials: Floats) -> Floats:
        """A finite value of the linear predictor from counts."""
        return self.apply((counts + 0.5) / (1 if self.name == "log" else trials + 1))

    def guess(self, counts: Floats, trials: Floats) -> tuple[Floats, Floats]:
        """That, and its rough precision."""
        eta, step = self.rough(counts, trials), 1e-4
        if self.name == "log":
            return eta, counts + 0.5
        share = self.invert(eta)
        slope = (self.invert(eta + step) - self.invert(eta - step)) / (2 * step)
        return eta, trials * slope**2 / (share * (1 - share))


@dataclass(frozen=True)
class Dispersion:
    """Always on the log link."""

    typical: float  # the centre of its default prior; for sigma, in units of the residual SD
    log_spread: float  # that prior's SD
    variance_power: float  # the residual variance goes roughly as this power of it
    has_plateau: bool = False  # the likelihood tends to a limit as it grows

    def from_log(self, logs: str) -> str:
        """As a Stan expression. Overflow would drop a part of a plateau from the evidence."""
        return f"exp(fmin(fmax({logs}, -300), 300))" if self.has_plateau else f"exp({logs})"


@dataclass(frozen=True)
class Family:
    name: str
    links: tuple[str, ...]  # the first is the default
    support: Literal["real", "positive", "unit", "counts", "trials"]
    # SciPy's name for it, and its arguments from the mean, the trials and the dispersions.
    scipy_name: str
    scipy_arguments: Callable[..., tuple[Any, ...]]
    dispersions: dict[str, Dispersion] = field(default_factory=dict)

    @property
    def dpars(self) -> tuple[str, ...]:
        return ("mu", *self.dispersions)

    @property
    def is_normal(self) -> bool:
        """On the scale that is modelled, which for a log-normal is log y."""
        return self.name in ("gaussian", "lognormal")

    @property
    def is_count(self) -> bool:
        return self.support in ("counts", "trials")

    def to_observed(self, modelled: Floats) -> Floats:
        return np.exp(modelled) if self.name == "lognormal" else modelled.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self.name,)  # its lambdas cannot be pickled


def _cloglog(probability: Floats) -> Floats:
    return np.log(-np.log1p(-probability))


def _inverse_cloglog(eta: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return -np.expm1(-np.exp(eta))


LINKS = {
    link.name: link
    for link in (
        Link("identity", np.asarray, np.asarray),
        Link("log", np.log, np.exp),
        Link("logit", special.logit, special.expit),
        Link("probit", special.ndtri, special.ndtr),
        Link("cloglog", _cloglog, _inverse_cloglog),
    )
}

_SIGMA = {"sigma": Dispersion(1, 2, 2)}

FAMILIES = {
    family.name: family
    for family in (
        Family("gaussian", ("identity",), "real", "norm", lambda mu, n, sigma: (mu, sigma), _SIGMA),
        Family(
            "binomial", ("logit", "probit", "cloglog"), "trials",
            "binom", lambda mu, n: (n.astype(int), mu),
        ),
        Family("poisson", ("log",), "counts", "poisson", lambda mu, n: (mu,)),
        Family(
            "negative_binomial", ("log",), "counts",
            "nbinom", lambda mu, n, shape: (shape, shape / (shape + mu)),
            {"shape": Dispersion(3, 2, -1, has_plateau=True)},
        ),
        Family(
            "gamma", ("log",), "positive",
            "gamma", lambda mu, n, shape: (shape, 0, mu / shape), {"shape": Dispersion(3, 2, -1)},
        ),
        Family(
            "lognormal", ("identity",), "positive",
            "norm", lambda mu, n, sigma: (mu, sigma), _SIGMA,
        ),
        Family(
            "beta", ("logit",), "unit",
            "beta", lambda mu, n, phi: (mu * phi, (1 - mu) * phi), {"phi": Dispersion(10, 2, -1)},
        ),
        Family(
            "student_t", ("identity",), "real",
            "t", lambda mu, n, sigma, nu: (nu, mu, sigma),
            _SIGMA | {"nu": Dispersion(10, 1, 0, has_plateau=True)},
        ),
    )
}  # fmt: skip


def _named(name: str) -> Family:
    return FAMILIES[name]


def find_family(name: str, link: str | None) -> tuple[Family, Link]:
    if isinstance(name, str) and name in ("nbinom1", "nbinom2"):
        raise UnsupportedError(f"family={name!r} is not supported. 'negative_binomial' is nbinom2.")
    require_choice("family", name, FAMILIES)
    family = FAMILIES[name]
    if link is not None and not (isinstance(link, str) and link in family.links):
        raise OptionError(
            f"The {name} family has no link {link!r}. Its links: {listing(family.links)}."
        )
    return family, LINKS[link or family.links[0]]
