"""What every method of testing gives to the reports."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from pystanslab.arrays import Bools, Floats, Ints
from pystanslab.evidence.odds import Estimate, Odds
from pystanslab.inference.settings import Settings
from pystanslab.inference.targets import Target
from pystanslab.spec.resolve import Spec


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
    log_odds: Estimate  # posterior, against all the others


@dataclass(frozen=True)
class Draws:
    target: Target
    rung: int
    points: Floats  # chain, draw, unconstrained parameter
    stats: dict[str, Floats]
    noise: Floats | None  # in the group effects of the first draws, unless their points give it

    @property
    def whole(self) -> int:
        """How many of each chain's draws have all that their group effects need."""
        return (self.points if self.noise is None else self.noise).shape[1]


@dataclass(frozen=True)
class Selection:
    """Some of a tree's chains and draws, and the draws that fill them."""

    places: Bools
    source: Draws
    taken: tuple[Ints, Ints]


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
    def select(self, present: Collection[str] | None, rng: np.random.Generator) -> list[Selection]:
        """Equally weighted draws of one hypothesis or, with None, of all."""

    @abstractmethod
    def weighted(self) -> list[tuple[Draws, Floats]]:
        """Every draw, with its log weight under the user's prior."""
