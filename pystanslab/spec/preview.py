"""Which prior lands on which parameter, and why."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from pystanslab.design.components import correlated_pairs
from pystanslab.priors.distributions import Normal, SpikeSlab
from pystanslab.priors.placement import CoefPrior, ScalePrior
from pystanslab.spec.coding import is_recoded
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
    coding: str = ""  # how a default departs from the formula's origin and contrasts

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
        notes += [self.coding] * bool(self.coding)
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


def coding_label(spec: Spec, name: str) -> str:
    """Empty unless the component's prior describes another effect than the formula's."""
    if (coding := spec.codings.get(name)) is None:
        return ""
    (component,) = spec.design.components_among([name])
    place, columns = component.position, component.columns
    if component.is_intercept:
        means = np.average(columns.matrix, axis=0, weights=spec.design.response.trials)
        is_moved = np.abs(means) > 1e-9 * np.abs(columns.matrix).max(axis=0)
        values = [f"{columns.names[c]} = {means[c]:.6g}" for c in np.flatnonzero(is_moved)[1:]]
        return f"at {', '.join(values)}" * bool(values)
    term, own = next((term, at) for term, at in columns.terms.items() if place in at)
    if not np.array_equal(coding[np.ix_(own, own)], np.eye(len(own))):
        return f"of orthogonal contrast {own.index(place) + 1} of {term}"
    return "averaged over its interactions" * is_recoded(coding)[place]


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
            coding=coding_label(spec, one.name) or coding_label(spec, other.name),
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
        coding=coding_label(spec, name),
    )


def _text(prior: CoefPrior | ScalePrior) -> str:
    if isinstance(prior, ScalePrior) and prior.shift:
        return f"{prior.shift:g} + {prior.dist}"
    return str(SpikeSlab(prior.dist, prior.prob_zero) if prior.prob_zero else prior.dist)
