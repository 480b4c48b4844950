"""Statistics of the data beside those of data sets that a hypothesis predicts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.assessment.response import RowDistribution
from pystanslab.assessment.simulate import States, batch_size, draw_states
from pystanslab.assessment.statistics import Statistics
from pystanslab.design.build import Design
from pystanslab.runtime.progress import Progress
from pystanslab.spec.resolve import Spec

FALSE_ALARMS = 0.05  # at most, over all the statistics of a hypothesis that is true


@dataclass(frozen=True)
class Replicates:
    """One statistic, with an entry for each draw."""

    observed: Floats
    replicated: Floats

    @property
    def quantiles(self) -> Floats:
        """At 2.5%, 50% and 97.5%. A replicate that overflowed counts as infinite."""
        values = np.where(np.isnan(self.replicated), np.inf, self.replicated)
        return np.quantile(values, [0.025, 0.5, 0.975], method="nearest")

    @property
    def p_value(self) -> float:
        """The share of replicates that exceed the data, with ties as halves."""
        tied = np.isclose(self.replicated, self.observed, rtol=1e-9, atol=1e-12)
        return float(np.mean(np.where(tied, 0.5, ~(self.replicated < self.observed))))


@dataclass(frozen=True)
class Predictions:
    present: tuple[str, ...]
    comparisons: dict[str, Replicates]  # by statistic

    @property
    def failed(self) -> list[str]:
        tail = FALSE_ALARMS / 2 / len(self.comparisons)
        return [
            name for name, each in self.comparisons.items() if not tail < each.p_value < 1 - tail
        ]


def prior_batches(
    spec: Spec, present: tuple[str, ...], draws: int, rng: np.random.Generator
) -> Iterator[States]:
    size = batch_size(len(spec.design.frame.rows))
    for first in range(0, draws, size):
        yield draw_states(spec, present, min(size, draws - first), rng)


class Predictor:
    def __init__(self, design: Design, progress: Progress) -> None:
        self._design, self._progress, self._statistics = design, progress, Statistics(design)
        self._data = design.response.values[None]
        self._observed = self._statistics.of_data(self._data)

    def predict(
        self,
        present: tuple[str, ...],
        batches: Iterable[States],
        rng: np.random.Generator,
        *,
        is_fitted: bool,
    ) -> Predictions:
        observed, replicated = [], []
        for states in batches:
            with np.errstate(all="ignore"):  # a diffuse prior can predict anything
                response = RowDistribution(self._design, states)
                values = response.draw(rng)
                replicated.append(self._statistics.of_data(values))
                observed.append({name: x.repeat(len(states)) for name, x in self._observed.items()})
                if is_fitted:
                    replicated[-1] |= self._statistics.given_fit(values, response)
                    observed[-1] |= self._statistics.given_fit(self._data, response)
            self._progress.tick(len(states))
        comparisons = {
            name: Replicates(
                *(np.concatenate([each[name] for each in side]) for side in (observed, replicated))
            )
            for name in observed[0]
        }
        return Predictions(present, comparisons)
