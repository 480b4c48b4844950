"""Stan statements for the correlation matrix of one random term."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

from pystanslab.arrays import Bools, Floats, Ints
from pystanslab.codegen.fragments import Datum, Fragments, Parameter
from pystanslab.priors.distributions import LKJ
from pystanslab.priors.laws import lkj_log_volume

CENTRED = "_centred"  # ends the name of what the priors describe in a coding of their own


@dataclass(frozen=True)
class Correlation(ABC):
    """Stan holds a coordinate for each entry below the diagonal of its Cholesky factor."""

    name: str
    components: tuple[str, ...]
    prior: LKJ | None
    absent: tuple[str, ...] = ()  # components that are switched off, with coordinates of 0
    coding: Floats | None = None  # takes the effects that the priors describe to the formula's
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
            data=self._constants() + self.coding_data(),
            parameters=(
                Parameter(self.parameter, f"coordinates of {self.name}", count, str(count)),
            ),
            transformed=(
                f"{matrix} {self.root} = {self.function}({self.parameter}, {size});",
                f"{matrix} {self.name} = {self.root} * {self.root}';  // correlations",
            ),
        )

    def coding_data(self) -> tuple[Datum, ...]:
        """Without the intercept, the slopes turn about the formula's own origin."""
        if self.coding is None:
            return ()
        matrix = self.coding * ~np.isin(self.components, self.absent)[:, None]
        comment = "a matrix that takes the centred effects to the formula's"
        kind = f"vector[{matrix.size}]"
        return (Datum(kind, f"coding_{self.name}", matrix.ravel("F"), comment, True),)

    def in_formula_coding(self, sds: list[str]) -> Fragments:
        name, size = self.name.removesuffix(CENTRED), self.size
        statements = f"""
            // The same, with the formula's own origin and contrasts.
            matrix[{size}, {size}] covariance_{name} = tcrossprod(
              {coding_matrix(self.name, size)} * diag_matrix([{", ".join(sds)}]') * {self.root});
            matrix[{size}, {size}] {name} = covariance_{name}
              ./ sqrt(diagonal(covariance_{name}) * diagonal(covariance_{name})');
        """
        own = (
            f"real {sd.removesuffix(CENTRED)} = sqrt(covariance_{name}[{n}, {n}]);"
            for n, sd in enumerate(sds, start=1)
            if sd.endswith(CENTRED)
        )
        return Fragments(generated=(statements, *own))

    @property
    def _exponents(self) -> tuple[Bools, Floats]:
        """Which coordinates are in use, and for each, (components after its column - 1) / 2."""
        kept, (rows, columns) = ~np.isin(self.components, self.absent), self.entries
        used = kept[rows] & kept[columns]
        return used, used * (kept.sum() - np.cumsum(kept)[columns] - 1) / 2

    def _constants(self) -> tuple[Datum, ...]:
        if self.prior is None:
            return ()
        used = self._exponents[0]
        volume = lkj_log_volume(self.prior, int(np.sum(~np.isin(self.components, self.absent))))
        volume += np.sum(~used) * math.log(2 / math.pi) / 2  # cancels their part of the Jacobian
        return (Datum("real", f"{self.name}_log_volume", volume, "normalises its prior", True),)

    def prior_argument(self) -> Fragments:
        assert self.prior is not None
        eta = Datum("real<lower=0>", f"{self.name}_eta", self.prior.eta, "of its LKJ prior")
        return Fragments(data=(eta,), notation=(f"{self.name} ~ LKJ({eta.name})",))

    def density(self) -> Fragments:
        if self.prior is None:
            return Fragments()
        name = self.name
        return self.prior_argument() + Fragments(
            model=(
                "// 1e-300 keeps the log determinant finite at a singular matrix.",
                f"target += ({name}_eta - 1) * sum(log(square(diagonal({self.root})) + 1e-300))\n"
                f"          - {name}_log_volume;  // LKJ",
            ),
        )


def coding_matrix(correlation: str, size: int) -> str:
    return f"to_matrix(coding_{correlation}, {size}, {size})"


class PartialCorrelations(Correlation):
    """One to one with the matrices, as a density needs."""

    function = "root_from_partials"

    def _coordinates(self, root: Floats) -> Floats:
        remaining = np.sqrt(np.cumsum(root[:, ::-1] ** 2, axis=1)[:, ::-1])
        return np.sqrt(2) * special.erfinv(root[self.entries] / remaining[self.entries])

    def _constants(self) -> tuple[Datum, ...]:
        values, comment = self._exponents[1], "(components after each one's column - 1) / 2"
        powers = Datum(f"vector[{len(values)}]", f"{self.name}_powers", values, comment, True)
        return (*super()._constants(), powers)

    def jacobian(self) -> Fragments:
        w, powers = self.parameter, f"{self.name}_powers"
        return Fragments(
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
