"""Group effects, given the other parameters."""

import itertools
from collections.abc import Iterable

import numpy as np

from pystanslab.arrays import Floats, Ints
from pystanslab.engines.density import Density
from pystanslab.engines.engine import stan_seed
from pystanslab.inference.accuracy import Ladder
from pystanslab.inference.conditional import Conditional
from pystanslab.inference.findings import Draws
from pystanslab.inference.marginal import with_noise
from pystanslab.inference.mode import Mode
from pystanslab.inference.settings import INTEGRATION_TOLERANCE
from pystanslab.inference.targets import Target, build_targets
from pystanslab.inference.values import Values, place_values
from pystanslab.integration.laplace import Laplace
from pystanslab.integration.sampled import Sampled
from pystanslab.progress import Progress
from pystanslab.spec.hypotheses import Submodel
from pystanslab.spec.penalties import without_priors
from pystanslab.spec.resolve import Spec

_MOVES_A_DRAW = 3


def draw_effects(
    source: Draws, taken: tuple[Ints, Ints], rng: np.random.Generator, progress: Progress
) -> dict[str, Floats]:
    """By component: a draw of each group's effect at these chains and draws."""
    target, points = source.target, source.points[taken]
    if source.noise is not None:
        noises: Iterable[Floats] | None = source.noise[taken]
    elif isinstance(target.likelihood, Sampled):
        size, scratch = target.likelihood.noise_size, np.random.default_rng(0)
        noises = (with_noise(point, size, scratch)[-size:] for point in points)
    else:
        noises = None
    return _effects_at(target, source.rung, points, noises, rng, progress)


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
        points, rung, noises = place_values(target, values[chosen]), 0, None
        if isinstance(target.likelihood, Laplace):
            conditional = Conditional(target, np.median(points, axis=0), rng, progress)
            target, noises = conditional.target, conditional.draws(points, _MOVES_A_DRAW)
        else:
            rung = Ladder(target, progress).sufficient_rung(0, points, INTEGRATION_TOLERANCE)
        for name, drawn in _effects_at(target, rung, points, noises, rng, progress).items():
            effects[name][chosen] = drawn
    return effects


def _effects_at(
    target: Target,
    rung: int,
    points: Floats,
    noises: Iterable[Floats] | None,
    rng: np.random.Generator,
    progress: Progress,
) -> dict[str, Floats]:
    """Without `noises`, any that the program takes is standard normal."""
    density = Density(target.effects_program(rung), progress)
    if noises is None:
        noises = (rng.standard_normal(density.dimension - len(point)) for point in points)
    whole = map(np.concatenate, zip(points, noises, strict=True))
    effects = density.outputs(whole, ["effect"], stan_seed(rng))["effect"]
    return _by_component(target, target.likelihood.restore(effects))


def conditional_modes(mode: Mode) -> dict[str, Floats]:
    """Each group's most probable effect, given the estimates."""
    density, point = _at_mode(mode)
    name = "effect" if len(point) > len(mode.peak.point) else "effect_mode"
    return _by_component(
        mode.target, mode.target.likelihood.restore(density.outputs([point], [name])[name][0])
    )


def conditional_sds(mode: Mode) -> dict[str, Floats]:
    """Each effect's SD from the curvature there, with the other effects integrated out."""
    density, point = _at_mode(mode)
    known = len(mode.peak.point)
    if len(point) == known:
        return _by_component(mode.target, density.outputs([point], ["effect_sd"])["effect_sd"][0])
    centre = density.outputs([point], ["effect"])["effect"][0]
    variances = np.zeros_like(centre)
    for probe in mode.target.likelihood.probes():
        moved = point.copy()
        moved[known:][probe] = 1
        variances += (
            mode.target.likelihood.restore(
                density.outputs([moved], ["effect"])["effect"][0] - centre
            )
            ** 2
        )
    return _by_component(mode.target, np.sqrt(variances))


def _at_mode(mode: Mode) -> tuple[Density, Floats]:
    density, point = Density(mode.target.effects_program(mode.rung)), mode.peak.point
    return density, np.pad(point, (0, density.dimension - len(point)))


def _by_component(target: Target, effects: Floats) -> dict[str, Floats]:
    components = target.likelihood.components
    ends = np.cumsum([each.grouping.size for each in components])[:-1]
    parts = np.split(effects, ends, axis=-1)
    return {each.name: part for each, part in zip(components, parts, strict=True)}
