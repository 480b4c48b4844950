"""The correlation of each residual with the next one in its group."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from pystanslab.arrays import Floats, Ints
from pystanslab.design.build import Design
from pystanslab.design.components import Components

SERIAL = "lag-1 correlation"
_MOST_ORDERS = 4  # each is a statistic, and so weakens the other checks
_LEAST_FREEDOM = 2  # in a group; with less, its residuals' correlation is fixed
_SORTED_SHARE = 0.8  # of the steps in the response that go one way


class SerialCorrelation:
    """For one grouping factor, in each order that may be that of time."""

    def __init__(self, design: Design, members: Components, roots: Floats) -> None:
        self._grouping = grouping = members[0].grouping
        columns = [roots, *(each.values * roots for each in members if not each.is_intercept)]
        self._basis, ranks = self._basis_within_groups(columns)
        has_room = grouping.sums(np.sign(roots)) - ranks >= _LEAST_FREEDOM
        rows = np.flatnonzero((roots > 0) & has_room[grouping.codes])
        self._pairs = dict(self._orders(design, members, rows)) if len(rows) else {}

    def statistics(self, residuals: Floats) -> dict[str, Floats]:
        """Each group's own level and slopes are taken out, for other statistics see those."""
        if not self._pairs:
            return {}
        residuals = residuals / np.abs(residuals).max(axis=1, keepdims=True).clip(1e-300)
        left, found = residuals - (residuals @ self._basis) @ self._basis.T, {}
        for name, (before, after) in self._pairs.items():
            one, other = left[:, before], left[:, after]
            size = np.sqrt(np.sum(one**2, axis=1) * np.sum(other**2, axis=1))
            # What is left of constant residuals is rounding error, and has no correlation.
            found[name] = np.sum(one * other, axis=1) / np.where(size > 1e-24, size, np.inf)
        return found

    def _basis_within_groups(self, columns: list[Floats]) -> tuple[sparse.csr_array, Floats]:
        """Orthonormal, and the number of its columns in each group."""
        grouping, codes = self._grouping, self._grouping.codes
        units: list[Floats] = []
        ranks = np.zeros(grouping.size)
        for column in columns:
            whole = grouping.sums(column**2)
            for unit in units:
                column = column - unit * grouping.sums(unit * column)[codes]
            squares = grouping.sums(column**2)
            ranks += (is_new := squares > 1e-20 * whole)
            units.append(column / np.sqrt(np.where(is_new, squares, np.inf))[codes])
        starts, shape = np.arange(len(codes) + 1), (len(codes), grouping.size)
        blocks = [sparse.csr_array((unit, codes, starts), shape=shape) for unit in units]
        return sparse.hstack(blocks, format="csr"), ranks

    def _orders(
        self, design: Design, members: Components, rows: Ints
    ) -> Iterator[tuple[str, Ints]]:
        """That of the table, and those of the slopes' columns and then of the fixed ones."""
        name, mean = f"{SERIAL}: {self._grouping.name}", design.fixed["mu"]
        in_table = self._neighbours(rows)
        columns = {each.columns.names[each.position]: each.values for each in members}
        columns |= dict(zip(mean.names, mean.matrix.T, strict=True))
        times = {label: x for label, x in columns.items() if self._could_be_time(x, rows)}
        # Rows sorted by the response are like their neighbours, whatever the model.
        response = design.response.values / design.response.trials.clip(1)
        is_sorted = _one_way_share(response, in_table) > _SORTED_SHARE
        is_timed = any(_one_way_share(x, in_table) == 1 for x in times.values())
        taken = []
        if is_timed or not is_sorted:
            taken.append(in_table)
            yield name, in_table
        if is_sorted:  # nor may it settle a column's ties
            rows = np.random.default_rng(0).permutation(rows)
        for label, column in times.items():
            if len(taken) < _MOST_ORDERS and all(_one_way_share(column, x) < 1 for x in taken):
                taken.append(self._neighbours(rows, column))
                yield f"{name}, by {label}", taken[-1]

    def _neighbours(self, rows: Ints, time: Floats | None = None) -> Ints:
        """Two rows of places: each but the last of its group, and the one that follows it."""
        codes = self._grouping.codes
        order = rows[np.lexsort([codes[rows]] if time is None else [time[rows], codes[rows]])]
        pairs = np.stack([order[:-1], order[1:]])
        return pairs[:, codes[pairs[0]] == codes[pairs[1]]]

    def _could_be_time(self, column: Floats, rows: Ints) -> bool:
        """Whether it has three values or more in a typical group, as a factor's column has not."""
        before, after = column[self._neighbours(rows, column)]
        groups = len(rows) - len(before)
        return bool(np.sum(before != after) > 1.5 * groups)


def _one_way_share(values: Floats, pairs: Ints) -> float:
    """Of the steps between neighbours that are not ties, the share in the commoner direction."""
    before, after = values[pairs]
    rises, falls = int(np.sum(after > before)), int(np.sum(after < before))
    return max(rises, falls) / max(rises + falls, 1)
