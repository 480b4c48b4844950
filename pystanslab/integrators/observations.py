"""Rows that are not normal: their data, and their log-likelihood given a linear predictor."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from pystanslab.arrays import Floats, Ints
from pystanslab.codegen.coordinates import Coordinates
from pystanslab.codegen.fragments import Datum, Fragments
from pystanslab.design.build import Design
from pystanslab.design.components import Components
from pystanslab.integrators.rows import row_count


@dataclass(frozen=True)
class Observations:
    rows: Ints  # where each stands in the design
    trials: Floats  # that each stands for
    fragments: Fragments  # functions and data
    fixed: str  # the linear predictor without group effects
    log_lik: str  # of each row; a template for the linear predictor
    slopes: str  # likewise: its first derivative and minus its second, as columns
    setup: tuple[str, ...] = ()  # what those need first
    constant: str = "constant"  # the rest of the log-likelihood
    most_weight: str | None = None  # a bound on each row's pull on its group's effect


def _pooled_trials(design: Design, mean: Coordinates, components: Components) -> Observations:
    successes, trials = design.response.values, design.response.trials
    failures = trials - successes
    # One row for all the trials that share groups, predictors and outcome, sorted by group.
    counts = np.concatenate([successes, failures])
    source = np.tile(np.arange(len(trials)), 2)[counts > 0]
    sign = np.repeat([1.0, -1.0], len(trials))[counts > 0]
    fixed = design.fixed["mu"]
    shared = [fixed.matrix, fixed.offset, *(c.values for c in components if not c.is_intercept)]
    groups = [each.codes[source] for each in dict.fromkeys(c.grouping for c in components)]
    keys = np.column_stack([np.column_stack(shared)[source], sign, *groups[::-1]])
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
    log_lik, slopes = (
        "count .* row_log_lik({}, sign)",
        "rep_matrix(count, 2) .* row_slopes({}, sign)",
    )
    return Observations(rows, pooled, fragments, eta, log_lik, slopes)


def _counts_about_a_guess(design: Design, mean: Coordinates) -> Observations:
    rows, y, trials = np.arange(len(mean.base)), design.response.values, design.response.trials
    guess = design.link.guess(y, trials)[0]
    constant = float(np.sum(y * guess - np.exp(guess) - _log_factorial(y)))
    predictor, eta = mean.predictor("N", mean.base, mean.matrix)
    fragments = row_count(len(y)) + predictor
    fragments += Fragments(
        functions=(design.family.name,),
        data=(
            Datum("vector[N]", "y", y, "counts"),
            Datum("vector[N]", "log_y", guess, "log(y + 0.5)"),
            Datum("real", "constant", constant, "the log-likelihood at eta = log_y"),
        ),
    )
    return Observations(
        rows, trials, fragments, eta, "row_log_lik({}, y, log_y)", "row_slopes({}, y)"
    )


def _by_row(design: Design, coordinates: dict[str, Coordinates]) -> Observations:
    """For a family whose Stan file has `row_log_lik`, `row_constant` and `row_slopes`."""
    mean, y = coordinates["mu"], design.response.values
    predictor, eta = mean.predictor("N", mean.base, mean.matrix)
    own = Fragments((design.family.name,), (Datum("vector[N]", "y", y, "the response"),))
    fragments, setup = row_count(len(y)) + predictor + own, []
    for dpar in design.dispersions:
        value = f"rep_vector({dpar}, N)"
        if dpar not in design.constant_dispersions:
            each = coordinates[dpar]
            data, logs = each.predictor("N", each.base, each.matrix)
            fragments, value = fragments + data, design.family.dispersions[dpar].from_log(logs)
        setup.append(f"vector[N] row_{dpar} = {value};")
    given = ", ".join(["y", *(f"row_{dpar}" for dpar in design.dispersions)])
    log_lik, slopes = f"row_log_lik({{}}, {given})", f"row_slopes({{}}, {given})"
    rest = f"sum(row_constant({given}))"
    return Observations(
        np.arange(len(y)),
        design.response.trials,
        fragments,
        eta,
        log_lik,
        slopes,
        tuple(setup),
        rest,
        design.family.most_weight,
    )


def observe(
    design: Design, coordinates: dict[str, Coordinates], components: Components
) -> Observations:
    if design.family.kernel == "pooled trials":
        return _pooled_trials(design, coordinates["mu"], components)
    if design.family.kernel == "group totals":
        return _counts_about_a_guess(design, coordinates["mu"])
    return _by_row(design, coordinates)


def _log_factorial(counts: Floats) -> Floats:
    return special.gammaln(counts + 1)
