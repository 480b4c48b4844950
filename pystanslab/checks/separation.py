"""Exact detection of separation: a direction in which the likelihood never falls."""

import numpy as np
import pandas as pd
import scipy  # which imports its optimisers on first use

from pystanslab.arrays import Bools, Floats
from pystanslab.design.build import Design
from pystanslab.design.components import Components, effects_matrix
from pystanslab.design.fixed import INTERCEPT
from pystanslab.design.working import open_sides
from pystanslab.errors import FitError, listing
from pystanslab.spec.resolve import Spec

_TOLERANCE = 1e-9
_CONSTRAINTS_A_ROUND = 500


def require_finite_optimum(spec: Spec) -> None:
    """Every prior left in `spec` falls to zero in both tails, so only the rest can run off."""
    design = spec.design
    if not design.family.is_count:
        return
    free = [
        c for c in range(len(design.fixed["mu"].names)) if c not in spec.coefficients["mu"].given
    ]
    involved, separated = _separation(design, free)
    if involved:
        raise FitError(
            "There is no finite optimum: the data are separated, so the likelihood keeps rising "
            f"as {listing(involved, limit=30)} grow{'s' * (len(involved) == 1)} without limit."
            f"{_pure_levels(design, separated)} Give {'it' if len(involved) == 1 else 'them'} a "
            f"prior, such as coef_prior(Normal(0, 2.5), coef={involved!r})."
        )
    if design.family.has_trials:
        _require_mixed_groups(spec)


def _require_mixed_groups(spec: Spec) -> None:
    """If a component's groups never disagree, a larger SD always suits them better.

    The coefficients must grow with it, which any row that the component misses would prevent.
    """
    design, trials = spec.design, spec.design.response.trials
    for each in (each for each in design.components if each.values[trials > 0].all()):
        is_free = each.name in spec.defaulted and each.grouping.relatedness is None
        if is_free and each.grouping.sums(trials).max() > 1 and can_fit_every_row(design, (each,)):
            raise FitError(
                f"There is no finite optimum: huge effects of {each.name!r} would fit every row, "
                "as when no group has both outcomes, so its SD may be growing without limit. Give "
                "it a prior with sd_prior, or use sample()."
            )


def can_fit_every_row(design: Design, components: Components) -> bool:
    """Whether their effects can push each row that they touch its own way."""
    response, effects = design.response, effects_matrix(components)
    sides = open_sides(design, response.values, response.trials)
    rows = np.flatnonzero((abs(effects).sum(axis=1) > 0) & (response.trials > 0))
    if not sides[rows].all():
        return False
    pushes = effects[rows] * -sides[rows, None]
    if len(components) == 1:  # each effect has its own rows, which must all push one way
        return bool(np.allclose(abs(pushes.sum(axis=0)), abs(pushes).sum(axis=0), 1e-12, 0))
    zeros = np.zeros(effects.shape[1])
    return scipy.optimize.linprog(zeros, pushes, -np.ones(len(rows)), bounds=(None, None)).success


def _separation(design: Design, free: list[int]) -> tuple[list[str], Bools]:
    """Coefficients whose priors would end the separation, and the rows that it pushes."""
    fixed, response = design.fixed["mu"], design.response
    # A row with a success must not be pushed down, and one with a failure not up. Any positive
    # Poisson count rules out both.
    up = np.flatnonzero(response.values > 0)
    down = np.flatnonzero((response.values < response.trials) | (design.family.support == "counts"))
    rows, signs = np.r_[up, down], np.r_[np.ones(len(up)), -np.ones(len(down))]
    involved: set[int] = set()
    separated = np.zeros(len(response.values), dtype=bool)
    while free:
        basis, triangle = np.linalg.qr(fixed.matrix[np.ix_(rows, free)] * signs[:, None])
        direction = _rising_direction(basis * np.sqrt(len(rows)))
        if direction is None:
            break
        margins = basis @ direction
        separated[rows[margins > 1e-7 * margins.max()]] = True
        sizes = np.abs(np.linalg.solve(triangle, direction)) * np.linalg.norm(triangle, axis=0)
        moving = {
            column for column, size in zip(free, sizes, strict=True) if size > 1e-7 * sizes.max()
        }
        # An intercept moves only to keep up with the others, so it is the last to be blamed.
        main = max(moving, key=lambda c: (fixed.names[c] != INTERCEPT, sizes[free.index(c)]))
        involved |= moving & next(set(term) for term in fixed.terms.values() if main in term)
        # Hold it still, to see whether another direction remains.
        free = [column for column in free if column != main]
    return [fixed.names[column] for column in sorted(involved)], separated


def _rising_direction(constraints: Floats) -> Floats | None:
    """A d with constraints @ d >= 0 and not all zero, if there is one.

    The linear programme takes in only the rows that its answer violates, so it stays small.
    """
    gain, held = constraints.mean(axis=0), np.zeros(len(constraints), dtype=bool)
    while True:
        solved = scipy.optimize.linprog(
            -gain,
            A_ub=-constraints[held],
            b_ub=np.zeros(held.sum()),
            bounds=(-1, 1),
            options={"primal_feasibility_tolerance": _TOLERANCE / 10},
        )
        if not solved.success:
            raise FitError(f"The check for separation failed: {solved.message}")
        margins = constraints @ solved.x
        if np.abs(solved.x).max() < 0.5:  # any rising direction could be extended to the bounds
            return None
        violated = np.flatnonzero((margins < -_TOLERANCE) & ~held)
        if not len(violated):
            return solved.x
        held[violated[np.argsort(margins[violated])[:_CONSTRAINTS_A_ROUND]]] = True


def _pure_levels(design: Design, separated: Bools) -> str:
    response, found = design.response, []
    outcomes = {"0": response.values == 0}
    if design.family.has_trials:
        outcomes["a success"] = response.values == response.trials
    for variable, alias in design.formula.variables.used.items():
        column = design.frame.values[alias]
        if alias in design.formula.dpars["mu"].fixed and isinstance(
            column.dtype, pd.CategoricalDtype
        ):
            for outcome, rows in outcomes.items():
                pushed = rows & separated | (response.trials == 0)
                pure = pd.Series(pushed).groupby(column, observed=True).all()
                if pure.any():
                    levels = listing(pure.index[pure.to_numpy()])
                    found.append(
                        f" Every response is {outcome} where {variable.column} is {levels}."
                    )
    return "".join(found)
