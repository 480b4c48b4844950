"""The results that every method of testing provides to the reports."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from pystanslab.arrays import Bools, Floats, Ints
from pystanslab.estimators.settings import Settings
from pystanslab.numerics.odds import Estimate, Odds
from pystanslab.runtime.progress import Progress
from pystanslab.spec.resolve import Spec
from pystanslab.targets.target import Target


@dataclass(frozen=True)
class Verdict:
    odds: Odds
    error: float  # of the log Bayes factor; NaN for a bound
    is_bound: bool = False  # the evidence is at least this strong


@dataclass(frozen=True)
class Combination:
    present: tuple[str, ...]
    prior_prob: float
    evidence: Estimate  # NaN if the method gives none
    log_odds: Estimate  # posterior odds against all the other hypotheses


@dataclass(frozen=True)
class Conclusions:
    """Everything that a test found, except its draws."""

    spec: Spec
    settings: Settings
    method: str
    engine: str
    integration: str
    problems: list[str]
    verdicts: dict[str, Verdict]
    combinations: list[Combination]
    checks: dict[str, dict[str, Any]]

    @property
    def samplers(self) -> set[str]:
        return {row["sampler"] for row in self.checks.values()} - {"none"}


@dataclass(frozen=True)
class Draws:
    target: Target
    refinement: int
    points: Floats  # chain, draw, unconstrained parameter
    stats: dict[str, Floats]
    # The standardised effects of the first draws; None if they can be regenerated from the points.
    noise: Floats | None
    problems: tuple[str, ...] = ()  # of chains that were run after the test

    @property
    def whole(self) -> int:
        """How many of each chain's first draws can have their group effects computed."""
        return (self.points if self.noise is None else self.noise).shape[1]


@dataclass(frozen=True)
class Selection:
    """The places (chain, draw) of the output that one run fills, and the draws taken for them."""

    places: Bools
    source: Draws
    taken: tuple[Ints, Ints]

    def thinned(self, step: int) -> "Selection":
        kept = np.nonzero(self.places)[1] % step == 0
        taken = self.taken[0][kept], self.taken[1][kept]
        return Selection(self.places[:, ::step], self.source, taken)


@dataclass(frozen=True)
class Findings(ABC):
    spec: Spec
    settings: Settings
    engine: str
    method: ClassVar[str]

    @property
    @abstractmethod
    def problems(self) -> list[str]: ...

    @property
    @abstractmethod
    def integration(self) -> str: ...

    @abstractmethod
    def verdicts(self) -> dict[str, Verdict]: ...

    @abstractmethod
    def combinations(self) -> list[Combination]: ...

    @abstractmethod
    def checks(self) -> dict[str, dict[str, Any]]:
        """The rows of the diagnostics."""

    @abstractmethod
    def select(
        self, present: Collection[str] | None, rng: np.random.Generator, progress: Progress
    ) -> list[Selection]:
        """Equally weighted draws of one hypothesis or, with None, of all."""

    @abstractmethod
    def weighted(self, progress: Progress) -> list[tuple[Draws, Floats, float]]:
        """Each run, its draws' log weights under the user's prior, and their total's error."""

    @abstractmethod
    def programs(self) -> dict[str, str]:
        """The Stan code that ran, keyed by the name of its model."""

    def has_draws(self, present: Collection[str]) -> bool:
        return True

    def conclusions(self) -> Conclusions:
        return Conclusions(
            self.spec,
            self.settings,
            self.method,
            self.engine,
            self.integration,
            self.problems,
            self.verdicts(),
            self.combinations(),
            self.checks(),
        )
