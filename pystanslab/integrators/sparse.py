"""Sparse matrices as Stan data.

Stan's own sparse product takes time that grows as the square of the rows on the embedded engine,
and differences of a running total lose the small sums when others are large.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pystanslab.arrays import Ints
from pystanslab.codegen.fragments import Datum, Fragments

_CLASSES_A_DOUBLING = 2  # of row lengths; more classes need less padding


@dataclass(frozen=True)
class SparseMatrix:
    name: str
    matrix: sparse.sparray
    comment: str

    @property
    def arguments(self) -> str:
        return ", ".join(f"{self.name}_{part}" for part in ("value", "column", "runs", "place"))

    def times(self, vector: str) -> str:
        return f"sparse_times({self.arguments}, {vector})"

    def data(self) -> Fragments:
        matrix = sparse.csr_array(self.matrix, copy=True)
        matrix.eliminate_zeros()
        lengths = np.diff(matrix.indptr)
        filled = np.flatnonzero(lengths)
        classes = np.ceil(_CLASSES_A_DOUBLING * np.log2(lengths[filled]))
        members = [filled[classes == each] for each in np.unique(classes)]
        runs = [(len(rows), int(lengths[rows].max())) for rows in members]
        values, columns = [], []
        for rows, (_, width) in zip(members, runs, strict=True):
            step = np.arange(width)[:, None]
            entries = matrix.indptr[rows] + np.minimum(step, lengths[rows] - 1)
            values.append((matrix.data[entries] * (step < lengths[rows])).ravel())
            columns.append(matrix.indices[entries].ravel() + 1)
        place = np.ones(len(lengths), dtype=np.int64)
        place[np.concatenate(members)] = np.arange(len(filled)) + 2
        name, size = self.name, [sum(map(len, values)), len(runs), len(place)]
        data = (
            Datum("array[3] int", f"{name}_size", size, f"{name} {self.comment}"),
            Datum(
                f"vector[{name}_size[1]]", f"{name}_value", np.concatenate(values), "its entries"
            ),
            Datum(
                f"array[{name}_size[1]] int",
                f"{name}_column",
                np.concatenate(columns),
                "each entry's column",
            ),
            Datum(
                f"array[{name}_size[2], 2] int",
                f"{name}_runs",
                np.array(runs),
                "rectangles of rows",
            ),
            Datum(f"array[{name}_size[3]] int", f"{name}_place", place, "of each row"),
        )
        return Fragments(functions=("sparse",), data=data)


def group_sums(name: str, codes: Ints, groups: int) -> SparseMatrix:
    ones = (np.ones(len(codes)), (codes, np.arange(len(codes))))
    return SparseMatrix(name, sparse.coo_array(ones, (groups, len(codes))), "sums within groups")
