"""Where a result's draws come from: a run in this process, or a file."""

import platform
from abc import ABC, abstractmethod
from dataclasses import dataclass
from importlib import metadata
from typing import TYPE_CHECKING

from pystanslab.draws.datatree import build_datatree
from pystanslab.estimators.findings import Conclusions, Findings
from pystanslab.estimators.runs import Run, read_runs
from pystanslab.runtime.progress import Progress

if TYPE_CHECKING:
    from xarray import DataTree

_PACKAGES = ("pystanslab", "stanli", "bridgestan", "cmdstanpy", "formulaic", "numpy", "scipy")
MOST_SAVED_EFFECTS = 10_000_000  # values; past it they are drawn again when asked for


def has_few_effects(found: Conclusions, hypotheses: int) -> bool:
    effects = sum(each.grouping.size for each in found.spec.design.components)
    draws = found.settings.chains * found.settings.draws * (hypotheses + 1)
    return effects * draws <= MOST_SAVED_EFFECTS


class Store(ABC):
    @abstractmethod
    def runs(self, progress: Progress) -> list[Run]: ...

    @abstractmethod
    def tree(
        self,
        present: tuple[str, ...] | None,
        progress: Progress,
        *,
        group_effects: bool,
        most_draws: int | None = None,
    ) -> "DataTree":
        """With `most_draws`, it may be thinned to about so many."""

    @abstractmethod
    def hypotheses(self) -> list[tuple[str, ...]]:
        """Those that have a tree, the most probable first."""

    @abstractmethod
    def programs(self) -> dict[str, str]: ...

    @abstractmethod
    def versions(self) -> dict[str, str]:
        """Of the software that made the draws."""


@dataclass(frozen=True)
class FreshDraws(Store):
    findings: Findings

    def runs(self, progress: Progress) -> list[Run]:
        return read_runs(self.findings, progress)

    def tree(
        self,
        present: tuple[str, ...] | None,
        progress: Progress,
        *,
        group_effects: bool,
        most_draws: int | None = None,
    ) -> "DataTree":
        return build_datatree(
            self.findings, present, progress, group_effects=group_effects, most_draws=most_draws
        )

    def hypotheses(self) -> list[tuple[str, ...]]:
        ranked = sorted(self.findings.combinations(), key=lambda each: -each.log_odds.value)
        return [each.present for each in ranked if self.findings.has_draws(each.present)]

    def programs(self) -> dict[str, str]:
        return self.findings.programs()

    def versions(self) -> dict[str, str]:
        packages = {name: metadata.version(name) for name in _PACKAGES}
        return packages | {"Python": platform.python_version()}
