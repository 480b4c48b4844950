"""What is compared: which components are present, and at which point of a finite slab."""

import itertools
import math
from dataclasses import dataclass, field

from pystanslab.errors import PriorError, UnsupportedError
from pystanslab.priors.distributions import MAX_DISCRETE_POINTS, Discrete, Ridge
from pystanslab.spec.resolve import Spec

DEFAULT_PROB_ZERO = 0.5


@dataclass(frozen=True)
class Submodel:
    """A model with only continuous parameters, which one Stan program can describe."""

    components: tuple[str, ...]
    pinned: dict[str, float] = field(default_factory=dict)  # the point of each Discrete prior
    weight: float = 1.0  # its prior probability within the hypothesis

    def __str__(self) -> str:
        points = "".join(f", {name} at {value:g}" for name, value in self.pinned.items())
        return f"with {', '.join(self.components) or 'no random term'}{points}"


@dataclass(frozen=True)
class Hypothesis:
    present: tuple[str, ...]  # of the tested components
    prior_prob: float
    submodels: tuple[Submodel, ...]


def tested_components(spec: Spec) -> dict[str, float]:
    """The prior probability of zero for each component under test."""
    priors = {c.name: spec.scales[c.name] for c in spec.design.components}
    spiked = {name: prior.prob_zero for name, prior in priors.items() if prior.prob_zero}
    return spiked or dict.fromkeys(priors, DEFAULT_PROB_ZERO)


def list_hypotheses(spec: Spec) -> tuple[Hypothesis, ...]:
    """Every combination of tested components, from none present to all."""
    _require_proper(spec)
    tested = tested_components(spec)
    hypotheses = []
    for switches in itertools.product((False, True), repeat=len(tested)):
        present = tuple(itertools.compress(tested, switches))
        prior_prob = math.prod(1 - p if name in present else p for name, p in tested.items())
        names = [component.name for component in spec.design.components]
        kept = tuple(name for name in names if name in present or name not in tested)
        hypotheses.append(Hypothesis(present, prior_prob, _submodels(spec, kept)))
    return tuple(hypotheses)


def require_testable(spec: Spec) -> None:
    for dpar, priors in spec.coefficients.items():
        for column, prior in priors.given.items():
            if prior.prob_zero:
                raise UnsupportedError(
                    f"test_zero() does not support a SpikeSlab on a coefficient, as on "
                    f"{spec.design.fixed[dpar].names[column]!r}. It tests variance components."
                )
    if not spec.design.components:
        raise PriorError(
            "There is nothing to test: the formula has no random term, such as (1 | group)."
        )


def _submodels(spec: Spec, components: tuple[str, ...]) -> tuple[Submodel, ...]:
    finite = {
        name: [
            (value, weight / sum(prior.dist.weights))
            for value, weight in zip(prior.dist.values, prior.dist.weights, strict=True)
            if weight > 0
        ]
        for name, prior in spec.scales.items()
        if isinstance(prior.dist, Discrete) and (name in components or name in spec.design.fixed)
    }
    if (count := math.prod(map(len, finite.values()))) > MAX_DISCRETE_POINTS:
        raise PriorError(
            f"The Discrete priors make {count} combinations, past the limit of "
            f"{MAX_DISCRETE_POINTS}. Use a continuous distribution."
        )
    return tuple(
        Submodel(
            components,
            {name: value for name, (value, _) in zip(finite, points, strict=True)},
            math.prod(weight for _, weight in points),
        )
        for points in itertools.product(*finite.values())
    )


def _require_proper(spec: Spec) -> None:
    for dpar, priors in spec.coefficients.items():
        for column, prior in priors.given.items():
            if prior.dist == Ridge(0):
                raise PriorError(
                    f"Ridge(0) on {spec.design.fixed[dpar].names[column]!r} of {dpar} is flat, and "
                    "a marginal likelihood needs proper priors. Use a positive lam, or leave the "
                    "prior out to get the default."
                )
