"""Response families and their links."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from pystanslab.arrays import Floats
from pystanslab.errors import OptionError, UnsupportedError, listing, require_choice


@dataclass(frozen=True)
class Link:
    name: str
    apply: Callable[[Floats], Floats]
    invert: Callable[[Floats], Floats]

    def guess(self, counts: Floats, trials: Floats) -> tuple[Floats, Floats]:
        """A finite starting value of the linear predictor from counts, and its rough precision."""
        if self.name == "log":
            return np.log(counts + 0.5), counts + 0.5
        share = (counts + 0.5) / (trials + 1)
        eta, step = self.apply(share), 1e-4
        slope = (self.invert(eta + step) - self.invert(eta - step)) / (2 * step)
        return eta, trials * slope**2 / (share * (1 - share))


@dataclass(frozen=True)
class Family:
    name: str
    links: tuple[str, ...]  # the first is the default
    dispersion: str | None = None  # always on the log link

    @property
    def dpars(self) -> tuple[str, ...]:
        return ("mu", self.dispersion) if self.dispersion else ("mu",)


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

FAMILIES = {
    family.name: family
    for family in (
        Family("gaussian", ("identity",), dispersion="sigma"),
        Family("binomial", ("logit", "probit", "cloglog")),
        Family("poisson", ("log",)),
    )
}

_NOT_SUPPORTED = (
    "negative_binomial",
    "gamma",
    "lognormal",
    "beta",
    "student_t",
    "nbinom1",
    "nbinom2",
)


def find_family(name: str, link: str | None) -> tuple[Family, Link]:
    if name in _NOT_SUPPORTED:
        raise UnsupportedError(f"family={name!r} is not supported. Use {listing(FAMILIES)}.")
    require_choice("family", name, FAMILIES)
    family = FAMILIES[name]
    if link is not None and link not in family.links:
        raise OptionError(
            f"The {name} family has no link {link!r}. Its links: {listing(family.links)}."
        )
    return family, LINKS[link or family.links[0]]
