"""What every family provides. Nothing outside this package asks which one it has."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.families.links import Link

SMALLEST, LARGEST = 1e-300, 1e300

MeanOf = Callable[[str, float], Floats]  # each draw's mean over the rows of a dispersion to a power


@dataclass(frozen=True)
class Law(ABC):
    """The distribution of each row at each draw, on the scale that is modelled.

    It works from the linear predictors and in logs. Branches that are not taken may overflow, so
    call it with NumPy's warnings off.
    """

    eta: Floats
    link: Link
    trials: Floats
    logs: dict[str, Floats]  # of the dispersions

    # A draw that a float cannot hold inside the support is moved to the nearer of these.
    limits: ClassVar[tuple[float, float]] = (-LARGEST, LARGEST)

    @abstractmethod
    def log_density(self, y: Floats) -> Floats:
        """Of the response as it was observed."""

    @abstractmethod
    def draw(self, rng: np.random.Generator) -> Floats: ...

    @abstractmethod
    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the variance."""

    def residuals(self, y: Floats) -> Floats:
        """Pearson's."""
        mean, variance = self.moments()
        return (y - mean.clip(max=LARGEST)) / np.sqrt(variance.clip(SMALLEST, LARGEST))

    @staticmethod
    @abstractmethod
    def latent_variance(link: Link, mean: float, mean_of: MeanOf) -> Floats | float:
        """The residual variance on the link scale, for a response with this mean."""

    @staticmethod
    def dispersion_for(spread: float, mean: float) -> float | None:
        """That at which a continuous response has about this residual SD on the link scale."""
        return None


@dataclass(frozen=True)
class Dispersion:
    """Always on the log link."""

    runaway: str  # advice for a fit in which it has no finite optimum
    typical: float = 1.0  # the centre of its default prior, unless the law has one from the data
    log_spread: float = 2.0  # that prior's SD
    least: float = 0.0  # the default prior of a constant one lies above this
    variance_power: float = -1.0  # the residual variance goes roughly as this power of it
    has_limit: bool = False  # the likelihood tends to a limit as it grows

    def from_log(self, logs: str) -> str:
        """As a Stan expression. Overflow would drop the far tail from the evidence."""
        return f"exp(fmin(fmax({logs}, -300), 300))" if self.has_limit else f"exp({logs})"


@dataclass(frozen=True, kw_only=True)
class Family:
    name: str  # also that of its file in the package's stan folder
    links: tuple[str, ...]  # the first is the default
    support: Literal["real", "positive", "unit", "counts", "trials"]
    law: type[Law]
    # In the linear predictor. If not, a group's effect can have several modes, and gets a grid.
    is_log_concave: bool
    dispersions: dict[str, Dispersion] = field(default_factory=dict)
    # How Stan gets the likelihood. With "rows", the family's file has row_log_lik, row_constant
    # and row_slopes. The others use the sufficient statistics of a normal, binomial or Poisson.
    kernel: Literal["rows", "normal", "pooled trials", "group totals"] = "rows"
    models_log: bool = False  # the law is that of log y
    most_weight: str | None = None  # in Stan, a bound on each row's pull on its group's effect

    @property
    def dpars(self) -> tuple[str, ...]:
        return ("mu", *self.dispersions)

    @property
    def is_normal(self) -> bool:
        """On the scale that is modelled."""
        return self.kernel == "normal"

    @property
    def is_count(self) -> bool:
        return self.support in ("counts", "trials")

    @property
    def has_trials(self) -> bool:
        return self.support == "trials"

    @property
    def takes_known_errors(self) -> bool:
        return self.is_normal and not self.models_log

    def to_modelled(self, observed: Floats) -> Floats:
        return np.log(observed) if self.models_log else observed

    def to_observed(self, modelled: Floats) -> Floats:
        if not self.models_log:
            return modelled.copy()
        with np.errstate(over="ignore"):
            return np.exp(modelled).clip(np.finfo(float).smallest_subnormal, np.finfo(float).max)
