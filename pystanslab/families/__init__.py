"""Response families and their links."""

from dataclasses import dataclass, field
from typing import Literal

from pystanslab.arrays import Floats
from pystanslab.errors import OptionError, UnsupportedError, listing, require_choice
from pystanslab.families import laws
from pystanslab.families.links import LINKS, Link


@dataclass(frozen=True)
class Dispersion:
    """Always on the log link."""

    typical: float  # the centre of its default prior; for sigma, in units of the residual SD
    log_spread: float  # that prior's SD
    variance_power: float  # the residual variance goes roughly as this power of it
    has_limit: bool = False  # the likelihood tends to a limit as it grows

    def from_log(self, logs: str) -> str:
        """As a Stan expression. Overflow would drop a part of a plateau from the evidence."""
        return f"exp(fmin(fmax({logs}, -300), 300))" if self.has_limit else f"exp({logs})"


@dataclass(frozen=True)
class Family:
    name: str
    links: tuple[str, ...]  # the first is the default
    support: Literal["real", "positive", "unit", "counts", "trials"]
    law: type[laws.Law]
    dispersions: dict[str, Dispersion] = field(default_factory=dict)

    @property
    def dpars(self) -> tuple[str, ...]:
        return ("mu", *self.dispersions)

    @property
    def is_normal(self) -> bool:
        """On the scale that is modelled, which for a log-normal is log y."""
        return issubclass(self.law, laws.NormalLaw)

    @property
    def is_count(self) -> bool:
        return self.support in ("counts", "trials")

    def to_observed(self, modelled: Floats) -> Floats:
        return self.law.to_observed(modelled)


_SIGMA = {"sigma": Dispersion(1, 2, 2)}

FAMILIES = {
    family.name: family
    for family in (
        Family("gaussian", ("identity",), "real", laws.NormalLaw, _SIGMA),
        Family("binomial", ("logit", "probit", "cloglog"), "trials", laws.BinomialLaw),
        Family("poisson", ("log",), "counts", laws.PoissonLaw),
        Family(
            "negative_binomial", ("log",), "counts", laws.NegativeBinomialLaw,
            {"shape": Dispersion(3, 2, -1, has_limit=True)},
        ),
        Family("gamma", ("log",), "positive", laws.GammaLaw, {"shape": Dispersion(3, 2, -1)}),
        Family("lognormal", ("identity",), "positive", laws.LogNormalLaw, _SIGMA),
        Family("beta", ("logit",), "unit", laws.BetaLaw, {"phi": Dispersion(10, 2, -1)}),
        Family(
            "student_t", ("identity",), "real", laws.StudentTLaw,
            _SIGMA | {"nu": Dispersion(10, 1, 0, has_limit=True)},
        ),
    )
}  # fmt: skip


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
