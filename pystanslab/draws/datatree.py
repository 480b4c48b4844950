"""Posterior draws as an ArviZ DataTree."""

import math
from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pystanslab.arrays import Floats, Ints
from pystanslab.assessment.simulate import States
from pystanslab.design.build import Design
from pystanslab.design.components import Component
from pystanslab.draws.effects import draw_effects, redraw_effects
from pystanslab.draws.quantities import coefficients_among, labels_of, quantities
from pystanslab.errors import OptionError, require_switch
from pystanslab.estimators.findings import Conclusions, Draws, Findings
from pystanslab.runtime.progress import Progress
from pystanslab.runtime.resources import require_free_memory
from pystanslab.spec.resolve import Spec
from pystanslab.targets.values import Values, read_values

if TYPE_CHECKING:
    from xarray import Dataset, DataTree

MAX_VALUES = 500_000_000  # 4 GB


def require_room_for_effects(design: Design, draws: int, group_effects: bool) -> None:
    require_switch("group_effects", group_effects)
    groups = sum(component.grouping.size for component in design.components)
    if group_effects and groups * draws > MAX_VALUES:
        raise OptionError(
            f"{draws:,} draws of {groups:,} group effects is past the limit of "
            f"{MAX_VALUES:,} values. Pass group_effects=False to sample() or posterior()."
        )
    require_free_memory(
        32 * groups * draws * group_effects,  # they are copied three times on the way
        f"Keeping {draws:,} draws of {groups:,} group effects",
        "Pass group_effects=False to sample() or posterior().",
    )


def build_datatree(
    findings: Findings,
    present: Collection[str] | None,
    progress: Progress,
    *,
    group_effects: bool,
    most_draws: int | None = None,
) -> "DataTree":
    """The draws of one hypothesis or, with None, of all of them with their indicators."""
    from arviz_base import from_dict  # slow to import

    rng = np.random.default_rng([findings.settings.seed, 1])
    selections, design = findings.select(present, rng, progress), findings.spec.design
    if most_draws:
        step = thinning(selections[0].places.size, most_draws)
        selections = [thin for each in selections if (thin := each.thinned(step)).places.any()]
    shape = selections[0].places.shape
    require_room_for_effects(design, math.prod(shape), group_effects)
    coords, dims = layout(findings.spec, group_effects=group_effects, indicators=present is None)
    draws = {
        name: np.zeros((*shape, *(len(coords[dim]) for dim in own))) for name, own in dims.items()
    }
    shared = set.intersection(*(set(each.source.stats) for each in selections))
    if len(selections) > 1:  # these compare only within one model
        shared -= {"lp", "energy"}
    stats = {name: np.zeros(shape) for name in sorted(shared)}
    progress.stage("group effects")
    for each in selections:
        found = _outputs(each.source, each.taken, group_effects, rng, progress)
        for name in found.keys() & draws.keys():
            draws[name][each.places] = found[name].reshape(-1, *draws[name].shape[2:])
        for name, values in stats.items():
            values[each.places] = each.source.stats[name][each.taken]
    groups_of_tree = {
        "posterior": {name: _typed(name, values) for name, values in draws.items()},
        "sample_stats": {name: _typed(name, values) for name, values in stats.items()},
    }
    tree = from_dict(
        {group: content for group, content in groups_of_tree.items() if content},
        coords=coords,
        dims=dims,
    )
    tree["observed_data"] = observed_data(design)
    tree.attrs.update(
        formula=design.formula.text,
        engine=findings.engine,
        seed=str(findings.settings.seed),
        reliable=int(not (findings.problems or any(each.source.problems for each in selections))),
    )
    return tree


def observed_data(design: Design) -> "Dataset":
    from xarray import Dataset

    values = design.family.to_observed(design.response.values)
    return Dataset({"y": ("row", values)}, {"row": row_labels(design.frame.rows)})


def row_labels(rows: pd.Index) -> pd.Index:
    """The same labels in one of NumPy's types, which ArviZ needs. Several levels make tuples."""
    flat = rows.to_flat_index()
    is_plain = isinstance(flat.dtype, np.dtype)
    labels = flat.to_numpy() if is_plain else flat.astype(object).to_numpy()
    return pd.Index(labels, dtype=labels.dtype, name="row", tupleize_cols=False)


def thinning(count: int, most: int) -> int:
    """The step that leaves at least `most` of the draws, if there are so many."""
    return max(count // most, 1)


def states_of(tree: "DataTree", design: Design) -> States:
    """Its draws, chain after chain."""
    found = _chain_after_chain(tree["posterior"].to_dataset())
    effects = {each.name: found[effect_name(each)] for each in design.components}
    return States(coefficients_among(design, found), effects)


def with_effects(posterior: "Dataset", found: Conclusions, progress: Progress) -> "Dataset":
    """With group effects drawn given each draw of the parameters."""
    design, draws = found.spec.design, _chain_after_chain(posterior)
    nothing = np.empty((len(draws["sd"]), 0), dtype=bool)
    values = Values(
        coefficients_among(design, draws), draws["sd"], draws.get("cor", nothing * 1.0), nothing
    )
    progress.stage("group effects")
    rng = np.random.default_rng([found.settings.seed, 1])
    effects = redraw_effects(found.spec, values, rng, progress)
    coords, dims = layout(found.spec, group_effects=True, indicators=False)
    for each in design.components:
        name, shape = effect_name(each), (*posterior["sd"].shape[:2], -1)
        (dim,) = dims[name]
        own = {name: (("chain", "draw", dim), effects[each.name].reshape(shape))}
        posterior = posterior.assign_coords({dim: coords[dim]}).assign(own)
    return posterior


def _chain_after_chain(posterior: "Dataset") -> dict[str, Floats]:
    return {
        str(name): each.values.reshape(-1, *each.shape[2:])
        for name, each in posterior.data_vars.items()
    }


def effect_name(component: Component) -> str:
    name = component.grouping.name if component.is_intercept else component.name
    return "effect_" + name.replace("/", "_")  # a DataTree reads "/" as a path


def layout(
    spec: Spec, *, group_effects: bool, indicators: bool
) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    design = spec.design
    labelled = labels_of(design)
    if indicators:
        labelled["included"] = "tested", list(spec.tested)
    for component in design.components if group_effects else ():
        dim = f"{component.grouping.name.replace('/', '_')}_level"
        labelled[effect_name(component)] = dim, component.grouping.labels
    dims = {name: [dim] for name, (dim, labels) in labelled.items() if labels}
    dims |= {dpar: [] for dpar in design.constant_dispersions}
    return {dim: labels for dim, labels in labelled.values() if labels}, dims


def _outputs(
    source: Draws,
    taken: tuple[Ints, Ints],
    group_effects: bool,
    rng: np.random.Generator,
    progress: Progress,
) -> dict[str, Floats]:
    """Effects that a submodel lacks are left out, and so stay exactly zero."""
    target, points = source.target, source.points[taken]
    spec, present = target.spec, target.submodel.components
    values = read_values(target, points, progress)
    found = quantities(spec.design, values) | {"included": values.included.astype(float)}
    if group_effects and present:
        effects = draw_effects(source, taken, rng, progress)
        found |= {effect_name(c): effects[c.name] for c in spec.design.components_among(present)}
    return found


def _typed(name: str, values: Floats) -> np.ndarray:
    if name == "diverging":
        return values.astype(bool)
    return values.astype(int) if name in ("included", "tree_depth", "n_steps") else values
