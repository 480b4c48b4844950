"""The response's distribution, given draws of all that it depends on."""

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.assessment.simulate import States
from pystanslab.design.build import Design

_LARGEST_LOG = 708  # of a dispersion, so that it and its inverse are floats


class RowDistribution:
    """Each row's distribution at each draw. A log-normal's is that of log y."""

    def __init__(self, design: Design, states: States) -> None:
        predictors = {
            dpar: fixed.offset + states.coefficients[dpar] @ fixed.matrix.T
            for dpar, fixed in design.fixed.items()
        }
        self.eta = predictors.pop("mu")
        for each in design.components_among(states.effects):
            self.eta += states.effects[each.name][:, each.grouping.codes] * each.values
        logs = {dpar: each.clip(-_LARGEST_LOG, _LARGEST_LOG) for dpar, each in predictors.items()}
        if design.response.se is not None:
            logs["sigma"] = np.log(design.response.se)
        self.scale = np.exp(logs.get("sigma", 0.0))
        self._law = design.family.law(self.eta, design.link, design.response.trials, logs)

    @np.errstate(all="ignore")
    def draw(self, rng: np.random.Generator) -> Floats:
        return self._law.draw(rng).clip(*self._law.limits)

    @np.errstate(all="ignore")
    def moments(self) -> tuple[Floats, Floats]:
        return self._law.moments()

    @np.errstate(all="ignore")
    def residuals(self, modelled: Floats) -> Floats:
        """Of about the same spread in every row."""
        return self._law.residuals(modelled)

    @np.errstate(all="ignore")
    def log_likelihood(self, modelled: Floats) -> Floats:
        """Of the response as it was observed."""
        return self._law.log_density(modelled)
