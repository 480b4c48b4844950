"""The result of `Model.test_zero`."""

import functools
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from pystanslab.assessment.stretch import Stretch, nuisance_stretches, slab_stretches
from pystanslab.display import plots, tables
from pystanslab.display.html import as_html
from pystanslab.display.page import Checked, Contents, write_page
from pystanslab.display.text import as_text
from pystanslab.display.zero_text import describe
from pystanslab.draws.averages import estimates_table
from pystanslab.draws.datatree import require_room_for_effects
from pystanslab.draws.pointwise import RowOutputs
from pystanslab.draws.store import Store
from pystanslab.errors import one_or_many, require_choice, require_level
from pystanslab.estimators.findings import Conclusions
from pystanslab.estimators.runs import Run
from pystanslab.io.atomic import as_path, replacing
from pystanslab.io.saved.result import read_result, write_result
from pystanslab.results.predictive import PredictiveChecks, check_posterior, check_prior
from pystanslab.results.sensitivity import (
    NUISANCE_SCALES,
    PROB_ZEROS,
    SCALES,
    TARGET_MCSE,
    odds_table,
    stretch_table,
)
from pystanslab.runtime.progress import working
from pystanslab.spec.select import find_component_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataTree

Present = str | Iterable[str] | None


@dataclass(frozen=True, repr=False, eq=False)
class ZeroTest:
    """The evidence that variance components are exactly zero. Print it for the whole story."""

    _found: Conclusions
    _store: Store
    _show_progress: bool

    @property
    def reliable(self) -> bool:
        """Whether every figure can be trusted as labelled; `diagnostics` has the evidence."""
        return not self._found.problems

    @property
    def method(self) -> str:
        return self._found.method

    @property
    def engine(self) -> str:
        return self._found.engine

    @property
    def seed(self) -> int:
        """The seed given or chosen, which repeats this result."""
        return self._found.settings.seed

    def summary(self) -> pd.DataFrame:
        """A row for each tested component."""
        return tables.summary_table(self._found.verdicts)

    @property
    def hypotheses(self) -> pd.DataFrame:
        """A row for each hypothesis; the indicator method lists those that it visited."""
        return tables.hypotheses_table(self._found)

    def estimates(self, level: float = 0.95) -> pd.DataFrame:
        """Coefficients, SDs, correlations and shares of the variance, with central intervals.

        The `basis` of a row is "averaged", over every hypothesis with its exact zeros, or
        "given positive", over those hypotheses in which the component is present.
        """
        require_level(level)
        return estimates_table(self._found.spec, self._runs, level)

    @property
    def integration(self) -> str:
        """How the group effects were integrated out, with every component present."""
        return self._found.integration

    @property
    def diagnostics(self) -> pd.DataFrame:
        """A row for each of the bridge's runs, or for each term that the indicator tested."""
        return tables.diagnostics_table(self._found)

    @functools.cached_property
    def idata(self) -> "DataTree":
        """Draws averaged over the hypotheses, with exact zeros. Made when first asked for."""
        return self.posterior()

    def posterior(
        self,
        present: Present = None,
        *,
        group_effects: bool = True,
        log_likelihood: bool = False,
        predictive: bool = False,
    ) -> "DataTree":
        """The draws of the hypothesis with these tested components; with None, of all averaged.

        `log_likelihood` and `predictive` add those groups, both given the group effects.
        """
        design, settings = self._found.spec.design, self._found.settings
        extras, count = RowOutputs(log_likelihood, predictive), settings.chains * settings.draws
        require_room_for_effects(design, count, group_effects)
        extras.require_room(design, count, group_effects)
        with working(self._show_progress) as progress:
            tree = self._store.tree(self._named(present), progress, group_effects=group_effects)
            extras.add_to(tree, design, self.seed, progress)
        return tree

    def sensitivity(
        self,
        scales: Sequence[float] = SCALES,
        *,
        target_mcse: float = TARGET_MCSE,
    ) -> pd.DataFrame:
        """Each component's evidence as its own slab is stretched by each factor on the SD scale."""
        table = self._stretched(slab_stretches(self._found.spec), scales, target_mcse)
        return table.drop(columns="prior")

    def nuisance_sensitivity(
        self,
        scales: Sequence[float] = NUISANCE_SCALES,
        *,
        target_mcse: float = TARGET_MCSE,
    ) -> pd.DataFrame:
        """Each component's evidence as each untested prior is stretched, in every hypothesis."""
        return self._stretched(nuisance_stretches(self._found.spec), scales, target_mcse)

    def odds_sensitivity(self, prob_zeros: Sequence[float] = PROB_ZEROS) -> pd.DataFrame:
        """Each component's probability of zero at each prior one, and where it passes a half."""
        return odds_table(self._found.verdicts, prob_zeros)

    def predictive_checks(self, kind: str = "posterior", *, draws: int = 500) -> PredictiveChecks:
        """The data beside those that each hypothesis predicts: `"posterior"` or `"prior"`."""
        require_choice("kind", kind, ("posterior", "prior"))
        found, presents = self._found, self._store.hypotheses()
        with working(self._show_progress) as progress:
            if kind == "prior":
                return check_prior(found.spec, presents, draws, self.seed, progress)
            return check_posterior(found, self._store, presents, draws, progress)

    def plot(self) -> "Figure":
        """Prior against posterior for each tested term, with the mass at zero as a bar."""
        return plots.spike_and_slab(self._found, self._runs)

    def plot_hypotheses(self) -> "Figure":
        """Prior and posterior probabilities of the most probable hypotheses."""
        return plots.hypotheses(self._found)

    def plot_sensitivity(self, table: pd.DataFrame | None = None) -> "Figure":
        """The curves of a table from any of the three sensitivities; by default, of the slabs."""
        return plots.sensitivity(self.sensitivity() if table is None else table)

    def plot_diagnostics(self, kind: str = "trace", present: Present = None) -> "Figure":
        """ArviZ's `"trace"`, `"rank"` or `"forest"` of a hypothesis; by default, the likeliest."""
        require_choice("kind", kind, plots.DIAGNOSTICS)
        if (named := self._named(present)) is None:
            named = next(iter(self._store.hypotheses()), None)
        return plots.diagnostics(kind, self.posterior(named, group_effects=False), named)

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Write one self-contained HTML page with the results, their checks and the methods."""
        with replacing(path) as file:
            write_page(file, self._page_contents())
        return as_path(path)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the result, with the model's data, as netCDF for `psl.load`."""
        with replacing(path) as file, working(self._show_progress) as progress:
            write_result(file, self._found, self._store, self._runs, progress)
        return as_path(path)

    def _page_contents(self) -> Contents:
        checks = [self.predictive_checks(kind) for kind in ("posterior", "prior")]
        return Contents(
            self._found,
            self.estimates(),
            self.sensitivity(),
            self.nuisance_sensitivity(),
            self.odds_sensitivity(),
            [Checked(x._sections(), x._verdict() if x.all_fit_badly else None) for x in checks],
            self.plot(),
            checks[0].plot(),
            {kind: self.plot_diagnostics(kind) for kind in plots.DIAGNOSTICS},
            self._store.versions(),
            self._store.programs(),
        )

    @functools.cached_property
    def _runs(self) -> list[Run]:
        with working(self._show_progress) as progress:
            return self._store.runs(progress)

    def _named(self, present: Present) -> tuple[str, ...] | None:
        if present is None:
            return None
        tested = self._found.spec.tested
        names = {
            find_component_name(str(x), tested, "tested component") for x in one_or_many(present)
        }
        return tuple(name for name in tested if name in names)

    def _stretched(
        self, stretches: list[Stretch], scales: Sequence[float], target_mcse: float
    ) -> pd.DataFrame:
        with working(self._show_progress) as progress:
            return stretch_table(self._found, self._runs, stretches, scales, target_mcse, progress)

    def __repr__(self) -> str:
        return as_text(describe(self._found))

    def _repr_html_(self) -> str:
        return as_html(describe(self._found))


def load(path: str | os.PathLike[str], *, progress: bool = True) -> ZeroTest:
    """Read what `ZeroTest.save` wrote. Nothing in the file is run, not even its formula."""
    return ZeroTest(*read_result(path), progress)
