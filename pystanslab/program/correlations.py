"""Stan statements for the correlation matrix of one random term."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

from pystanslab.arrays import Floats, Ints
from pystanslab.priors.distributions import LKJ
from pystanslab.program.fragments import Datum, Fragments, Parameter


@dataclass(frozen=True)
class Correlation(ABC):
    """Stan holds a coordinate for each entry below the diagonal of its Cholesky factor."""

    name: str
    components: tuple[str, ...]
    prior: LKJ | None
    function: ClassVar[str]

    @property
    def parameter(self) -> str:
        return f"w_{self.name}"

    @property
    def root(self) -> str:
        return f"L_{self.name}"

    @property
    def size(self) -> int:
        return len(self.components)

    @property
    def entries(self) -> tuple[Ints, Ints]:
        """The row and column of each coordinate."""
        rows, columns = np.tril_indices(self.size, -1)
        return rows, columns

    def position(self, covariance: Floats) -> Floats:
        """The coordinates for this covariance matrix's correlations, which may be singular."""
        sds = np.sqrt(np.diag(covariance))
        root = np.linalg.cholesky(covariance / np.outer(sds, sds) + 1e-13 * np.eye(self.size))
        return self._coordinates(root)

    @abstractmethod
    def _coordinates(self, root: Floats) -> Floats: ...

    def declaration(self) -> Fragments:
        size, count, matrix = self.size, len(self.entries[0]), f"matrix[{self.size}, {self.size}]"
        return Fragments(
            functions=(self.function,),
            parameters=(
                Parameter(self.parameter, f"coordinates of {self.name}", count, str(count)),
            ),
            transformed=(
                f"{matrix} {self.root} = {self.function}({self.parameter}, {size});",
                f"{matrix} {self.name} = {self.root} * {self.root}';  // correlations",
            ),
        )

    def density(self) -> Fragments:
        if self.prior is None:
            return Fragments()
        name, after = self.name, self.size - 1 - self.entries[1]
        # Under LKJ the partial correlations are independent, each a beta stretched over (-1, 1).
        shapes = self.prior.eta + (after - 1) / 2
        volume = float(np.sum((2 * shapes - 1) * np.log(2) + special.betaln(shapes, shapes)))
        return Fragments(
            data=(
                Datum("real<lower=0>", f"{name}_eta", self.prior.eta, "of its LKJ prior"),
                Datum("real", f"{name}_log_volume", volume, "normalises that prior"),
            ),
            model=(
                f"target += ({name}_eta - 1) * sum(log(square(diagonal({self.root})) + 1e-300))\n"
                f"          - {name}_log_volume;  // LKJ",
            ),
        )


class PartialCorrelations(Correlation):
    """One to one with the matrices, as a density needs."""

    function = "root_from_partials"

    def _coordinates(self, root: Floats) -> Floats:
        remaining = np.sqrt(np.cumsum(root[:, ::-1] ** 2, axis=1)[:, ::-1])
        return np.sqrt(2) * special.erfinv(root[self.entries] / remaining[self.entries])

    def jacobian(self) -> Fragments:
        w, powers = self.parameter, f"{self.name}_powers"
        values = (self.size - 2 - self.entries[1]) / 2
        return Fragments(
            data=(Datum(f"vector[{len(values)}]", powers, values, "(size - 1 - column) / 2"),),
            model=(
                f"target += std_normal_lpdf({w}) + rows({w}) * log(2)\n"
                f"          + dot_product({powers}, log(unexplained({w})));  // Jacobian",
            ),
        )


class SpherePoints(Correlation):
    """A singular matrix, which is a common optimum, is an ordinary point in these."""

    function = "root_from_spheres"

    def _coordinates(self, root: Floats) -> Floats:
        return (root / (1 + np.diag(root))[:, None])[self.entries]
