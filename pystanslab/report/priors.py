"""Which prior lands on which parameter, and why."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from pystanslab.design.components import correlated_pairs
from pystanslab.priors.distributions import Normal, SpikeSlab
from pystanslab.priors.placement import CoefPrior, ScalePrior
from pystanslab.spec.origin import centred_blocks
from pystanslab.spec.resolve import Spec

_SCALED = "default, scaled to the data"


@dataclass(frozen=True)
class PriorRow:
    dpar: str  # "sd" for a variance component, and "cor" for a correlated pair
    coef: str
    position: int
    prior: str
    precision: float
    reason: str
    scale: str  # what the distribution describes
    joint: bool = False
    prob_zero: float = math.nan
    penalises_fit: bool = False
    at: str = ""  # the values of the slopes' columns at which it describes a random intercept

    @property
    def label(self) -> str:
        if self.dpar in ("sd", "cor"):
            return f"{self.scale} of {self.coef}"
        if self.scale == "natural":
            return self.dpar
        return self.coef if self.dpar == "mu" else f"log {self.dpar}: {self.coef}"

    @property
    def description(self) -> str:
        notes = [f"{self.scale} scale"] if self.dpar == "mu" and self.scale != "identity" else []
        notes += ["default" if self.dpar == "cor" else _SCALED] * (self.reason == "default")
        notes += ["joint"] * (self.joint and self.dpar != "cor")
        notes += [f"at {self.at}"] * bool(self.at)
        return self.prior + (f"  [{'; '.join(notes)}]" if notes else "")


def prior_rows(spec: Spec) -> list[PriorRow]:
    rows: list[PriorRow] = []
    for dpar, fixed in spec.design.fixed.items():
        if dpar in spec.scales:
            rows.append(_scale_row(spec, dpar, dpar, fixed.names[0], 0, "natural"))
        else:
            rows += sorted(_coefficient_rows(spec, dpar), key=lambda row: row.position)
    for position, component in enumerate(spec.design.components):
        name = component.name
        rows.append(_scale_row(spec, name, "sd", name, position, spec.scales[name].quantity))
    return rows + list(_correlation_rows(spec))


def pair_label(one: str, other: str) -> str:
    return f"{one}, {other}"


def origin_label(spec: Spec, component: str) -> str:
    """Empty unless this is an intercept whose priors describe it away from zero."""
    return ", ".join(
        f"{slope.columns.names[slope.position]} = {mean:.6g}"
        for (intercept, *slopes), means in centred_blocks(spec.design.components, spec.origins)
        for slope, mean in zip(slopes, means, strict=True)
        if intercept.name == component and abs(mean) > 1e-9 * np.abs(slope.values).max()
    )


def _correlation_rows(spec: Spec) -> Iterator[PriorRow]:
    for position, (one, other) in enumerate(correlated_pairs(spec.design.components)):
        given = spec.correlations.get(one.grouping.name)
        yield PriorRow(
            "cor",
            pair_label(one.name, other.name),
            position,
            str(spec.correlation_prior(one.grouping.name)),
            math.nan,
            "exact" if given else "default",
            "correlation",
            joint=len(one.columns.names) > 2,
            penalises_fit=given is not None,
            at=origin_label(spec, one.name),
        )


def prior_table(spec: Spec) -> pd.DataFrame:
    rows = [asdict(row) for row in prior_rows(spec)]
    return pd.DataFrame(rows, columns=list(PriorRow.__dataclass_fields__))


def _coefficient_rows(spec: Spec, dpar: str) -> Iterator[PriorRow]:
    names, priors = spec.design.fixed[dpar].names, spec.coefficients[dpar]
    link = spec.design.link.name if dpar == "mu" else "log"
    for column, prior in priors.given.items():
        yield PriorRow(
            dpar,
            names[column],
            column,
            _text(prior),
            prior.dist.precision,
            "all" if prior.intercept else "exact",
            link,
            prob_zero=prior.prob_zero or math.nan,
            penalises_fit=prior.penalises,
        )
    if default := priors.default:
        joint = len(names) > 1
        for column, sd in zip(default.columns, default.sds, strict=True):
            margin = Normal(float(default.mean[column]) + 0.0, float(sd))  # + 0.0 unsigns a zero
            precision = math.nan if joint else margin.precision
            yield PriorRow(
                dpar, names[column], column, str(margin), precision, "default", link, joint
            )


def _scale_row(spec: Spec, name: str, dpar: str, coef: str, position: int, scale: str) -> PriorRow:
    prior, defaulted = spec.scales[name], name in spec.defaulted
    return PriorRow(
        dpar,
        coef,
        position,
        _text(prior),
        math.nan,
        "default" if defaulted else "exact",
        scale,
        prob_zero=prior.prob_zero or math.nan,
        penalises_fit=spec.penalises(name),
        at=origin_label(spec, name),
    )


def _text(prior: CoefPrior | ScalePrior) -> str:
    if isinstance(prior, ScalePrior) and prior.shift:
        return f"{prior.shift:g} + {prior.dist}"
    return str(SpikeSlab(prior.dist, prior.prob_zero) if prior.prob_zero else prior.dist)
