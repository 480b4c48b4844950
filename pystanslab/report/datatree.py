"""Posterior draws as an ArviZ DataTree."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from pystanslab.arrays import Floats, Ints
from pystanslab.design.build import Design
from pystanslab.design.components import Component
from pystanslab.errors import OptionError, require_switch
from pystanslab.inference.comparison import Comparison
from pystanslab.inference.effects import draw_effects
from pystanslab.inference.posterior import Posterior
from pystanslab.progress import Progress
from pystanslab.report.quantities import labels_of, quantities

if TYPE_CHECKING:
    from xarray import DataTree

MAX_EFFECT_VALUES = 500_000_000  # 4 GB


def require_room_for_effects(design: Design, draws: int, group_effects: bool) -> None:
    require_switch("group_effects", group_effects)
    groups = sum(component.grouping.size for component in design.components)
    if group_effects and groups * draws > MAX_EFFECT_VALUES:
        raise OptionError(
            f"{draws:,} draws of {groups:,} group effects is past the limit of "
            f"{MAX_EFFECT_VALUES:,} values. Pass group_effects=False to sample() or posterior()."
        )


def build_datatree(
    comparison: Comparison,
    parts: Sequence[tuple[Posterior, float]],
    progress: Progress,
    *,
    group_effects: bool,
    indicators: bool,
) -> "DataTree":
    """Draws from the submodels, each in proportion to its weight."""
    from arviz_base import from_dict  # slow to import

    rng = np.random.default_rng([comparison.settings.seed, 1])
    sources = _allocate(parts, rng)
    design = comparison.spec.design
    require_room_for_effects(design, sources.size, group_effects)
    coords, dims = _layout(comparison, group_effects=group_effects, indicators=indicators)
    draws = {
        name: np.zeros((*sources.shape, *(len(coords[dim]) for dim in own)))
        for name, own in dims.items()
    }
    used = [(sources == index, parts[index][0]) for index in np.unique(sources).tolist()]
    shared = set.intersection(*(set(posterior.stats) for _, posterior in used))
    if len(used) > 1:  # these compare only within one model
        shared -= {"lp", "energy"}
    stats = {name: np.zeros(sources.shape) for name in sorted(shared)}
    progress.stage("group effects")
    for places, posterior in used:
        # Each chain takes that submodel's draws in their own order, so none is used twice.
        taken = np.nonzero(places)[0], (np.cumsum(places, axis=1) - 1)[places]
        found = _outputs(posterior, taken, group_effects, rng, progress)
        for name in found.keys() & draws.keys():
            draws[name][places] = found[name].reshape(-1, *draws[name].shape[2:])
        for name, values in stats.items():
            values[places] = posterior.stats[name][taken]
    groups_of_tree = {
        "posterior": {name: _typed(name, values) for name, values in draws.items()},
        "sample_stats": {name: _typed(name, values) for name, values in stats.items()},
        "observed_data": {"y": design.response.values.copy()},
    }
    tree = from_dict(
        {group: content for group, content in groups_of_tree.items() if content},
        coords=coords,
        dims={**dims, "y": ["row"]},
    )
    tree.attrs.update(
        formula=design.formula.text,
        engine=comparison.engine,
        seed=str(comparison.settings.seed),
        reliable=int(not comparison.problems),
    )
    return tree


def _allocate(parts: Sequence[tuple[Posterior, float]], rng: np.random.Generator) -> Ints:
    """The submodel of each chain and draw; every share is right to within one draw."""
    chains = parts[0][0].points.shape[0]
    draws = min(posterior.whole_draws for posterior, _ in parts)
    quantiles = (np.arange(chains * draws) + 0.5) / (chains * draws)
    sources = np.searchsorted(np.cumsum([weight for _, weight in parts]), quantiles)
    return rng.permuted(sources.reshape(draws, chains).T, axis=1)


def _effect_name(component: Component) -> str:
    name = component.grouping.name if component.is_intercept else component.name
    return "effect_" + name.replace("/", "_")  # a DataTree reads "/" as a path


def _layout(
    comparison: Comparison, *, group_effects: bool, indicators: bool
) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    design = comparison.spec.design
    labelled = labels_of(design)
    if indicators:
        labelled["included"] = "tested", list(comparison.spec.tested)
    for component in design.components if group_effects else ():
        dim = f"{component.grouping.name.replace('/', '_')}_level"
        labelled[_effect_name(component)] = dim, component.grouping.labels
    dims = {name: [dim] for name, (dim, labels) in labelled.items() if labels}
    if design.has_constant_sigma:
        dims["sigma"] = []
    return {dim: labels for dim, labels in labelled.values() if labels}, dims


def _outputs(
    posterior: Posterior,
    taken: tuple[Ints, Ints],
    group_effects: bool,
    rng: np.random.Generator,
    progress: Progress,
) -> dict[str, Floats]:
    """Effects that a submodel lacks are left out, and so stay exactly zero."""
    target = posterior.target
    spec, present = target.parameters.spec, target.submodel.components
    found = quantities(target, posterior.points[taken], progress)
    included = [each.components[0] in present for each in spec.tested.values()]
    found["included"] = np.tile(included, (len(taken[0]), 1))
    if group_effects and present:
        effects = draw_effects(posterior, taken, rng, progress)
        found |= {_effect_name(c): effects[c.name] for c in spec.design.components_among(present)}
    return found


def _typed(name: str, values: Floats) -> np.ndarray:
    if name == "diverging":
        return values.astype(bool)
    return values.astype(int) if name in ("included", "tree_depth", "n_steps") else values
