"""Group effects, given the other parameters."""

import numpy as np

from pystanslab.arrays import Floats, Ints
from pystanslab.engines.density import Density
from pystanslab.engines.engine import stan_seed
from pystanslab.inference.findings import Draws
from pystanslab.inference.marginal import with_noise
from pystanslab.inference.mode import Mode
from pystanslab.inference.targets import Target
from pystanslab.integration.sampled import Sampled
from pystanslab.progress import Progress


def draw_effects(
    source: Draws, taken: tuple[Ints, Ints], rng: np.random.Generator, progress: Progress
) -> dict[str, Floats]:
    """By component: a draw of each group's effect at these chains and draws."""
    target, points = source.target, source.points[taken]
    density = Density(target.effects_program(source.rung), progress)
    size, scratch = density.dimension - points.shape[1], np.random.default_rng(0)
    if source.noise is not None:
        whole = (np.r_[source.points[at], source.noise[at]] for at in zip(*taken, strict=True))
    elif isinstance(target.likelihood, Sampled):
        whole = (with_noise(point, size, scratch) for point in points)
    else:
        whole = (np.r_[point, rng.standard_normal(size)] for point in points)
    return _by_component(
        target,
        target.likelihood.restore(density.outputs(whole, ["effect"], stan_seed(rng))["effect"]),
    )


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
