"""The groups' conditional modes at a point estimate, and their SDs."""

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.engines.density import Density
from pystanslab.fitting.mode import Mode


def conditional_modes(mode: Mode) -> dict[str, Floats]:
    """Each group's most probable effect, given the estimates."""
    density, point = _at_mode(mode)
    name = "effect" if len(point) > len(mode.peak.point) else "effect_mode"
    return mode.target.by_component(
        mode.target.integrator.restore(density.outputs([point], [name])[name][0])
    )


def conditional_sds(mode: Mode) -> dict[str, Floats]:
    """Each effect's SD from the curvature at its mode, with the other effects integrated out."""
    density, point = _at_mode(mode)
    known = len(mode.peak.point)
    if len(point) == known:
        return mode.target.by_component(density.outputs([point], ["effect_sd"])["effect_sd"][0])
    centre = density.outputs([point], ["effect"])["effect"][0]
    variances = np.zeros_like(centre)
    for probe in mode.target.integrator.probes():
        moved = point.copy()
        moved[known:][probe] = 1
        variances += (
            mode.target.integrator.restore(
                density.outputs([moved], ["effect"])["effect"][0] - centre
            )
            ** 2
        )
    return mode.target.by_component(np.sqrt(variances))


def _at_mode(mode: Mode) -> tuple[Density, Floats]:
    density, point = Density(mode.target.effects_program(mode.refinement)), mode.peak.point
    return density, np.pad(point, (0, density.dimension - len(point)))
