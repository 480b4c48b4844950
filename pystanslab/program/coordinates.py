"""Well-scaled coordinates for coefficients: b = centre + basis @ z.

A predictor near 2000, or of order 1e9, then troubles neither the optimiser nor the sampler. The
map is linear and its Jacobian is counted, so it changes no result.
"""

from dataclasses import dataclass

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.program import regression
from pystanslab.program.fragments import Datum, Fragments, Parameter
from pystanslab.spec.resolve import Spec


@dataclass(frozen=True)
class Coordinates:
    dpar: str
    centre: Floats
    basis: Floats  # upper triangular
    base: Floats  # the linear predictor at z = 0, offset included
    matrix: Floats  # its change with z

    @property
    def size(self) -> int:
        return len(self.centre)

    def coefficients(self, z: Floats) -> Floats:
        return self.centre + self.basis @ z

    def position(self, coefficients: Floats) -> Floats:
        return np.linalg.solve(self.basis, coefficients - self.centre).astype(float)

    def declaration(self) -> Fragments:
        if not self.size:
            return Fragments()
        dpar, size = self.dpar, f"K_{self.dpar}"
        return Fragments(
            data=(
                Datum("int<lower=1>", size, self.size, f"coefficients of {dpar}"),
                Datum(f"vector[{size}]", f"centre_{dpar}", self.centre, "a rough estimate"),
                Datum(f"matrix[{size}, {size}]", f"basis_{dpar}", self.basis, "upper triangular"),
            ),
            parameters=(Parameter(f"z_{dpar}", "centred, scaled coefficients", self.size, size),),
            transformed=(
                f"vector[{size}] b_{dpar} = centre_{dpar} + basis_{dpar} * z_{dpar};"
                "  // coefficients",
            ),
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
    else:  # these weights leave z in units of log sigma
        columns = np.column_stack([fixed.matrix, np.log(spec.scale.residual_sd) - fixed.offset])
        reduced = regression.reduce(columns, np.full(len(columns), 1 / len(columns)))
    centre, basis = regression.solve(reduced, spec.coefficients[dpar].dists)
    return Coordinates(
        dpar, centre, basis, fixed.offset + fixed.matrix @ centre, fixed.matrix @ basis
    )
