"""Whether the group effects have several modes, given the other parameters.

Under a Student-t response a far-out group can be a large effect or a run of outliers. A normal
approximation at one of those modes says nothing of the other.
"""

import functools
from dataclasses import replace

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.engines.density import Density
from pystanslab.integrators.laplace import Laplace
from pystanslab.numerics.newton import climb
from pystanslab.numerics.profiles import MINOR_MODE
from pystanslab.runtime.progress import Progress
from pystanslab.targets.starts import Starts
from pystanslab.targets.target import Target

RIVAL_EFFECTS = (
    "Some group can be read as a large effect or as outliers, and with several components only "
    "one reading is integrated. Check the far-out groups, or use a single random term."
)
_REFINEMENT = 5  # enough Newton steps to settle from a poor start
_DIFFERENT, _NEGLIGIBLE = 0.1, 40.0  # in log density


def has_rival_modes(target: Target, refinement: int, draws: Floats, progress: Progress) -> bool:
    """Compares Newton steps that start from effects at zero, and from effects left free."""
    integrator = target.integrator
    if not isinstance(integrator, Laplace) or target.spec.design.family.is_log_concave:
        return False

    def started(firmness: float) -> Density:
        start = replace(integrator.newton.start, weight=firmness * integrator.newton.start.weight)
        restarted = replace(target, integrator=Laplace(replace(integrator.newton, start=start)))
        return Density(restarted.program(max(refinement, _REFINEMENT)), progress)

    usual, free, shrunk = started(1), started(1e8), started(1e-8)
    values = usual.values(draws)
    for other in (free, shrunk):
        gaps = other.values(draws) - values
        if np.mean((np.abs(gaps) > _DIFFERENT) & (gaps > -_NEGLIGIBLE)) > 0.05:
            return True
    # The rival may matter only at other parameters, such as a much larger SD.
    ascend = functools.partial(
        climb,
        free.value_and_gradient,
        directions=np.eye(free.dimension),
        log_axes=target.log_axes,
        tolerance=0.1,
    )
    return any(
        peak.value > max(values.max() - MINOR_MODE, usual.value(peak.point) + _DIFFERENT)
        for peak in filter(None, map(ascend, Starts(target).first))
    )
