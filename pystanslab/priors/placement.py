"""Where a prior goes. What can be checked without the data is checked here."""

from collections.abc import Sequence
from dataclasses import dataclass

from pystanslab.errors import PriorError, one_or_many, require_switch
from pystanslab.priors.distributions import (
    LKJ,
    Discrete,
    Positive,
    RealLine,
    Ridge,
    SpikeSlab,
    require_unit_sum,
)


@dataclass(frozen=True)
class CoefPrior:
    dist: RealLine
    prob_zero: float | None
    dpar: str
    coefs: tuple[str, ...] = ()
    term: str | None = None
    intercept: str | None = None  # set only for coef="all"

    @property
    def penalises(self) -> bool:
        """Whether `fit()` uses it. A point mass has no mode."""
        return not self.prob_zero and self.dist != Ridge(0)


@dataclass(frozen=True)
class ScalePrior:
    """A prior on an SD (power 1) or its square (power 2), or on a constant dispersion."""

    dist: Positive | Discrete
    prob_zero: float | None = None
    power: int = 1
    relative: bool = False
    shift: float = 0.0  # the distribution is of a dispersion's excess over this

    @property
    def quantity(self) -> str:
        """What the distribution describes, when it belongs to a variance component."""
        if self.power == 1:
            return "SD / sigma" if self.relative else "SD"
        return "variance / sigma^2" if self.relative else "variance"


@dataclass(frozen=True)
class ComponentPrior:
    component: str
    prior: ScalePrior


@dataclass(frozen=True)
class DparPrior:
    dpar: str
    prior: ScalePrior


@dataclass(frozen=True)
class CorPrior:
    group: str
    dist: LKJ


Prior = CoefPrior | ComponentPrior | DparPrior | CorPrior


def coef_prior(
    dist: RealLine | SpikeSlab,
    coef: str | Sequence[str] | None = None,
    *,
    term: str | None = None,
    dpar: str = "mu",
    intercept: str | None = None,
) -> CoefPrior:
    """Put a prior on coefficients, on the link scale, as they stand in the design matrix.

    Select by exact column name (one, or a list), by `term` for each column of a term, or with
    `coef="all"` and `intercept="include"` or `"exclude"`.
    """
    slab, prob_zero = _split_spike(dist)
    if not isinstance(slab, RealLine):
        raise PriorError(
            f"A coefficient takes Normal, StudentT, Cauchy or Ridge, not {slab!r} "
            f"(given for {term or coef!r})."
        )
    if (coef is None) == (term is None):
        raise PriorError("coef_prior needs either coef= or term=, and not both.")
    if isinstance(coef, str) and coef == "all":
        if intercept not in ("include", "exclude"):
            raise PriorError("coef='all' needs intercept='include' or intercept='exclude'.")
        return CoefPrior(slab, prob_zero, dpar, intercept=intercept)
    if intercept is not None:
        raise PriorError(f"intercept= goes only with coef='all', not with {term or coef!r}.")
    if coef is None:
        return CoefPrior(slab, prob_zero, dpar, term=_name("term", term))
    names = one_or_many(coef)
    return CoefPrior(slab, prob_zero, dpar, coefs=tuple(_name("coef", name) for name in names))


def sd_prior(
    dist: Positive | Discrete | SpikeSlab, component: str, *, relative: bool = False
) -> ComponentPrior:
    """Put a prior on a component's SD τ, or with `relative` on τ / sigma."""
    return ComponentPrior(_name("component", component), _scale(dist, component, 1, relative))


def variance_prior(
    dist: Positive | Discrete | SpikeSlab, component: str, *, relative: bool = False
) -> ComponentPrior:
    """Put a prior on a component's variance τ², or with `relative` on τ² / sigma²."""
    return ComponentPrior(_name("component", component), _scale(dist, component, 2, relative))


def cor_prior(dist: LKJ, group: str) -> CorPrior:
    """Put a prior on a group's correlations. Each hypothesis uses it in its own dimension."""
    if not isinstance(dist, LKJ):
        raise PriorError(f"Correlations take LKJ(eta), not {dist!r} (given for {group!r}).")
    return CorPrior(_name("group", group), dist)


def dpar_prior(dist: Positive | Discrete, dpar: str) -> DparPrior:
    """Put a prior on a constant dispersion, such as `sigma`, on its natural scale."""
    if isinstance(dist, SpikeSlab):
        raise PriorError(f"{dpar!r} cannot be zero, so it cannot take a SpikeSlab.")
    return DparPrior(_name("dpar", dpar), _scale(dist, dpar, 1, False))


def _scale(dist: object, owner: str, power: int, relative: bool) -> ScalePrior:
    slab, prob_zero = _split_spike(dist)
    if not isinstance(slab, Positive | Discrete):
        raise PriorError(
            f"{owner!r} is positive, so it takes a positive distribution such as HalfNormal, "
            f"HalfStudentT or Exponential, not {slab!r}."
        )
    if isinstance(slab, Discrete):
        require_unit_sum(slab.weights, f"the Discrete prior on {owner!r}")
    require_switch("relative", relative)
    return ScalePrior(slab, prob_zero, power, bool(relative))


def _split_spike(dist: object) -> tuple[object, float | None]:
    return (dist.slab, dist.prob_zero) if isinstance(dist, SpikeSlab) else (dist, None)


def _name(argument: str, name: object) -> str:
    if not isinstance(name, str):
        raise PriorError(f"{argument} must be a name, not {name!r}.")
    return name
