"""The result of `Model.test_zero`."""

import functools
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

import pandas as pd
from scipy import special

from pystanslab.errors import one_or_many, require_level
from pystanslab.inference.comparison import Comparison
from pystanslab.progress import working
from pystanslab.report.averages import estimates_table
from pystanslab.report.datatree import build_datatree
from pystanslab.report.zero_text import describe, integration_of
from pystanslab.spec.select import find_component_name

if TYPE_CHECKING:
    from xarray import DataTree


@dataclass(frozen=True, repr=False, eq=False)
class ZeroTest:
    """The evidence that variance components are exactly zero. Print it for the whole story."""

    _comparison: Comparison
    _show_progress: bool

    @property
    def reliable(self) -> bool:
        """Whether every figure can be trusted as labelled; `diagnostics` has the evidence."""
        return not self._comparison.problems

    @property
    def engine(self) -> str:
        return self._comparison.engine

    @property
    def seed(self) -> int:
        """The seed given or chosen, which repeats this result."""
        return self._comparison.settings.seed

    def summary(self) -> pd.DataFrame:
        """A row for each tested component."""
        rows = {
            name: {
                "prior_prob_zero": verdict.odds.prior_prob_zero,
                "prob_zero": verdict.odds.prob_zero,
                "prob_zero_mcse": verdict.error
                * verdict.odds.prob_zero
                * verdict.odds.prob_positive,
                "log_bf10": verdict.odds.log_bf10,
                "log_bf10_mcse": verdict.error,
                "bf10": verdict.odds.bf10,
                "is_bound": False,
            }
            for name, verdict in self._comparison.verdicts().items()
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("component")

    @property
    def hypotheses(self) -> pd.DataFrame:
        """A row for each hypothesis."""
        comparison = self._comparison
        return pd.DataFrame(
            {
                "present": outcome.hypothesis.present,
                "prior_prob": outcome.hypothesis.prior_prob,
                "log_ml": outcome.evidence.value,
                "log_ml_mcse": outcome.evidence.error,
                "posterior_prob": probability,
                "posterior_prob_mcse": odds.error * probability * special.expit(-odds.value),
            }
            for outcome, probability, odds in zip(
                comparison.outcomes,
                comparison.probabilities,
                comparison.hypothesis_verdicts(),
                strict=True,
            )
        )

    def estimates(self, level: float = 0.95) -> pd.DataFrame:
        """Coefficients, SDs, correlations and shares of the variance, with central intervals.

        The `basis` of a row is "averaged", over every hypothesis with its exact zeros, or
        "given positive", over those hypotheses in which the component is present.
        """
        require_level(level)
        with working(self._show_progress) as progress:
            return estimates_table(self._comparison, level, progress)

    @property
    def integration(self) -> str:
        """How the group effects were integrated out, with every component present."""
        return integration_of(self._comparison)

    @property
    def diagnostics(self) -> pd.DataFrame:
        """A row for each run: one a hypothesis, or one for each point of a Discrete prior."""
        return pd.DataFrame(
            {
                "model": str(posterior.target.submodel),
                **asdict(posterior.diagnostics),
                "problems": " ".join(posterior.diagnostics.problems),
            }
            for posterior in self._comparison.posteriors
        ).set_index("model")

    @functools.cached_property
    def idata(self) -> "DataTree":
        """Draws averaged over the hypotheses, with exact zeros. Made when first asked for."""
        return self.posterior()

    def posterior(
        self, present: str | Iterable[str] | None = None, *, group_effects: bool = True
    ) -> "DataTree":
        """The draws of the hypothesis with these tested components; with None, of all averaged."""
        comparison = self._comparison
        weights = list(comparison.probabilities)
        if present is not None:
            tested = comparison.spec.tested
            wanted = {
                find_component_name(str(name), tested, "tested component")
                for name in one_or_many(present)
            }
            weights = [set(o.hypothesis.present) == wanted for o in comparison.outcomes]
        parts = [
            (posterior, weight * share)
            for outcome, weight in zip(comparison.outcomes, weights, strict=True)
            for posterior, share in zip(outcome.posteriors, outcome.shares, strict=True)
            if weight
        ]
        with working(self._show_progress) as progress:
            return build_datatree(
                comparison, parts, progress, group_effects=group_effects, indicators=present is None
            )

    def __repr__(self) -> str:
        return describe(self._comparison)
