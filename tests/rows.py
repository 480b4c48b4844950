"""The distribution of a single row, and values at which to try it."""

import math
from types import SimpleNamespace

import numpy as np

from pystanslab.assessment.response import RowDistribution
from pystanslab.assessment.simulate import States
from pystanslab.families import find_family

# As far out as Stan's draws go.
SHAPES = [1e-130, 1e-9, 0.3, 14.0, 16.0, 1e4, 1e9, 1e17, 1e130, 1e300]
ETAS = [-3000.0, -600.0, -40.0, -1.5, 0.0, 2.0, 27.6, 40.0, 600.0, 3000.0]


def one_row(name, eta, draws=1, link=None, trials=1, **dispersions):
    """Its distribution, with no model. `eta` is a number, or a column with one for each draw."""
    family, link = find_family(name, link)
    values = {"mu": eta} | {dpar: math.log(each) for dpar, each in dispersions.items()}
    design = SimpleNamespace(
        family=family,
        link=link,
        fixed=dict.fromkeys(values, SimpleNamespace(offset=0, matrix=np.ones((1, 1)))),
        response=SimpleNamespace(se=None, trials=np.array([float(trials)])),
        components_among=lambda names: (),
    )
    return RowDistribution(
        design, States({x: np.full((draws, 1), v) for x, v in values.items()}, {})
    )
