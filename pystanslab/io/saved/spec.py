"""A Spec's priors as plain values, with the defaults as they were worked out."""

from dataclasses import asdict
from typing import Any

import numpy as np

from pystanslab.design.build import Design
from pystanslab.priors.distributions import LKJ, Discrete, Positive, RealLine
from pystanslab.priors.placement import CoefPrior, ScalePrior
from pystanslab.spec.defaults import JointNormal
from pystanslab.spec.resolve import CoefficientPriors, Indicator, Spec
from pystanslab.spec.spread import DataScale

_DISTRIBUTIONS = {
    kind.__name__: kind
    for kind in (*RealLine.__subclasses__(), *Positive.__subclasses__(), Discrete, LKJ)
}


def store_priors(spec: Spec) -> dict[str, Any]:
    def dist(each: Any) -> dict[str, Any]:
        return {"distribution": type(each).__name__, "arguments": asdict(each)}

    def coefficients(priors: CoefficientPriors) -> dict[str, Any]:
        given = [
            dist(each.dist) | {"column": at, "prob_zero": each.prob_zero, "all": each.intercept}
            for at, each in priors.given.items()
        ]
        joint = priors.default
        default = joint and {"columns": joint.columns, "mean": joint.mean, "root": joint.root}
        return {"given": given, "default": default}

    return {
        "data_scale": [spec.scale.residual_sd, spec.scale.total_sd, spec.scale.centre],
        "coefficients": {dpar: coefficients(each) for dpar, each in spec.coefficients.items()},
        "scales": {
            name: dist(each.dist)
            | {"prob_zero": each.prob_zero, "power": each.power, "relative": each.relative}
            | {"shift": each.shift}
            for name, each in spec.scales.items()
        },
        "codings": spec.codings,
        "defaulted": sorted(spec.defaulted),
        "correlations": {group: dist(each) for group, each in spec.correlations.items()},
        "tested": {
            name: {
                "components": each.components,
                "prob_zero": each.prob_zero,
                "coefficients": each.coefficients,
            }
            for name, each in spec.tested.items()
        },
    }


def from_version_1(record: dict[str, Any]) -> dict[str, Any]:
    """Its priors had no codings and no shifts."""
    scales = {name: own | {"shift": 0.0} for name, own in record["scales"].items()}
    return record | {"scales": scales, "codings": {}}


def restore_spec(design: Design, record: dict[str, Any]) -> Spec:
    def dist(own: dict[str, Any]) -> Any:
        return _DISTRIBUTIONS[own["distribution"]](**own["arguments"])

    def coefficients(dpar: str, own: dict[str, Any]) -> CoefficientPriors:
        given = {
            each["column"]: CoefPrior(dist(each), each["prob_zero"], dpar, intercept=each["all"])
            for each in own["given"]
        }
        if joint := own["default"]:
            joint = JointNormal(
                tuple(joint["columns"]), np.array(joint["mean"]), np.array(joint["root"])
            )
        return CoefficientPriors(given, joint)

    return Spec(
        design,
        DataScale(*record["data_scale"]),
        {dpar: coefficients(dpar, own) for dpar, own in record["coefficients"].items()},
        {
            name: ScalePrior(
                dist(own), own["prob_zero"], own["power"], own["relative"], own["shift"]
            )
            for name, own in record["scales"].items()
        },
        frozenset(record["defaulted"]),
        {group: dist(own) for group, own in record["correlations"].items()},
        {
            name: Indicator(
                tuple(own["components"]), own["prob_zero"], tuple(map(tuple, own["coefficients"]))
            )
            for name, own in record["tested"].items()
        },
        {name: np.array(matrix, dtype=float) for name, matrix in record["codings"].items()},
    )
