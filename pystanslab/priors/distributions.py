"""Prior distributions: their arguments, checks and normalised Stan densities."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import ClassVar, Literal, Self

from pystanslab.errors import PriorError, is_finite_number

MAX_DISCRETE_POINTS = 200
_LARGEST = 1e100  # its square is still a double
_STRETCH_POWERS = {"scale": 1, "sd": 1, "lower": 1, "upper": 1, "rate": -1, "lam": -2, "eta": -1}

DensityAtZero = Literal["zero", "finite", "unbounded"]


@dataclass(frozen=True, repr=False)
class Distribution:
    """Arguments are finite numbers, and positive unless listed in `signed`."""

    signed: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        for name, value in self.arguments.items():
            if not is_finite_number(value) or (name not in self.signed and value <= 0):
                kind = "finite" if name in self.signed else "positive, finite"
                raise PriorError(
                    f"{type(self).__name__}: {name} must be a {kind} number, not {value!r}."
                )
            value = float(value)
            if abs(value) > _LARGEST or (name not in self.signed and value < 1 / _LARGEST):
                raise PriorError(
                    f"{type(self).__name__}: {name}={value:g} is too extreme to compute with."
                )
            object.__setattr__(self, name, value)

    @property
    def arguments(self) -> dict[str, float]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def stretched(self, factor: float) -> Self:
        """About its centre or, if it is positive, about zero."""
        changes = {
            name: value * factor ** _STRETCH_POWERS.get(name, 0)
            for name, value in self.arguments.items()
        }
        if "mu" in changes:
            changes["mu"] += math.log(factor)
        return replace(self, **changes)

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value:.6g}" for name, value in self.arguments.items())
        return f"{type(self).__name__}({arguments})"


class RealLine(Distribution):
    """A prior for a coefficient."""

    @property
    def precision(self) -> float:
        """The inverse variance of a normal or ridge prior; NaN for the others."""
        return math.nan

    @property
    def centre(self) -> float:
        return self.arguments.get("mean", self.arguments.get("loc", 0.0))

    @property
    def stiffness(self) -> float:
        """One over its scale."""
        return 1 / self.arguments["scale"] if "scale" in self.arguments else self.precision**0.5


@dataclass(frozen=True, repr=False)
class Normal(RealLine):
    """A normal prior for a coefficient, with density ∝ exp(-((x - mean) / sd)² / 2).

    Place it with `coef_prior`, alone or as the slab of a `SpikeSlab`.

    Args:
        mean: Its centre.
        sd: Its standard deviation, above 0.

    Raises:
        PriorError: An argument is not a finite number in its range.

    Example:
        >>> import pystanslab as psl
        >>> prior = psl.coef_prior(psl.Normal(0, 20), coef="Days")
    """

    mean: float
    sd: float
    signed = ("mean",)

    @property
    def precision(self) -> float:
        return self.sd**-2


@dataclass(frozen=True, repr=False)
class StudentT(RealLine):
    """A Student-t prior for a coefficient, which has heavier tails than a normal.

    Its density is ∝ (1 + ((x - loc) / scale)² / df)^(-(df + 1) / 2).

    Place it with `coef_prior`, alone or as the slab of a `SpikeSlab`.

    Args:
        df: The degrees of freedom, above 0. Fewer give heavier tails.
        loc: Its centre.
        scale: Its width, above 0. The SD is larger than this.

    Raises:
        PriorError: An argument is not a finite number in its range.

    Example:
        >>> import pystanslab as psl
        >>> prior = psl.coef_prior(psl.StudentT(3, 0, 2.5), coef="dose")
    """

    df: float
    loc: float
    scale: float
    signed = ("loc",)


@dataclass(frozen=True, repr=False)
class Cauchy(RealLine):
    """A very heavy-tailed prior for a coefficient, with density ∝ 1 / (1 + ((x - loc) / scale)²).

    Place it with `coef_prior`, alone or as the slab of a `SpikeSlab`.

    Args:
        loc: Its centre.
        scale: Above 0. Half of the mass lies within this distance of `loc`.

    Raises:
        PriorError: An argument is not a finite number in its range.

    Example:
        >>> import pystanslab as psl
        >>> prior = psl.coef_prior(psl.Cauchy(0, 2.5), coef="dose")
    """

    loc: float
    scale: float
    signed = ("loc",)


@dataclass(frozen=True, repr=False)
class Ridge(RealLine):
    """A ridge penalty on a coefficient β: lam·β²/2 in `Model.fit`, and Normal(0, 1/√lam) elsewhere.

    Place it with `coef_prior`, alone or as the slab of a `SpikeSlab`.

    Args:
        lam: The penalty's strength, 0 or more. At 0 there is no prior, which `Model.fit` allows and
            `Model.test_zero` and `Model.sample` refuse.

    Raises:
        PriorError: `lam` is negative, or is not a finite number.

    Example:
        >>> import pystanslab as psl
        >>> prior = psl.coef_prior(psl.Ridge(2), coef="all", intercept="exclude")
    """

    lam: float
    signed = ("lam",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.lam < 0:
            raise PriorError(f"Ridge: lam must be zero or positive, not {self.lam:g}.")

    @property
    def precision(self) -> float:
        return self.lam


class Positive(Distribution):
    """A continuous prior for an SD, a variance or a dispersion."""

    # Its log density. Where much of the mass can lie beyond the range of a double, as for
    # Gamma(0.001, 0.001), it is written in terms of log x.
    stan: ClassVar[str]

    @property
    def log_typical(self) -> float:
        """Where the density of log x peaks."""
        return math.log(self.arguments["scale"])

    @property
    def at_zero(self) -> DensityAtZero:
        return "finite"


def _at_zero_for_shape(shape: float) -> DensityAtZero:
    return "finite" if shape == 1 else "zero" if shape > 1 else "unbounded"


@dataclass(frozen=True, repr=False)
class HalfNormal(Positive):
    """The positive half of a normal about 0, with density ∝ exp(-(x / scale)² / 2).

    Place it on an SD, a variance or a dispersion, with `sd_prior`, `variance_prior` or
    `dpar_prior`. On the first two it can be the slab of a `SpikeSlab`.

    Args:
        scale: The SD of the whole normal. About 95% of the mass lies below twice this.

    Raises:
        PriorError: `scale` is not a positive, finite number.

    Example:
        >>> import pystanslab as psl
        >>> prior = psl.sd_prior(psl.SpikeSlab(psl.HalfNormal(10)), "Days|Subject")
    """

    scale: float
    stan = "normal_lpdf({x} | 0, {scale}) + log(2)"


@dataclass(frozen=True, repr=False)
class HalfStudentT(Positive):
    """The positive half of a Student-t about 0. With `df=3` it is the default family for an SD.

    Its density is ∝ (1 + (x / scale)² / df)^(-(df + 1) / 2).

    Place it on an SD, a variance or a dispersion, with `sd_prior`, `variance_prior` or
    `dpar_prior`. On the first two it can be the slab of a `SpikeSlab`.

    Args:
        df: The degrees of freedom. Fewer give a heavier tail.
        scale: Its width. With `df=3` the median is 0.76 times this.

    Raises:
        PriorError: An argument is not a positive, finite number.

    Example:
        >>> import pystanslab as psl
        >>> prior = psl.sd_prior(psl.HalfStudentT(3, 50), "1|Batch")
    """

    df: float
    scale: float
    stan = "student_t_lpdf({x} | {df}, 0, {scale}) + log(2)"


@dataclass(frozen=True, repr=False)
class HalfCauchy(Positive):
    """The positive half of a Cauchy about 0, with density ∝ 1 / (1 + (x / scale)²).

    Place it on an SD, a variance or a dispersion, with `sd_prior`, `variance_prior` or
    `dpar_prior`. On the first two it can be the slab of a `SpikeSlab`.

    Args:
        scale: Its median.

    Raises:
        PriorError: `scale` is not a positive, finite number.

    Example:
        >>> import pystanslab as psl
        >>> prior = psl.sd_prior(psl.HalfCauchy(1), "1|herd")
    """

    scale: float
    stan = "cauchy_lpdf({x} | 0, {scale}) + log(2)"


@dataclass(frozen=True, repr=False)
class Exponential(Positive):
    """A prior for a positive value, with density rate·exp(-rate·x).

    Place it on an SD, a variance or a dispersion, with `sd_prior`, `variance_prior` or
    `dpar_prior`. On the first two it can be the slab of a `SpikeSlab`.

    Args:
        rate: One over its mean.

    Raises:
        PriorError: `rate` is not a positive, finite number.

    Example:
        >>> import pystanslab as psl
        >>> prior = psl.sd_prior(psl.Exponential(2), "1|herd")  # a mean of 0.5
    """

    rate: float
    stan = "exponential_lpdf({x} | {rate})"

    @property
    def log_typical(self) -> float:
        return -math.log(self.rate)


@dataclass(frozen=True, repr=False)
class Gamma(Positive):
    """A prior for a positive value, with density ∝ x^(shape - 1)·exp(-rate·x).

    Place it on an SD, a variance or a dispersion, with `sd_prior`, `variance_prior` or
    `dpar_prior`. On the first two it can be the slab of a `SpikeSlab`.

    Args:
        shape: Above 1 the density vanishes at zero. Below 1 it is unbounded there, so `Model.fit`
            cannot use it.
        rate: One over the scale. The mean is shape / rate.

    Raises:
        PriorError: An argument is not a positive, finite number.

    Example:
        >>> import pystanslab as psl
        >>> prior = psl.dpar_prior(psl.Gamma(2, 0.1), "nu")
    """

    shape: float
    rate: float
    stan = "{shape} * log({rate}) - lgamma({shape})\n+ ({shape} - 1) * {log_x} - {rate} * {x}"

    @property
    def log_typical(self) -> float:
        return math.log(self.shape / self.rate)

    @property
    def at_zero(self) -> DensityAtZero:
        return _at_zero_for_shape(self.shape)


@dataclass(frozen=True, repr=False)
class InverseGamma(Positive):
    """A prior for a positive value, with density ∝ x^(-shape - 1)·exp(-scale / x).

    Place it on an SD, a variance or a dispersion, with `sd_prior`, `variance_prior` or
    `dpar_prior`. On the first two it can be the slab of a `SpikeSlab`.

    `InverseGamma(0.001, 0.001)` is no neutral choice: half of its mass lies above 10³⁰⁰.

    Args:
        shape: The smaller it is, the heavier the upper tail.
        scale: Its size. The mode is scale / (shape + 1).

    Raises:
        PriorError: An argument is not a positive, finite number.

    Example:
        >>> import pystanslab as psl
        >>> prior = psl.variance_prior(psl.InverseGamma(0.5, 0.125), "1|Batch", relative=True)
    """

    shape: float
    scale: float
    stan = (
        "{shape} * log({scale}) - lgamma({shape})\n"
        "- ({shape} + 1) * {log_x} - {scale} * exp(-{log_x})"
    )

    @property
    def log_typical(self) -> float:
        return math.log(self.scale / self.shape)

    @property
    def at_zero(self) -> DensityAtZero:
        return "zero"


@dataclass(frozen=True, repr=False)
class LogNormal(Positive):
    """A prior for a positive value x whose natural log is normal.

    Place it on an SD, a variance or a dispersion, with `sd_prior`, `variance_prior` or
    `dpar_prior`. On the first two it can be the slab of a `SpikeSlab`.

    Args:
        mu: The mean of log x. The median of x is exp(mu).
        sigma: The standard deviation of log x, above 0.

    Raises:
        PriorError: An argument is not a finite number in its range.

    Example:
        >>> import pystanslab as psl
        >>> prior = psl.dpar_prior(psl.LogNormal(4, 1), "sigma")  # a median of 55
    """

    mu: float
    sigma: float
    signed = ("mu",)
    stan = "normal_lpdf({log_x} | {mu}, {sigma}) - {log_x}"

    @property
    def log_typical(self) -> float:
        return self.mu

    @property
    def at_zero(self) -> DensityAtZero:
        return "zero"


@dataclass(frozen=True, repr=False)
class LogLogistic(Positive):
    """A prior for a positive value, with P(value < x) = 1 / (1 + (scale / x)^shape).

    At scale 1 and shape 1 its density is (1 + x)⁻².

    Place it on an SD, a variance or a dispersion, with `sd_prior`, `variance_prior` or
    `dpar_prior`. On the first two it can be the slab of a `SpikeSlab`.

    Args:
        scale: Its median.
        shape: The larger it is, the closer the mass lies to the median. Below 1 the density is
            unbounded at zero, so `Model.fit` cannot use it.

    Raises:
        PriorError: An argument is not a positive, finite number.

    Example:
        >>> import pystanslab as psl
        >>> prior = psl.variance_prior(psl.LogLogistic(1, 1), "1|Batch", relative=True)
    """

    scale: float
    shape: float
    stan = "logistic_lpdf({log_x} | log({scale}), 1 / {shape}) - {log_x}"

    @property
    def at_zero(self) -> DensityAtZero:
        return _at_zero_for_shape(self.shape)


@dataclass(frozen=True, repr=False)
class Uniform(Positive):
    """A prior for a positive value, with the density 1 / (upper - lower) between two limits.

    Place it on an SD, a variance or a dispersion, with `sd_prior`, `variance_prior` or
    `dpar_prior`. On the first two it can be the slab of a `SpikeSlab`. It is not for coefficients.

    Args:
        lower: The least value, 0 or more.
        upper: The greatest value, above `lower`.

    Raises:
        PriorError: The limits are not finite numbers with 0 <= lower < upper.

    Example:
        >>> import pystanslab as psl
        >>> prior = psl.sd_prior(psl.Uniform(0, 100), "1|Batch")
    """

    lower: float
    upper: float
    signed = ("lower",)
    stan = "-log({upper} - {lower})"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.lower < self.upper:
            raise PriorError(f"{self}: needs 0 <= lower < upper.")

    @property
    def log_typical(self) -> float:
        return math.log((self.lower + self.upper) / 2)

    @property
    def at_zero(self) -> DensityAtZero:
        return "finite" if self.lower == 0 else "zero"


@dataclass(frozen=True, repr=False)
class Flat(Positive):
    """No prior at all. It is improper, so only `fit()` uses it."""

    @property
    def log_typical(self) -> float:
        return 0.0


@dataclass(frozen=True, repr=False)
class LKJ(Distribution):
    """A prior for a correlation matrix R, with density ∝ det(R)^(eta - 1).

    Place it with `cor_prior`.

    Args:
        eta: At 1 it is uniform over the matrices, and larger values favour weaker correlations.
            Below 1 it favours strong ones, and `Model.fit` cannot use it.

    Raises:
        PriorError: `eta` is not a positive, finite number.

    Example:
        >>> import pystanslab as psl
        >>> prior = psl.cor_prior(psl.LKJ(2), "Subject")
    """

    eta: float


@dataclass(frozen=True, repr=False)
class Discrete:
    """A prior for a positive value that can take only the values listed.

    Place it on an SD, a variance or a dispersion, with `sd_prior`, `variance_prior` or
    `dpar_prior`. On the first two it can be the slab of a `SpikeSlab`. Each value costs a separate
    run, and `Model.fit` cannot use it.

    Args:
        values: A list of up to 200 positive numbers. For a mass at zero, use `SpikeSlab`.
        weights: Each value's probability. They must sum to 1, which is checked when it is placed.

    Raises:
        PriorError: The lists are empty, too long or of different lengths, a value is not positive,
            or a weight is negative.

    Example:
        >>> import pystanslab as psl
        >>> slab = psl.Discrete([10, 30, 90], weights=[0.25, 0.5, 0.25])
        >>> prior = psl.sd_prior(psl.SpikeSlab(slab), "1|Batch")
    """

    values: Sequence[float]
    weights: Sequence[float]

    def __post_init__(self) -> None:
        values, weights = _numbers("values", self.values), _numbers("weights", self.weights)
        if len(values) != len(weights) or not values:
            raise PriorError(
                f"Discrete: needs one weight for each value, and at least one value; "
                f"got {len(values)} values and {len(weights)} weights."
            )
        if len(values) > MAX_DISCRETE_POINTS:
            raise PriorError(
                f"Discrete: {len(values)} values is past the limit of {MAX_DISCRETE_POINTS}, "
                "as each is a separate run. Use a continuous distribution."
            )
        if min(values) <= 0:
            raise PriorError(
                "Discrete: values must be positive. For a mass at zero, wrap it in SpikeSlab."
            )
        if min(weights) < 0:
            raise PriorError("Discrete: weights must not be negative.")
        # Their sum is checked where the prior is placed, so that the error can name the parameter.
        object.__setattr__(self, "values", values)
        object.__setattr__(self, "weights", weights)

    def stretched(self, factor: float) -> "Discrete":
        return Discrete([value * factor for value in self.values], self.weights)

    def __repr__(self) -> str:
        values, weights = (", ".join(f"{x:.6g}" for x in xs) for xs in (self.values, self.weights))
        return f"Discrete(values=[{values}], weights=[{weights}])"


def _numbers(name: str, given: Sequence[float]) -> tuple[float, ...]:
    # A set or a dict has no order in which to pair values with weights.
    is_ordered = isinstance(given, list | tuple | range) or getattr(given, "ndim", 0) == 1
    if not is_ordered or not all(is_finite_number(x) for x in given):
        raise PriorError(f"Discrete: {name} must be a list of finite numbers, not {given!r}.")
    return tuple(float(x) for x in given)


@dataclass(frozen=True, repr=False)
class SpikeSlab:
    """A prior that is exactly zero with some probability (the spike), and otherwise follows a slab.

    It marks what `Model.test_zero` tests. Place it with `sd_prior`, `variance_prior` or
    `coef_prior`. `Model.sample` uses the slab alone, and `Model.fit` uses neither part.

    The slab is the alternative hypothesis, so give it the values that you would expect if the term
    is there. A vague slab is not neutral: it favours zero.

    Args:
        slab: A distribution that suits the place, such as `HalfNormal` for an SD or `Normal` for a
            coefficient.
        prob_zero: The prior probability of zero, strictly between 0 and 1.

    Raises:
        PriorError: `slab` is not a distribution of one number, or `prob_zero` is out of range.

    Example:
        >>> import pystanslab as psl
        >>> prior = psl.sd_prior(psl.SpikeSlab(psl.HalfNormal(50), prob_zero=0.5), "1|Batch")
    """

    slab: RealLine | Positive | Discrete
    prob_zero: float = 0.5

    def __post_init__(self) -> None:
        if not isinstance(self.slab, RealLine | Positive | Discrete):
            raise PriorError(
                f"SpikeSlab: the slab must be a distribution such as HalfNormal(1), "
                f"not {self.slab!r}."
            )
        require_prob_zero(self.prob_zero)
        object.__setattr__(self, "prob_zero", float(self.prob_zero))

    def __repr__(self) -> str:
        return f"SpikeSlab({self.slab}, prob_zero={self.prob_zero:.6g})"


def require_prob_zero(prob_zero: float) -> None:
    if not is_finite_number(prob_zero) or not 0 < prob_zero < 1:
        raise PriorError(
            f"prob_zero must lie strictly between 0 and 1, not {prob_zero!r}: "
            "no data can change a prior probability of 0 or 1."
        )


def require_unit_sum(weights: Sequence[float], owner: str) -> None:
    total = math.fsum(weights)
    if abs(total - 1) > 1e-6:
        raise PriorError(f"The weights of {owner} sum to {total:.9g}. They must sum to 1.")
