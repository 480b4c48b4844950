"""Well-scaled coordinates for coefficients: b = centre + basis @ z.

A predictor near 2000, or of order 1e9, then troubles neither the optimiser nor the sampler. The
map is linear and its Jacobian is counted, so it changes no result.
"""

from dataclasses import dataclass

import numpy as np

from pystanslab.arrays import Floats, qr_factor
from pystanslab.codegen import regression
from pystanslab.codegen.fragments import Datum, Fragments, Parameter
from pystanslab.spec.defaults import typical_dispersion
from pystanslab.spec.resolve import Spec


@dataclass(frozen=True)
class Coordinates:
    dpar: str
    centre: Floats
    basis: Floats  # its determinant is the product of its diagonal
    base: Floats  # the linear predictor at z = 0, offset included
    matrix: Floats  # its change with z
    names: tuple[str, ...]
    on: tuple[bool, ...] | None = None  # where a switch can make each coefficient zero

    @property
    def size(self) -> int:
        return len(self.centre)

    def coefficients(self, z: Floats) -> Floats:
        return self.centre + self.basis @ z

    def position(self, coefficients: Floats) -> Floats:
        return np.linalg.solve(self.basis, coefficients - self.centre).astype(float)

    def zero_at(self, column: int) -> float:
        """The z at which a tested coefficient is zero; it depends on no other."""
        return float(-self.centre[column] / self.basis[column, column])

    def keeping(self, kept: list[int]) -> "Coordinates":
        """With the other coefficients at zero, and the same z for these."""
        held = np.array([0.0 if c in kept else self.zero_at(c) for c in range(self.size)])
        return Coordinates(
            self.dpar,
            self.coefficients(held)[kept],
            self.basis[np.ix_(kept, kept)],
            self.base + self.matrix @ held,
            self.matrix[:, kept],
            tuple(self.names[column] for column in kept),
        )

    def declaration(self) -> Fragments:
        if not self.size:
            return Fragments()
        dpar, size = self.dpar, f"K_{self.dpar}"
        value, switches = f"centre_{dpar} + basis_{dpar} * z_{dpar}", []
        if self.on is not None:
            on = np.array(self.on, dtype=float)
            switches = [
                Datum(f"vector[{size}]", f"on_{dpar}", on, "0 for those that are zero", True)
            ]
            value = f"on_{dpar} .* ({value})"
        return Fragments(
            data=(
                Datum("int<lower=1>", size, self.size, f"coefficients of {dpar}"),
                Datum(f"vector[{size}]", f"centre_{dpar}", self.centre, "a rough estimate"),
                Datum(
                    f"matrix[{size}, {size}]",
                    f"basis_{dpar}",
                    self.basis,
                    "triangular, in some order",
                ),
                *switches,
            ),
            parameters=(Parameter(f"z_{dpar}", "centred, scaled coefficients", self.size, size),),
            transformed=(f"vector[{size}] b_{dpar} = {value};  // coefficients",),
        )

    def predictor(self, size: str, base: Floats, matrix: Floats) -> tuple[Fragments, str]:
        """Data for the linear predictor on some rows, and the Stan expression for it."""
        dpar = self.dpar
        data = [Datum(f"vector[{size}]", f"base_{dpar}", base, f"offset + X * centre_{dpar}")]
        if not self.size:
            return Fragments(data=tuple(data)), f"base_{dpar}"
        data.append(Datum(f"matrix[{size}, K_{dpar}]", f"W_{dpar}", matrix, f"X * basis_{dpar}"))
        return Fragments(data=tuple(data)), f"base_{dpar} + W_{dpar} * z_{dpar}"


def choose_coordinates(spec: Spec, dpar: str) -> Coordinates:
    fixed = spec.design.fixed[dpar]
    if dpar == "mu":
        reduced = regression.reduce(*regression.working_data(spec))
    else:  # these weights leave z in units of the log dispersion
        typical = typical_dispersion(spec.design, dpar, spec.scale.residual_sd)
        columns = np.column_stack([fixed.matrix, np.log(typical) - fixed.offset])
        reduced = regression.reduce(columns, np.full(len(columns), 1 / len(columns)))
    centre, basis = regression.solve(reduced, spec.coefficients[dpar].dists)
    if tested := [c for c, prior in spec.coefficients[dpar].given.items() if prior.prob_zero]:
        basis = _one_coordinate_each(basis, tested)
    base = fixed.offset + fixed.matrix @ centre
    return Coordinates(dpar, centre, basis, base, fixed.matrix @ basis, fixed.names)


def _one_coordinate_each(basis: Floats, tested: list[int]) -> Floats:
    """Each tested coefficient gets a z of its own, and the rest follow it as a regression would."""
    order = [*tested, *(column for column in range(len(basis)) if column not in tested)]
    lower, count = qr_factor(basis[order].T).T, len(tested)
    lower *= np.sign(np.diag(lower))
    sds = np.linalg.norm(lower[:count], axis=1)
    lower[count:, :count] = lower[count:, :count] @ np.linalg.inv(lower[:count, :count]) * sds
    lower[:count, :count] = np.diag(sds)
    return lower[np.ix_(np.argsort(order), np.argsort(order))]
