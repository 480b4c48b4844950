"""Whether one design is a special case of another."""

import numpy as np

from pystanslab.arrays import residuals
from pystanslab.design.build import Design
from pystanslab.design.components import Component, correlated_pairs
from pystanslab.design.fixed import Fixed
from pystanslab.errors import OptionError, listing


def require_nested(null: Design, full: Design) -> None:
    if (null.family.name, null.link.name) != (full.family.name, full.link.name):
        raise OptionError("The fits are not nested: their families or links differ.")
    if not (
        np.array_equal(null.response.values, full.response.values)
        and np.array_equal(null.response.trials, full.response.trials)
        and np.array_equal(np.asarray(null.response.se), np.asarray(full.response.se))
    ):
        raise OptionError(
            f"The fits use different rows or responses ({len(null.frame.rows)} and "
            f"{len(full.frame.rows)} rows). Fit both to the same complete rows, in the same order."
        )
    extra = [
        name
        for dpar, fixed in null.fixed.items()
        for name in columns_outside(fixed, full.fixed[dpar])
    ]
    extra += [c.name for c in null.components if not any(_is_same(c, f) for f in full.components)]
    extra += [
        f"the correlation of {a.name} and {b.name}"
        for a, b in correlated_pairs(null.components)
        if not any(
            (_is_same(a, c) and _is_same(b, d)) or (_is_same(a, d) and _is_same(b, c))
            for c, d in correlated_pairs(full.components)
        )
    ]
    if extra:
        raise OptionError(
            f"The fits are not nested: the null fit has {listing(extra)}, which the full fit "
            "lacks as a term of its own. The order is lrt(null_fit, full_fit)."
        )


def columns_outside(null: Fixed, full: Fixed) -> list[str]:
    columns = np.column_stack([null.matrix, null.offset - full.offset])
    left_over = np.abs(residuals(full.matrix, columns)).max(axis=0)
    tolerance = 1e-8 * np.ptp(columns, axis=0) + 1e-10 * np.abs(columns).max(axis=0)
    return np.array([*null.names, "its offset"])[left_over > tolerance].tolist()


def _is_same(first: Component, second: Component) -> bool:
    """The same groups, and the same column up to its units."""
    one, other = first.grouping, second.grouping
    left_over = residuals(second.values[:, None], first.values)
    same_column = np.abs(left_over).max() <= 1e-9 * np.abs(first.values).max()
    same_covariance = np.array_equal(np.asarray(one.relatedness), np.asarray(other.relatedness))
    return (
        bool(same_column)
        and same_covariance
        and one.size == other.size
        and one.parents(other) is not None
    )
