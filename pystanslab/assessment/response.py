"""The response's distribution, given draws of all that it depends on."""

from typing import Any

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.assessment.simulate import States
from pystanslab.design.build import Design

_LARGEST_MEAN = 1e15  # NumPy draws no count far beyond it


class Response:
    """Each row's distribution at each draw. A log-normal's is that of log y."""

    def __init__(self, design: Design, states: States) -> None:
        from scipy import stats  # slow to import

        predictors = {
            dpar: fixed.offset + states.coefficients[dpar] @ fixed.matrix.T
            for dpar, fixed in design.fixed.items()
        }
        self.eta = predictors.pop("mu")
        for each in design.components_among(states.effects):
            self.eta += states.effects[each.name][:, each.grouping.codes] * each.values
        self._family = family = design.family
        with np.errstate(over="ignore"):
            mean = design.link.invert(self.eta)
            spreads = {dpar: np.exp(logs) for dpar, logs in predictors.items()}
        if design.response.se is not None:
            spreads["sigma"] = design.response.se
        self.scale = spreads.get("sigma", 1.0)
        self._law: Any = getattr(stats, family.scipy_name)
        # Priors reach means at which no generator works.
        if family.support == "counts":
            mean = mean.clip(max=_LARGEST_MEAN * np.minimum(spreads.get("shape", 1.0), 1))
        if design.link.name != "identity":
            mean = mean.clip(1e-300, 1 - 1e-16 if family.support in ("unit", "trials") else 1e300)
        self._arguments = family.scipy_arguments(mean, design.response.trials, **spreads)

    def draw(self, rng: np.random.Generator) -> Floats:
        values = self._law.rvs(*self._arguments, size=self.eta.shape, random_state=rng)
        return np.asarray(values, dtype=float)

    def moments(self) -> tuple[Floats, Floats]:
        with np.errstate(all="ignore"):
            return self._law.stats(*self._arguments, moments="mv")

    def log_likelihood(self, modelled: Floats) -> Floats:
        """Of the response as it was observed."""
        density = self._law.logpmf if self._family.is_count else self._law.logpdf
        return density(modelled, *self._arguments) - modelled * (self._family.name == "lognormal")
