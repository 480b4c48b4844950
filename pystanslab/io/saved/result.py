"""A whole result in a file: its conclusions, its model and its draws."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO, Literal, TypedDict

import numpy as np
import pandas as pd

from pystanslab.design.components import correlated_pairs
from pystanslab.display.zero_text import describe
from pystanslab.draws.datatree import effect_name, layout, observed_data, thinning, with_effects
from pystanslab.draws.store import Store, has_few_effects
from pystanslab.estimators.findings import Conclusions
from pystanslab.estimators.indicator.result import too_few_draws
from pystanslab.estimators.runs import Run
from pystanslab.io.saved import netcdf
from pystanslab.io.saved.conclusions import (
    Error,
    require_hypotheses,
    restore_conclusions,
    store_conclusions,
)
from pystanslab.io.saved.damage import Arrays, as_damage, require, require_type, take
from pystanslab.io.saved.design import restore_design, store_design
from pystanslab.io.saved.priors import require_sound_priors
from pystanslab.io.saved.rows import RowsRecord, for_other_readers, restore_rows, store_rows
from pystanslab.io.saved.spec import from_version_1, restore_spec, store_priors
from pystanslab.runtime.progress import Progress
from pystanslab.spec.resolve import Spec
from pystanslab.targets.values import Values

if TYPE_CHECKING:
    from xarray import Dataset, DataTree

_DRAW_GROUPS = ("posterior", "sample_stats")
_SHARES = ("variance_share", "heritability")


class _Run(TypedDict):
    shape: Annotated[list[int], lambda x: len(x) == 2 and min(x) > 0]
    error: Error
    reliable: bool


class _Record(TypedDict):
    """What every format version has. The design, priors and conclusions check their own."""

    runs: Annotated[list[_Run], len]
    hypotheses_with_draws: list[list[str]]
    their_draws_are_reliable: list[Literal[0, 1]]
    has_group_effects: bool
    programs: dict[str, str]
    versions: Annotated[dict[str, str], lambda x: "pystanslab" in x]


class _Attributes(TypedDict):
    formula: str
    engine: str
    seed: str
    reliable: Literal[0, 1]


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
    rows, labels = store_rows(design.frame.rows)
    groups |= {
        "observed_data": observed_data(design).assign_coords(
            row=for_other_readers(design.frame.rows)
        ),
        "design": _as_dataset(arrays | labels),
        "runs": _as_dataset(_joined(runs)),
    }
    record = {
        "design": described,
        "rows": rows,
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
    whole = DataTree.from_dict(groups)
    netcdf.write(file, whole, record | {"contents": _contents(whole)})


def read_result(path: str | os.PathLike[str]) -> tuple[Conclusions, Store]:
    tree, record = netcdf.read(path)
    # All is checked here, so that no later call meets a fault of the file.
    with as_damage(f"{str(path)!r} is damaged"):
        require_type(record, _Record, "record")
        require_type(tree.attrs, _Attributes, "attributes")
        arrays = _as_arrays(tree["design"])
        rows, priors = pd.RangeIndex(len(arrays["response"])), record["priors"]
        if tree.attrs["format_version"] == 1:
            priors = from_version_1(priors)
        else:
            require(record["contents"] == _contents(tree), "its set of groups and arrays")
            require_type(record["rows"], RowsRecord, "rows")
            rows = restore_rows(record["rows"], arrays, len(rows))
        spec = restore_spec(restore_design(record["design"], arrays, rows), priors)
        require_sound_priors(spec)
        found = restore_conclusions(spec, record["conclusions"])
        describe(found)  # it computes with every prior and figure
        _require_sound_trees(spec, tree, record)
        _require_sound_runs(spec, _as_arrays(tree["runs"]), record["runs"])
    return found, SavedDraws(found, tree, record)


def _contents(tree: "DataTree") -> dict[str, dict[str, list[int]]]:
    """Each array's shape. Without this, a lost offset would look like a model that had none."""
    return {
        group: {str(name): list(each.shape) for name, each in node.variables.items()}
        for group, node in tree.children.items()
    }


def _require_sound_trees(spec: Spec, tree: "DataTree", record: dict[str, Any]) -> None:
    presents = record["hypotheses_with_draws"]
    require_hypotheses(spec, presents, "hypotheses_with_draws")
    require(len(record["their_draws_are_reliable"]) == len(presents), "their_draws_are_reliable")
    take(_as_arrays(tree["observed_data"]), "y", spec.design.response.values.shape)
    for prefix in ("", *(f"h{number}_" for number in range(len(presents)))):
        coords, dims = layout(
            spec, group_effects=record["has_group_effects"], indicators=not prefix
        )
        draws = tree[group := f"{prefix}posterior"].to_dataset()
        require(set(draws.data_vars) == set(dims), group)
        require(len(draws.indexes["chain"]) and len(draws.indexes["draw"]), group)
        require(all(list(draws.indexes[dim]) == own for dim, own in coords.items()), group)
        for name, own in dims.items():
            each, place = draws[name], f"{group}.{name}"
            # A share of the variance is a ratio, and may be one of infinities.
            require(name in _SHARES or not np.isnan(each.values).any(), place)
            require(each.dims == ("chain", "draw", *own) and each.dtype.kind in "if", place)
        if (group := f"{prefix}sample_stats") in tree.children:
            for each in tree[group].to_dataset().data_vars.values():
                is_alike = each.sizes == {dim: draws.sizes[dim] for dim in ("chain", "draw")}
                require(is_alike and each.dtype.kind in "bif", group)


def _require_sound_runs(spec: Spec, arrays: Arrays, entries: list[_Run]) -> None:
    design, count = spec.design, sum(math.prod(each["shape"]) for each in entries)
    widths = {f"beta_{dpar}": len(fixed.names) for dpar, fixed in design.fixed.items()}
    widths |= {"sd": len(design.components), "cor": len(correlated_pairs(design.components))}
    require(arrays.keys() == {*widths, "included", "log_weight"}, "runs")
    for name, width in widths.items():
        take(arrays, name, (count, width))
    require((arrays["sd"] >= 0).all() and (np.abs(arrays["cor"]) < 1 + 1e-9).all(), "runs")
    require(np.isin(take(arrays, "included", (count, len(spec.tested)), "i"), (0, 1)).all(), "runs")
    require(np.isfinite(take(arrays, "log_weight", (count,)).max()), "runs")


@dataclass(frozen=True)
class SavedDraws(Store):
    found: Conclusions
    content: "DataTree"
    record: dict[str, Any]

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
        prefix = "" if present is None else f"h{self.hypotheses().index(present)}_"
        names = {x: prefix + x for x in _DRAW_GROUPS if prefix + x in self.content.children}
        groups = {x: self.content[name].to_dataset() for x, name in names.items()}
        if not group_effects:
            effects = {effect_name(each) for each in self.found.spec.design.components}
            levels = {groups["posterior"][x].dims[-1] for x in effects if x in groups["posterior"]}
            groups["posterior"] = groups["posterior"].drop_dims(levels)
        elif not self.record["has_group_effects"]:
            size = groups["posterior"].sizes["chain"] * groups["posterior"].sizes["draw"]
            kept = slice(None, None, thinning(size, most_draws or size))
            groups = {name: each.isel(draw=kept) for name, each in groups.items()}
            groups["posterior"] = with_effects(groups["posterior"], self.found, progress)
        groups["observed_data"] = observed_data(self.found.spec.design)
        tree = DataTree.from_dict(groups).copy(deep=True)
        tree.attrs.update(
            {x: self.content.attrs[x] for x in ("formula", "engine", "seed", "reliable")}
        )
        if present is not None:
            place = self.hypotheses().index(present)
            tree.attrs["reliable"] = self.record["their_draws_are_reliable"][place]
        return tree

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
