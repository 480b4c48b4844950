"""Binomial and Poisson likelihoods with no groups, or given the effects of a random intercept."""

from dataclasses import dataclass

import numpy as np

from pystanslab.design.build import Design
from pystanslab.design.groupings import Grouping
from pystanslab.integration.likelihood import Likelihood
from pystanslab.integration.observations import Observations
from pystanslab.integration.rows import group_layout
from pystanslab.integration.sparse import group_sums
from pystanslab.program.fragments import Datum, Fragments


class Ungrouped(Likelihood):
    def __init__(self, observations: Observations) -> None:
        self._observations = observations

    def fragments(self, rung: int) -> Fragments:
        given = self._observations
        model = (
            "// Likelihood",
            f"vector[N] eta = {given.fixed};",
            f"target += constant + sum({given.log_lik.format('eta')});",
        )
        return given.fragments + Fragments(model=model)

    def cost(self, rung: int) -> int:
        return len(self._observations.rows)

    def describe(self, rung: int) -> str:
        return "exact"


@dataclass(frozen=True)
class Conditional:
    """Its Stan functions include `group_log_lik` and `group_slopes`."""

    fragments: Fragments  # functions and data
    setup: tuple[str, ...]  # defines eta and the vector `level`
    outside_groups: str  # the part of the log-likelihood that no group effect enters
    rows: int
    arguments: str  # of the group functions, after the effects
    terms_per_node: int


def condition(design: Design, observations: Observations, grouping: Grouping) -> Conditional:
    response, rows = design.response, observations.rows
    codes, totals = grouping.codes[rows], grouping.sums(response.values)
    guess, precision = design.link.guess(totals, grouping.sums(response.trials))
    fragments = observations.fragments + group_layout(codes, grouping.size)
    fragments += Fragments(
        data=(
            Datum("vector[G]", "guess", guess, "link of each group's own mean or total"),
            Datum("vector[G]", "guess_precision", precision, "its rough precision"),
        )
    )
    setup = f"vector[N] eta = {observations.fixed};"
    if design.family.name == "binomial":
        level = """
            // A mean of eta in each group that one extreme row cannot drag away.
            vector[G] level = log(1e-9 + running_group_sum(count .* inv_logit(eta), start))
                              - log(1e-9 + running_group_sum(count .* inv_logit(-eta), start));
        """
        starts = np.searchsorted(codes, np.arange(grouping.size + 1)) + 1
        start = Datum("array[G + 1] int", "start", starts, "each group's first row")
        fragments += Fragments(functions=("binomial_groups",), data=(start,))
        arguments = "eta, sign, count, group, start"
        return Conditional(fragments, (setup, level), "constant", len(rows), arguments, len(rows))
    total = Datum("vector[G]", "total", totals, "each group's count")
    sums = group_sums("by_group", codes, grouping.size)
    fragments += sums.data() + Fragments(functions=("poisson_groups",), data=(total,))
    level = f"vector[G] level = log({sums.times('exp(eta)')});"
    rest = (
        "constant + dot_product(y, eta - log_y) + dot_product(total, guess - level) + 0.5 * (N - G)"
    )
    return Conditional(
        fragments, (setup, level), rest, len(rows), "level, total, guess", grouping.size
    )
