"""A whole result in a file: its conclusions, its model and its draws."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from pystanslab.errors import FileError
from pystanslab.inference.findings import Conclusions
from pystanslab.inference.indicator.result import too_few_draws
from pystanslab.inference.methods import run_test
from pystanslab.inference.values import Run, Values
from pystanslab.progress import Progress
from pystanslab.report.datatree import effect_name
from pystanslab.report.draws import FreshDraws, Store, has_few_effects
from pystanslab.report.files import netcdf
from pystanslab.report.files.conclusions import restore_conclusions, store_conclusions
from pystanslab.report.files.design import Arrays, restore_design, store_design
from pystanslab.report.files.spec import restore_spec, store_priors

if TYPE_CHECKING:
    from xarray import Dataset, DataTree

_DRAW_GROUPS = ("posterior", "sample_stats")


def write_result(
    file: BinaryIO, found: Conclusions, store: Store, runs: Sequence[Run], progress: Progress
) -> None:
    from xarray import DataTree

    design, presents = found.spec.design, store.hypotheses()
    has_effects = has_few_effects(found, len(presents))
    tree = store.tree(None, progress, group_effects=has_effects)
    groups = {path: node.to_dataset() for path, node in tree.subtree_with_keys}
    reliable = []
    for number, present in enumerate(presents):
        own = store.tree(present, progress, group_effects=has_effects)
        reliable.append(own.attrs["reliable"])
        groups |= {f"h{number}_{x}": own[x].to_dataset() for x in _DRAW_GROUPS if x in own}
    described, arrays = store_design(design)
    groups |= {"design": _as_dataset(arrays), "runs": _as_dataset(_joined(runs))}
    record = {
        "design": described,
        "priors": store_priors(found.spec),
        "conclusions": store_conclusions(found),
        "runs": [
            {"shape": each.log_weights.shape, "error": each.error, "reliable": each.is_reliable}
            for each in runs
        ],
        "hypotheses_with_draws": presents,
        "their_draws_are_reliable": reliable,
        "has_group_effects": has_effects,
        "programs": store.programs(),
        "versions": store.versions(),
    }
    netcdf.write(file, DataTree.from_dict(groups), record)


def read_result(path: str | os.PathLike[str]) -> tuple[Conclusions, Store]:
    tree, record = netcdf.read(path)
    try:
        design = restore_design(record["design"], _as_arrays(tree["design"]))
        found = restore_conclusions(restore_spec(design, record["priors"]), record["conclusions"])
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise FileError(f"{str(path)!r} is damaged: {error!r}") from error
    return found, SavedDraws(found, tree, record)


@dataclass(frozen=True)
class SavedDraws(Store):
    found: Conclusions
    content: "DataTree"
    record: dict[str, Any]
    _repeats: list[FreshDraws] = field(default_factory=list)

    def runs(self, progress: Progress) -> list[Run]:
        arrays, runs, first = _as_arrays(self.content["runs"]), [], 0
        for entry in self.record["runs"]:
            place = slice(first, first := first + int(np.prod(entry["shape"])))
            own = {name: values[place] for name, values in arrays.items()}
            coefficients = {dpar: own[f"beta_{dpar}"] for dpar in self.found.spec.design.fixed}
            values = Values(coefficients, own["sd"], own["cor"], own["included"].astype(bool))
            runs.append(
                Run(
                    values,
                    own["log_weight"].reshape(entry["shape"]),
                    entry["error"],
                    entry["reliable"],
                )
            )
        return runs

    def tree(
        self,
        present: tuple[str, ...] | None,
        progress: Progress,
        *,
        group_effects: bool,
        most_draws: int | None = None,
    ) -> "DataTree":
        from xarray import DataTree

        if present is not None and present not in self.hypotheses():
            raise too_few_draws(present)
        if group_effects and not self.record["has_group_effects"]:
            repeat = self._repeat(progress)
            return repeat.tree(present, progress, group_effects=True, most_draws=most_draws)
        prefix = "" if present is None else f"h{self.hypotheses().index(present)}_"
        names = {x: prefix + x for x in _DRAW_GROUPS if prefix + x in self.content.children}
        groups = {x: self.content[name].to_dataset() for x, name in names.items()}
        if not group_effects:
            effects = {effect_name(each) for each in self.found.spec.design.components}
            levels = {groups["posterior"][x].dims[-1] for x in effects if x in groups["posterior"]}
            groups["posterior"] = groups["posterior"].drop_dims(levels)
        groups["observed_data"] = self.content["observed_data"].to_dataset()
        tree = DataTree.from_dict(groups).copy(deep=True)
        tree.attrs.update(
            {x: self.content.attrs[x] for x in ("formula", "engine", "seed", "reliable")}
        )
        if present is not None:
            place = self.hypotheses().index(present)
            tree.attrs["reliable"] = self.record["their_draws_are_reliable"][place]
        return tree

    def _repeat(self, progress: Progress) -> FreshDraws:
        """The test run again from its seed."""
        if not self._repeats:
            settings = replace(self.found.settings, engine="auto")
            findings = run_test(self.found.spec, self.found.method, settings, progress)
            self._repeats.append(FreshDraws(findings))
        return self._repeats[0]

    def hypotheses(self) -> list[tuple[str, ...]]:
        return [tuple(each) for each in self.record["hypotheses_with_draws"]]

    def programs(self) -> dict[str, str]:
        return self.record["programs"]

    def versions(self) -> dict[str, str]:
        return self.record["versions"]


def _joined(runs: Sequence[Run]) -> Arrays:
    parts = [
        {f"beta_{dpar}": each for dpar, each in run.values.coefficients.items()}
        | {
            "sd": run.values.sds,
            "cor": run.values.correlations,
            "included": run.values.included.astype(np.int8),
            "log_weight": run.log_weights.ravel(),
        }
        for run in runs
    ]
    return {name: np.concatenate([each[name] for each in parts]) for name in parts[0]}


def _as_dataset(arrays: Arrays) -> "Dataset":
    from xarray import Dataset

    return Dataset(
        {name: ([f"{name}_{axis}" for axis in range(x.ndim)], x) for name, x in arrays.items()}
    )


def _as_arrays(node: Any) -> Arrays:
    return {name: each.values for name, each in node.data_vars.items()}
