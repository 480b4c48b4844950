"""Binomial and Poisson likelihoods given the group effects."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from pystanslab.arrays import Floats
from pystanslab.design.build import Design
from pystanslab.design.components import Component
from pystanslab.integration.likelihood import Likelihood
from pystanslab.integration.rows import group_layout, row_count
from pystanslab.program.coordinates import Coordinates
from pystanslab.program.fragments import Datum, Fragments


@dataclass(frozen=True)
class Conditional:
    """With groups, its Stan functions include `group_log_lik` and `group_slopes`."""

    fragments: Fragments  # functions and data
    setup: tuple[str, ...]  # defines eta and, with groups, the vector `level`
    outside_groups: str  # the part of the log-likelihood that no group effect enters
    rows: int
    arguments: str = ""  # of the group functions, after the effects
    terms_per_node: int = 0


class Ungrouped(Likelihood):
    def __init__(self, conditional: Conditional) -> None:
        self._conditional = conditional

    def fragments(self, rung: int) -> Fragments:
        given = self._conditional
        model = ("// Likelihood", *given.setup, f"target += {given.outside_groups};")
        return given.fragments + Fragments(model=model)

    def cost(self, rung: int) -> int:
        return self._conditional.rows

    def describe(self, rung: int) -> str:
        return "exact"


def binomial(design: Design, mean: Coordinates, component: Component | None) -> Conditional:
    successes, trials = design.response.values, design.response.trials
    failures = trials - successes
    codes = component.codes if component else np.zeros(len(trials), dtype=np.int64)
    # One row for all the trials that share a group, predictors and outcome.
    counts = np.concatenate([successes, failures])
    source = np.tile(np.arange(len(trials)), 2)[counts > 0]
    sign = np.repeat([1.0, -1.0], len(trials))[counts > 0]
    fixed = design.fixed["mu"]
    keys = np.column_stack([fixed.matrix[source], fixed.offset[source], sign, codes[source]])
    order = np.lexsort(keys.T)
    firsts = np.flatnonzero(np.r_[True, np.diff(keys[order], axis=0).any(axis=1)])
    pooled = np.add.reduceat(counts[counts > 0][order], firsts)
    rows, sign = source[order][firsts], sign[order][firsts]

    constant = np.sum(_log_factorial(trials) - _log_factorial(successes) - _log_factorial(failures))
    predictor, eta = mean.predictor("N", mean.base[rows], mean.matrix[rows])
    fragments = row_count(len(rows), "distinct rows, successes apart from failures") + predictor
    fragments += Fragments(
        functions=(design.link.name,),
        data=(
            Datum("vector[N]", "sign", sign, "1 for successes, -1 for failures"),
            Datum("vector[N]", "count", pooled, "trials that the row stands for"),
            Datum("real", "constant", float(constant), "sum of the log binomial coefficients"),
        ),
    )
    setup = f"vector[N] eta = {eta};"
    if component is None:
        total = "constant + dot_product(count, row_log_lik(eta, sign))"
        return Conditional(fragments, (setup,), total, len(rows))
    fragments += group_layout(codes[rows], len(component.levels)) + _guess(design, component)
    fragments += Fragments(functions=("binomial_groups",))
    level = """
        // A mean of eta in each group that one extreme row cannot drag away.
        vector[G] level = log(1e-9 + running_group_sum(count .* inv_logit(eta), start))
                          - log(1e-9 + running_group_sum(count .* inv_logit(-eta), start));
    """
    arguments = "eta, sign, count, group, start"
    return Conditional(fragments, (setup, level), "constant", len(rows), arguments, len(rows))


def poisson(design: Design, mean: Coordinates, component: Component | None) -> Conditional:
    y = design.response.values
    order = np.argsort(component.codes, kind="stable") if component else np.arange(len(y))
    predictor, eta = mean.predictor("N", mean.base[order], mean.matrix[order])
    constant = -float(_log_factorial(y).sum())
    fragments = row_count(len(y)) + predictor
    fragments += Fragments(
        data=(
            Datum("vector[N]", "y", y[order], "counts"),
            Datum("real", "constant", constant, "minus the sum of their log factorials"),
        )
    )
    setup, linear = f"vector[N] eta = {eta};", "constant + dot_product(y, eta)"
    if component is None:
        return Conditional(fragments, (setup,), f"{linear} - sum(exp(eta))", len(y))
    groups = len(component.levels)
    totals = Datum("vector[G]", "total", component.sums(y), "each group's count")
    fragments += group_layout(component.codes[order], groups) + _guess(design, component)
    fragments += Fragments(functions=("group_sum", "poisson_groups"), data=(totals,))
    level = "vector[G] level = log(group_sum(exp(eta), start));"
    rest = f"{linear} + dot_product(total, guess - level) - sum(exp(guess))"
    return Conditional(fragments, (setup, level), rest, len(y), "level, total, guess", groups)


def _guess(design: Design, component: Component) -> Fragments:
    response = design.response
    guess, precision = design.link.guess(
        component.sums(response.values), component.sums(response.trials)
    )
    return Fragments(
        data=(
            Datum("vector[G]", "guess", guess, "link of each group's own mean or total"),
            Datum("vector[G]", "guess_precision", precision, "its rough precision"),
        )
    )


def _log_factorial(counts: Floats) -> Floats:
    return special.gammaln(counts + 1)
