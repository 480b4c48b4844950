"""Likelihoods that are not normal, with no groups or given the effects of a random intercept."""

from dataclasses import dataclass

import numpy as np

from pystanslab.codegen.fragments import Datum, Fragments
from pystanslab.design.build import Design
from pystanslab.design.groupings import Grouping
from pystanslab.design.working import open_sides, working_response
from pystanslab.integrators.integrator import Integrator
from pystanslab.integrators.observations import Observations
from pystanslab.integrators.rows import group_layout
from pystanslab.integrators.sparse import group_sums


class Ungrouped(Integrator):
    def __init__(self, observations: Observations) -> None:
        self._observations = observations

    def fragments(self, refinement: int) -> Fragments:
        given = self._observations
        model = (
            "// Likelihood",
            *given.setup,
            f"vector[N] eta = {given.fixed};",
            f"target += {given.constant} + sum({given.log_lik.format('eta')});",
        )
        return given.fragments + Fragments(model=model)

    def cost(self, refinement: int) -> int:
        return len(self._observations.rows)

    def describe(self, refinement: int) -> str:
        return "exact"


@dataclass(frozen=True)
class GroupLikelihood:
    fragments: Fragments  # functions and data
    setup: tuple[str, ...]  # defines eta and the vector `level`
    outside_groups: str  # the part of the log-likelihood that no group effect enters
    rows: int
    log_lik: str  # of each group; a template for the effects
    slopes: str  # likewise, statements that define its derivatives as the matrix `slopes`
    terms_per_node: int
    has_limits: bool = True  # where a group's likelihood is flat, however far its effect moves


def _calls(arguments: str) -> tuple[str, str]:
    return (
        f"group_log_lik({{}}, {arguments})",
        f"matrix[G, 2] slopes = group_slopes({{}}, {arguments});",
    )


def _guesses(design: Design, grouping: Grouping) -> Fragments:
    """Where the search for each group's mode starts."""
    totals, trials = grouping.sums(design.response.values), grouping.sums(design.response.trials)
    values, weights = working_response(design)
    if design.family.is_count:
        guess, precision = design.link.guess(totals, trials)
    else:
        guess = grouping.sums(values * weights) / grouping.sums(weights)
    if design.family.kernel == "rows":
        precision = grouping.sums(weights)
    sides = open_sides(design, totals, trials)
    data = (
        Datum("vector[G]", "guess", guess, "link of each group's own mean or total"),
        Datum("vector[G]", "guess_precision", precision, "its rough precision"),
        Datum("vector[G]", "side", sides, "-1 if all are zero, 1 if all are successes"),
    )
    return Fragments(("needed_move",), data)


def condition(design: Design, observations: Observations, grouping: Grouping) -> GroupLikelihood:
    rows = observations.rows
    codes, totals = grouping.codes[rows], grouping.sums(design.response.values)
    fragments = observations.fragments + group_layout(codes, grouping.size)
    fragments += _guesses(design, grouping)
    setup = f"vector[N] eta = {observations.fixed};"
    if design.family.kernel == "rows":
        sums = group_sums("by_group", codes, grouping.size)
        if most := observations.most_weight:
            expected = sums.times(f"exp(fmin(eta, log({most})))")
            level = f"vector[G] level = log(1e-200 + {expected});  // finite if the sum underflows"
        else:
            level = f"vector[G] level = {sums.times('eta')}\n  ./ {sums.times('rep_vector(1, N)')};"
        at = "eta + ({})[group]"
        slopes = f"""matrix[N, 2] by_row = {observations.slopes.format(at)};
              matrix[G, 2] slopes = append_col(
                {sums.times("by_row[ : , 1]")},
                {sums.times("by_row[ : , 2]")});"""
        log_lik, steps = (
            sums.times(observations.log_lik.format(at)),
            (*observations.setup, setup, level),
        )
        return GroupLikelihood(
            fragments + sums.data(),
            steps,
            observations.constant,
            len(rows),
            log_lik,
            slopes,
            2 * len(rows),
            design.family.is_count,
        )
    starts = np.r_[0, np.cumsum(np.bincount(codes, minlength=grouping.size))] + 1
    start = Datum("array[G + 1] int", "start", starts, "each group's first row, once sorted")
    if design.family.kernel == "pooled trials":
        level = """
            // A mean of eta in each group that one extreme row cannot drag away.
            // Adding 1e-9 covers the rounding in the running sums.
            vector[G] level = log(1e-9 + running_group_sum(count .* inv_logit(eta), start))
                              - log(1e-9 + running_group_sum(count .* inv_logit(-eta), start));
        """
        fragments += Fragments(functions=("binomial_groups",), data=(start,))
        arguments = "eta, sign, count, group, start"
        return GroupLikelihood(
            fragments, (setup, level), "constant", len(rows), *_calls(arguments), len(rows)
        )
    total = Datum("vector[G]", "total", totals, "each group's count")
    order = Datum("array[N] int", "order", np.argsort(codes, kind="stable") + 1, "sorts by group")
    fragments += Fragments(functions=("poisson_groups",), data=(total, order, start))
    level = """
        vector[N] sorted = eta[order];
        vector[G] level;
        for (g in 1 : G) {
          level[g] = log_sum_exp(sorted[start[g] : start[g + 1] - 1]);
        }
    """
    rest = (
        "constant + dot_product(y, eta - log_y) + dot_product(total, guess - level) + 0.5 * (N - G)"
    )
    return GroupLikelihood(
        fragments, (setup, level), rest, len(rows), *_calls("level, total, guess"), grouping.size
    )
