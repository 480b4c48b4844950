"""The groups of a DataTree that have a value for each draw and row."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pystanslab.assessment.response import RowDistribution
from pystanslab.design.build import Design
from pystanslab.draws.datatree import MAX_VALUES, states_of
from pystanslab.errors import OptionError, require_switch
from pystanslab.runtime.progress import Progress
from pystanslab.runtime.resources import require_free_memory

if TYPE_CHECKING:
    from xarray import DataTree


@dataclass(frozen=True)
class RowOutputs:
    log_likelihood: bool
    predictive: bool

    def require_room(self, design: Design, draws: int, group_effects: bool) -> None:
        require_switch("log_likelihood", self.log_likelihood)
        require_switch("predictive", self.predictive)
        groups, rows = self.log_likelihood + self.predictive, len(design.frame.rows)
        if groups and design.components and not group_effects:
            raise OptionError("log_likelihood and predictive need group_effects=True.")
        if groups * draws * rows > MAX_VALUES:
            raise OptionError(
                f"{draws:,} draws for each of {rows:,} rows is past the limit of {MAX_VALUES:,} "
                "values in log_likelihood and predictive together. Ask for fewer draws."
            )
        require_free_memory(
            10 * groups * draws * rows,
            f"Keeping {draws:,} draws for each of {rows:,} rows",
            "Ask for fewer draws.",
        )

    def add_to(self, tree: "DataTree", design: Design, seed: int, progress: Progress) -> None:
        import xarray

        asked = {"log_likelihood": self.log_likelihood, "posterior_predictive": self.predictive}
        if not any(asked.values()):
            return
        states, rows = states_of(tree, design), len(design.frame.rows)
        found = {group: np.empty((len(states), rows)) for group in asked if asked[group]}
        rng, done = np.random.default_rng([seed, 2]), 0
        for batch in states.batches(rows):
            response, place = RowDistribution(design, batch), slice(done, done + len(batch))
            if self.log_likelihood:
                found["log_likelihood"][place] = response.log_likelihood(design.response.values)
            if self.predictive:
                found["posterior_predictive"][place] = design.family.to_observed(response.draw(rng))
            done += len(batch)
            progress.tick(len(batch))
        coords: dict[str, Any] = {dim: tree["posterior"][dim].values for dim in ("chain", "draw")}
        coords["row"] = tree["observed_data"]["row"].variable
        for group, values in found.items():
            shaped = values.reshape([len(each) for each in coords.values()])
            tree[group] = xarray.Dataset({"y": (list(coords), shaped)}, coords)
