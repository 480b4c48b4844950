"""Whether the group effects have several modes, given the other parameters.

Under a Student-t response a far-out group can be a large effect or a run of outliers. A normal
approximation at one of those modes says nothing of the other.
"""

import functools
from dataclasses import replace

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.engines.density import Density
from pystanslab.evidence.newton import climb
from pystanslab.evidence.survey import MINOR_MODE
from pystanslab.inference.starts import Starts
from pystanslab.inference.targets import Target
from pystanslab.integration.laplace import Laplace
from pystanslab.progress import Progress

_RUNG = 5  # enough Newton steps to settle from a poor start
_DIFFERENT, _NEGLIGIBLE = 0.1, 40.0  # in log density


def has_rival_modes(target: Target, rung: int, draws: Floats, progress: Progress) -> bool:
    """Compares Newton steps that start from effects at zero, and from effects left free."""
    likelihood = target.likelihood
    if not (isinstance(likelihood, Laplace) and target.spec.design.family.name == "student_t"):
        return False

    def started(firmness: float) -> Density:
        start = replace(likelihood.newton.start, weight=firmness * likelihood.newton.start.weight)
        restarted = replace(target, likelihood=Laplace(replace(likelihood.newton, start=start)))
        return Density(restarted.program(max(rung, _RUNG)), progress)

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
