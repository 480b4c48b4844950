"""Group effects, given the other parameters."""

import itertools
from collections.abc import Iterable

import numpy as np

from pystanslab.arrays import Floats, Ints
from pystanslab.engines.density import Density
from pystanslab.engines.engine import stan_seed
from pystanslab.estimators.findings import Draws
from pystanslab.estimators.settings import INTEGRATION_TOLERANCE
from pystanslab.integrators.sampled import Sampled
from pystanslab.runtime.progress import Progress
from pystanslab.spec.hypotheses import Submodel
from pystanslab.spec.penalties import without_priors
from pystanslab.spec.resolve import Spec
from pystanslab.targets.accuracy import Densities
from pystanslab.targets.conditional import Conditional
from pystanslab.targets.marginal import with_noise
from pystanslab.targets.target import Target, build_targets
from pystanslab.targets.values import Values, place_values

_MOVES_A_DRAW = 3


def draw_effects(
    source: Draws, taken: tuple[Ints, Ints], rng: np.random.Generator, progress: Progress
) -> dict[str, Floats]:
    """By component: a draw of each group's effect at these chains and draws."""
    target, points = source.target, source.points[taken]
    if source.noise is not None:
        noises: Iterable[Floats] | None = source.noise[taken]
    elif isinstance(target.integrator, Sampled):
        size, scratch = target.integrator.noise_size, np.random.default_rng(0)
        noises = (with_noise(point, size, scratch)[-size:] for point in points)
    else:
        noises = None
    return _effects_at(target, source.refinement, points, noises, rng, progress)


def redraw_effects(
    spec: Spec, values: Values, rng: np.random.Generator, progress: Progress
) -> dict[str, Floats]:
    """The same, from nothing but the parameters' values."""
    components, count = spec.design.components, len(values.sds)
    effects = {each.name: np.zeros((count, each.grouping.size)) for each in components}
    for present in filter(np.any, np.unique(values.sds > 0, axis=0)):
        chosen = np.all((values.sds > 0) == present, axis=1)
        submodel = Submodel(tuple(itertools.compress(effects, present)))
        (target,) = build_targets(without_priors(spec), [submodel], for_mode=True)
        points, refinement, noises = place_values(target, values[chosen]), 0, None
        if target.integrator.is_approximate:
            conditional = Conditional(target, np.median(points, axis=0), rng, progress)
            target, noises = conditional.target, conditional.draws(points, _MOVES_A_DRAW)
        else:
            refinement = Densities(target, progress).sufficient_refinement(
                0, points, INTEGRATION_TOLERANCE
            )
        for name, drawn in _effects_at(target, refinement, points, noises, rng, progress).items():
            effects[name][chosen] = drawn
    return effects


def _effects_at(
    target: Target,
    refinement: int,
    points: Floats,
    noises: Iterable[Floats] | None,
    rng: np.random.Generator,
    progress: Progress,
) -> dict[str, Floats]:
    """Without `noises`, any that the program takes is standard normal."""
    density = Density(target.effects_program(refinement), progress)
    if noises is None:
        noises = (rng.standard_normal(density.dimension - len(point)) for point in points)
    whole = map(np.concatenate, zip(points, noises, strict=True))
    effects = density.outputs(whole, ["effect"], stan_seed(rng))["effect"]
    return target.by_component(target.integrator.restore(effects))
