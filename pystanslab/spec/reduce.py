"""The model in which some coefficients are exactly zero."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from pystanslab.spec.defaults import JointNormal
from pystanslab.spec.resolve import Coefficient, CoefficientPriors, Spec


def kept_columns(spec: Spec, dpar: str, zeroed: Collection[Coefficient]) -> list[int]:
    names = spec.design.fixed[dpar].names
    return [column for column, name in enumerate(names) if (dpar, name) not in zeroed]


def without(spec: Spec, zeroed: Collection[Coefficient]) -> Spec:
    """Every other prior stays as it was, given that these are zero."""
    fixed, coefficients = dict(spec.design.fixed), dict(spec.coefficients)
    for dpar in {dpar for dpar, _ in zeroed}:
        kept, priors = kept_columns(spec, dpar, zeroed), coefficients[dpar]
        names = tuple(fixed[dpar].names[column] for column in kept)
        fixed[dpar] = replace(
            fixed[dpar], matrix=fixed[dpar].matrix[:, kept], names=names, terms={}
        )
        given = {
            kept.index(column): prior for column, prior in priors.given.items() if column in kept
        }
        coefficients[dpar] = CoefficientPriors(
            given, priors.default and _given_zeros(priors.default, kept)
        )
    return replace(spec, design=replace(spec.design, fixed=fixed), coefficients=coefficients)


def _given_zeros(prior: JointNormal, kept: list[int]) -> JointNormal:
    own, mean = list(prior.columns), prior.mean.copy()
    dropped = np.delete(prior.root, kept, axis=1) @ np.delete(mean, kept)
    mean[own] += np.linalg.solve(prior.root[:, own], dropped)
    return JointNormal(tuple(map(kept.index, own)), mean[kept], prior.root[:, kept])
