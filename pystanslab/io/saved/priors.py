"""Whether restored priors are whole, and belong to their design."""

import math
from dataclasses import astuple

import numpy as np

from pystanslab.design.components import correlated_blocks
from pystanslab.io.saved.damage import require, require_fields
from pystanslab.spec.hypotheses import full_hypothesis, require_testable
from pystanslab.spec.resolve import CoefficientPriors, Spec


def require_sound_priors(spec: Spec) -> None:
    require_fields(spec, "priors", but="design")
    design, components = spec.design, {each.name for each in spec.design.components}
    require(not any(x != x for x in astuple(spec.scale)), "the scale of the data")
    require(spec.coefficients.keys() == design.fixed.keys() - spec.scales.keys(), "priors")
    require(components <= spec.scales.keys(), "priors.scales")
    require(spec.scales.keys() <= {*components, *design.constant_dispersions}, "priors.scales")
    require(spec.defaulted <= spec.scales.keys(), "priors.defaulted")
    groups = {each.grouping.name for each in design.components}
    require(spec.correlations.keys() <= groups, "priors.correlations")
    coded = [
        block for block in correlated_blocks(design.components) if block[0].name in spec.codings
    ]
    require(spec.codings.keys() == {x.name for block in coded for x in block}, "priors.codings")
    for block in coded:
        own, size = np.array([spec.codings[each.name] for each in block]), len(block)
        require(own.shape == (size,) * 3 and (own == own[0]).all(), "priors.codings")
        require(np.isfinite(np.linalg.slogdet(own[0])[1]), "priors.codings")
    for name, scale in spec.scales.items():
        is_sound = scale.power in (1, 2) and 0 <= (scale.prob_zero or 0) < 1
        is_sound &= 0 <= scale.shift < math.inf
        require(is_sound and (design.has_constant_sigma or not scale.relative), f"priors.{name}")
    for dpar, priors in spec.coefficients.items():
        require(_cover(priors, len(design.fixed[dpar].names)), f"priors.coefficients.{dpar}")
    coefficients = {(dpar, name) for dpar, own in design.fixed.items() for name in own.names}
    for name, each in spec.tested.items():
        is_known = set(each.components) <= components and set(each.coefficients) <= coefficients
        require(each.parts and is_known and 0 < each.prob_zero < 1, f"priors.tested.{name}")
    require_testable(spec)
    full_hypothesis(spec)  # refuses an improper prior


def _cover(priors: CoefficientPriors, size: int) -> bool:
    """Whether each coefficient has one prior."""
    joint = priors.default
    if sorted([*priors.given, *(joint.columns if joint else ())]) != list(range(size)):
        return False
    if not all(0 <= (each.prob_zero or 0) < 1 for each in priors.given.values()):
        return False
    return joint is None or (
        (joint.mean.shape, joint.root.shape) == ((size,), (len(joint.columns), size))
        and math.isfinite(joint.log_determinant)
    )
