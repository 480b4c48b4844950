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
    mean: float
    sd: float
    signed = ("mean",)

    @property
    def precision(self) -> float:
        return self.sd**-2


@dataclass(frozen=True, repr=False)
class StudentT(RealLine):
    df: float
    loc: float
    scale: float
    signed = ("loc",)


@dataclass(frozen=True, repr=False)
class Cauchy(RealLine):
    loc: float
    scale: float
    signed = ("loc",)


@dataclass(frozen=True, repr=False)
class Ridge(RealLine):
    """The penalty lam·β²/2 in `fit()`, and Normal(0, 1/√lam) elsewhere."""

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
    scale: float
    stan = "normal_lpdf({x} | 0, {scale}) + log(2)"


@dataclass(frozen=True, repr=False)
class HalfStudentT(Positive):
    df: float
    scale: float
    stan = "student_t_lpdf({x} | {df}, 0, {scale}) + log(2)"


@dataclass(frozen=True, repr=False)
class HalfCauchy(Positive):
    scale: float
    stan = "cauchy_lpdf({x} | 0, {scale}) + log(2)"


@dataclass(frozen=True, repr=False)
class Exponential(Positive):
    rate: float
    stan = "exponential_lpdf({x} | {rate})"

    @property
    def log_typical(self) -> float:
        return -math.log(self.rate)


@dataclass(frozen=True, repr=False)
class Gamma(Positive):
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
    """At scale 1 and shape 1 the density is (1 + x)⁻²."""

    scale: float
    shape: float
    stan = "logistic_lpdf({log_x} | log({scale}), 1 / {shape}) - {log_x}"

    @property
    def at_zero(self) -> DensityAtZero:
        return _at_zero_for_shape(self.shape)


@dataclass(frozen=True, repr=False)
class Uniform(Positive):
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
    """A density for a correlation matrix, in proportion to its determinant to the power eta - 1."""

    eta: float


@dataclass(frozen=True, repr=False)
class Discrete:
    """Finitely many positive values, with weights that sum to 1."""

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
    """Exactly zero with probability `prob_zero`, and otherwise drawn from `slab`."""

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
