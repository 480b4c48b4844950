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
    """Put a prior on fixed-effect coefficients.

    It applies on the link scale, to each coefficient as it stands. Nothing is centred or rescaled,
    so a predictor's units and a factor's coding change what it means. `Model.resolve_priors` lists
    the coefficients' names.

    Args:
        dist: `Normal`, `StudentT`, `Cauchy` or `Ridge`, which each coefficient gets independently.
            Wrap it in `SpikeSlab` to test whether they are zero.
        coef: A coefficient's name, such as `"x"` or `"f[T.b]"`, a list of names, or `"all"`. Under
            a `SpikeSlab` each is tested alone.
        term: In place of `coef`, a term of the formula, such as a factor `"f"`, for all its
            coefficients. Under a `SpikeSlab` they are tested together.
        dpar: Whose coefficients: `"mu"` for the mean, or a dispersion such as `"sigma"`, whose
            coefficients are on the log scale.
        intercept: `"include"` or `"exclude"`. It is needed with `coef="all"`, and only then.

    Returns:
        A prior for `Model(priors=[...])`, which checks the names.

    Raises:
        PriorError: `dist` is not for coefficients, both or neither of `coef` and `term` are given,
            or `intercept` is missing or out of place.

    Example:
        >>> import pystanslab as psl
        >>> slopes = psl.coef_prior(psl.Normal(0, 1), coef="all", intercept="exclude")
        >>> tested = psl.coef_prior(psl.SpikeSlab(psl.Normal(0, 1)), term="treatment")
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
    """Put a prior on the standard deviation of a variance component, on the link scale.

    Args:
        dist: A distribution of positive values, such as `HalfNormal` or `Discrete`. Wrap it in
            `SpikeSlab` to test whether the component is zero.
        component: `"1|g"`, or just `"g"`, for the intercepts of the groups g, and `"x|g"` for their
            slopes. For a factor f, `"f|g"` means each of its slopes, which are tested together.
        relative: If true, the prior is on SD / sigma. The model must have a constant sigma.

    Returns:
        A prior for `Model(priors=[...])`, which checks the name.

    Raises:
        PriorError: `dist` is not of positive values, or is a `Discrete` whose weights do not sum to
            1, or `component` is not a string.
        OptionError: `relative` is not True or False.

    Example:
        >>> import pystanslab as psl
        >>> kept = psl.sd_prior(psl.HalfNormal(50), "1|Subject")
        >>> tested = psl.sd_prior(psl.SpikeSlab(psl.HalfNormal(10)), "Days|Subject")
    """
    return ComponentPrior(_name("component", component), _scale(dist, component, 1, relative))


def variance_prior(
    dist: Positive | Discrete | SpikeSlab, component: str, *, relative: bool = False
) -> ComponentPrior:
    """Put a prior on the variance of a component: the square of what `sd_prior` describes.

    Args:
        dist: A distribution of positive values, such as `InverseGamma` or `Discrete`. Wrap it in
            `SpikeSlab` to test whether the component is zero.
        component: `"1|g"`, or just `"g"`, for the intercepts of the groups g, and `"x|g"` for their
            slopes. For a factor f, `"f|g"` means each of its slopes, which are tested together.
        relative: If true, the prior is on variance / sigma². The model must have a constant sigma.

    Returns:
        A prior for `Model(priors=[...])`, which checks the name.

    Raises:
        PriorError: `dist` is not of positive values, or is a `Discrete` whose weights do not sum to
            1, or `component` is not a string.
        OptionError: `relative` is not True or False.

    Example:
        >>> import pystanslab as psl
        >>> slab = psl.LogLogistic(1, 1)  # variance / (variance + sigma²) is then uniform
        >>> prior = psl.variance_prior(psl.SpikeSlab(slab), "1|Batch", relative=True)
    """
    return ComponentPrior(_name("component", component), _scale(dist, component, 2, relative))


def cor_prior(dist: LKJ, group: str) -> CorPrior:
    """Put a prior on the correlations among a group's random effects, in place of `LKJ(2)`.

    A hypothesis that drops a component has the same `LKJ` on the smaller matrix that is left.

    Args:
        dist: An `LKJ` distribution.
        group: The grouping factor of a correlated term: `"g"` for `(1 + x | g)`.

    Returns:
        A prior for `Model(priors=[...])`, which checks the name.

    Raises:
        PriorError: `dist` is not an `LKJ`, or `group` is not a string.

    Example:
        >>> import pystanslab as psl
        >>> prior = psl.cor_prior(psl.LKJ(1), "Subject")
    """
    if not isinstance(dist, LKJ):
        raise PriorError(f"Correlations take LKJ(eta), not {dist!r} (given for {group!r}).")
    return CorPrior(_name("group", group), dist)


def dpar_prior(dist: Positive | Discrete, dpar: str) -> DparPrior:
    """Put a prior on a constant dispersion, such as the residual SD, on its natural scale.

    For a dispersion that has a formula, use `coef_prior` with its `dpar`.

    Args:
        dist: A distribution of positive values, such as `HalfNormal` or `Discrete`.
        dpar: `"sigma"` (Gaussian, log-normal and Student-t), `"shape"` (negative binomial and
            gamma), `"phi"` (beta) or `"nu"` (Student-t).

    Returns:
        A prior for `Model(priors=[...])`, which checks the name.

    Raises:
        PriorError: `dist` is a `SpikeSlab`, is not of positive values, or is a `Discrete` whose
            weights do not sum to 1, or `dpar` is not a string.

    Example:
        >>> import pystanslab as psl
        >>> prior = psl.dpar_prior(psl.HalfNormal(50), "sigma")
    """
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
