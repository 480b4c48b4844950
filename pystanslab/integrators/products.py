"""Z'WZ in the layout that the elimination reads, as a linear map of the rows' weights."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pystanslab.arrays import Floats, Ints
from pystanslab.codegen.fragments import Datum, Fragments
from pystanslab.design.plan import Factor, Plan
from pystanslab.integrators.sparse import SparseMatrix

Places = list[tuple[Ints, Floats]]  # for each column of Z: each row's place, and its value


@dataclass(frozen=True)
class Block:
    """A matrix of cross-products, flattened by column."""

    name: str
    shape: str  # in Stan
    columns: int
    of_weights: sparse.csr_array

    def constant(self, weights: Floats) -> Datum:
        value = (self.of_weights @ weights).reshape(self.columns, -1).T
        return Datum(f"matrix[{self.shape}]", self.name, value, "a part of Z'WZ")

    def weighted(self, weight: str) -> tuple[Fragments, str]:
        sums = SparseMatrix(
            f"map_{self.name.removeprefix('cross_')}", self.of_weights, f"gives {self.name}"
        )
        value = f"to_matrix(\n  {sums.times(weight)}, {self.shape})"
        return sums.data(), f"matrix[{self.shape}] {self.name} = {value};"


def blocks(plan: Plan, rows: Ints) -> Iterator[Block]:
    dense = list(_dense_places(plan.dense, rows))
    for stage, factor in enumerate(plan.chain):
        groups, codes = factor.grouping.size, factor.grouping.codes[rows]
        local = [each.values[rows] for f in plan.chain[stage:] for each in f.components]
        met = [(np.full(len(rows), index), values) for index, values in enumerate(local)]
        met += [(len(local) + places, values) for places, values in dense]
        height, n = groups * plan.width(stage), stage + 1
        own = [(index * height + codes, local[index]) for index in range(factor.columns)]
        products = _products(own, met, groups, height * factor.columns)
        yield Block(f"cross_{n}", f"G_{n} * (W_{n} - 1), K_{n}", factor.columns, products)
    if size := plan.dense_size:
        yield Block("cross_dense", "D, D", size, _products(dense, dense, size, size**2))


def _dense_places(factors: tuple[Factor, ...], rows: Ints) -> Iterator[tuple[Ints, Floats]]:
    first = 0
    for factor in factors:
        for component in factor.components:
            yield first + factor.grouping.codes[rows], component.values[rows]
            first += factor.grouping.size


def _products(left: Places, right: Places, stride: int, size: int) -> sparse.csr_array:
    places = np.concatenate([one + stride * other for one, _ in left for other, _ in right])
    values = np.concatenate([one * other for _, one in left for _, other in right])
    rows = len(left[0][0])
    return sparse.csr_array((values, (places, np.arange(len(places)) % rows)), shape=(size, rows))
