"""The result of `Model.test_zero`."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd
from scipy import special

from pystanslab.errors import one_or_many, require_level
from pystanslab.inference.findings import Findings
from pystanslab.progress import working
from pystanslab.report.averages import estimates_table
from pystanslab.report.datatree import build_datatree
from pystanslab.report.zero_text import describe
from pystanslab.spec.select import find_component_name

if TYPE_CHECKING:
    from xarray import DataTree


@dataclass(frozen=True, repr=False, eq=False)
class ZeroTest:
    """The evidence that variance components are exactly zero. Print it for the whole story."""

    _findings: Findings
    _show_progress: bool

    @property
    def reliable(self) -> bool:
        """Whether every figure can be trusted as labelled; `diagnostics` has the evidence."""
        return not self._findings.problems

    @property
    def method(self) -> str:
        return self._findings.method

    @property
    def engine(self) -> str:
        return self._findings.engine

    @property
    def seed(self) -> int:
        """The seed given or chosen, which repeats this result."""
        return self._findings.settings.seed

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
                "is_bound": verdict.is_bound,
            }
            for name, verdict in self._findings.verdicts().items()
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("component")

    @property
    def hypotheses(self) -> pd.DataFrame:
        """A row for each hypothesis; the indicator method lists those that it visited."""
        return pd.DataFrame(
            {
                "present": each.present,
                "prior_prob": each.prior_prob,
                "log_ml": each.evidence.value,
                "log_ml_mcse": each.evidence.error,
                "posterior_prob": (probability := special.expit(each.log_odds.value)),
                "posterior_prob_mcse": each.log_odds.error
                * probability
                * special.expit(-each.log_odds.value),
            }
            for each in self._findings.combinations()
        )

    def estimates(self, level: float = 0.95) -> pd.DataFrame:
        """Coefficients, SDs, correlations and shares of the variance, with central intervals.

        The `basis` of a row is "averaged", over every hypothesis with its exact zeros, or
        "given positive", over those hypotheses in which the component is present.
        """
        require_level(level)
        with working(self._show_progress) as progress:
            return estimates_table(self._findings, level, progress)

    @property
    def integration(self) -> str:
        """How the group effects were integrated out, with every component present."""
        return self._findings.integration

    @property
    def diagnostics(self) -> pd.DataFrame:
        """A row for each of the bridge's runs, or for each term that the indicator tested."""
        table = pd.DataFrame.from_dict(self._findings.checks(), orient="index")
        return table.rename_axis("model" if self.method == "bridge" else "component")

    @functools.cached_property
    def idata(self) -> "DataTree":
        """Draws averaged over the hypotheses, with exact zeros. Made when first asked for."""
        return self.posterior()

    def posterior(
        self, present: str | Iterable[str] | None = None, *, group_effects: bool = True
    ) -> "DataTree":
        """The draws of the hypothesis with these tested components; with None, of all averaged."""
        if present is not None:
            tested = self._findings.spec.tested
            present = [
                find_component_name(str(name), tested, "tested component")
                for name in one_or_many(present)
            ]
        with working(self._show_progress) as progress:
            return build_datatree(self._findings, present, progress, group_effects=group_effects)

    def __repr__(self) -> str:
        return describe(self._findings)
