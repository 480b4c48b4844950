"""What is compared: which components are present, and at which point of a finite slab."""

import itertools
import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from pystanslab.arrays import Bools
from pystanslab.errors import PriorError, UnsupportedError
from pystanslab.priors.distributions import MAX_DISCRETE_POINTS, Discrete, Ridge
from pystanslab.spec.resolve import Coefficient, Spec

MAX_ENUMERATED = 8
MAX_RUNS = 2000

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Submodel:
    """A model with only continuous parameters, which one Stan program can describe."""

    components: tuple[str, ...]
    pinned: dict[str, float] = field(default_factory=dict)  # the point of each Discrete prior
    weight: float = 1.0  # its prior probability within the hypothesis
    zeroed: tuple[Coefficient, ...] = ()

    def __str__(self) -> str:
        points = "".join(f", {name} at {value:g}" for name, value in self.pinned.items())
        zeros = "".join(
            f", {name if d == 'mu' else f'{d} ~ {name}'} at 0" for d, name in self.zeroed
        )
        return f"with {', '.join(self.components) or 'no random term'}{points}{zeros}"


@dataclass(frozen=True)
class Hypothesis:
    present: tuple[str, ...]  # of the tested components
    prior_prob: float
    submodels: tuple[Submodel, ...]


def list_hypotheses(spec: Spec) -> tuple[Hypothesis, ...]:
    """Every combination of tested components, from none present to all."""
    if len(spec.tested) > MAX_ENUMERATED:
        raise UnsupportedError(
            f"{len(spec.tested)} tested components make {2 ** len(spec.tested):,} hypotheses, and "
            f"the bridge needs a run for each; its limit is {MAX_ENUMERATED} components. Use "
            "test_zero(method='indicator'), or put a SpikeSlab on only those in question."
        )
    runs = len(full_hypothesis(spec).submodels) * 2 ** len(spec.tested)
    if runs > MAX_RUNS:
        raise PriorError(
            f"The Discrete priors and tested components make up to {runs:,} runs, past the limit "
            f"of {MAX_RUNS:,}. Use a continuous distribution."
        )
    return tuple(
        hypothesis_with(spec, tuple(itertools.compress(spec.tested, switches[::-1])))
        for switches in itertools.product((False, True), repeat=len(spec.tested))
    )


def full_hypothesis(spec: Spec) -> Hypothesis:
    return hypothesis_with(spec, tuple(spec.tested))


def hypothesis_with(spec: Spec, present: tuple[str, ...]) -> Hypothesis:
    _require_proper(spec)
    prior_prob = math.prod(
        1 - each.prob_zero if name in present else each.prob_zero
        for name, each in spec.tested.items()
    )
    absent = {
        c for name in spec.tested if name not in present for c in spec.tested[name].components
    }
    kept = tuple(each.name for each in spec.design.components if each.name not in absent)
    zeroed = tuple(
        c for name in spec.tested if name not in present for c in spec.tested[name].coefficients
    )
    submodels = tuple(replace(each, zeroed=zeroed) for each in _submodels(spec, kept))
    return Hypothesis(present, prior_prob, submodels)


def switches_of(spec: Spec, present: Collection[str]) -> Bools:
    return np.array([name in present for name in spec.tested])


def by_hypothesis(
    hypotheses: Iterable[Hypothesis], items: Iterable[_Item]
) -> Iterator[tuple[Hypothesis, tuple[_Item, ...]]]:
    """Regroup what was made for each submodel of each hypothesis in turn."""
    remaining = iter(items)
    for hypothesis in hypotheses:
        yield hypothesis, tuple(itertools.islice(remaining, len(hypothesis.submodels)))


def require_testable(spec: Spec) -> None:
    if not spec.tested:
        raise PriorError(
            "There is nothing to test: the formula has no random term, such as (1 | group), and "
            "no coefficient has a SpikeSlab."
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
