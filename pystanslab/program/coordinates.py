"""Well-scaled coordinates for coefficients: b = centre + basis @ z.

A predictor near 2000, or of order 1e9, then troubles neither the optimiser nor the sampler. The
map is linear and its Jacobian is counted, so it changes no result.
"""

from dataclasses import dataclass

import numpy as np

from pystanslab.arrays import Floats, qr_factor
from pystanslab.priors.distributions import Cauchy, Normal, RealLine, StudentT
from pystanslab.program.fragments import Datum, Fragments, Parameter
from pystanslab.spec.resolve import Spec


@dataclass(frozen=True)
class Coordinates:
    dpar: str
    centre: Floats
    basis: Floats  # upper triangular
    base: Floats  # the linear predictor at z = 0, offset included
    matrix: Floats  # its change with z
    data_guess: Floats  # z as the data alone would have it
    prior_guess: Floats  # z as the given priors would have it

    @property
    def size(self) -> int:
        return len(self.centre)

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


def choose_coordinates(spec: Spec, dpar: str, priors: dict[int, RealLine]) -> Coordinates:
    """From one step of weighted least squares, with each prior as one more observation."""
    fixed = spec.design.fixed[dpar]
    values, weights = _working_response(spec, dpar)
    size = len(fixed.names)
    from_data = qr_factor(
        np.column_stack([fixed.matrix, values - fixed.offset]) * np.sqrt(weights)[:, None]
    )[:size]
    from_priors = np.zeros((size, size + 1))
    estimate = np.linalg.solve(from_data[:, :-1], from_data[:, -1])
    preferred = estimate.copy()
    for column, prior in priors.items():
        preferred[column], stiffness = _location_and_stiffness(prior)
        from_priors[column, [column, -1]] = stiffness, stiffness * preferred[column]
    triangle = qr_factor(np.vstack([from_data, from_priors]))[:size]
    triangle *= np.sign(np.diag(triangle))[:, None]
    root = triangle[:, :-1]
    basis = np.triu(np.linalg.inv(root))
    centre = basis @ triangle[:, -1]
    return Coordinates(
        dpar,
        centre,
        basis,
        base=fixed.offset + fixed.matrix @ centre,
        matrix=fixed.matrix @ basis,
        data_guess=root @ (estimate - centre),
        prior_guess=root @ (preferred - centre),
    )


def _working_response(spec: Spec, dpar: str) -> tuple[Floats, Floats]:
    """Rough values of the linear predictor, and their precisions."""
    design, residual_sd = spec.design, spec.scale.residual_sd
    y, trials = design.response.values, design.response.trials
    if dpar != "mu":  # these weights leave z in units of log sigma
        return np.full(len(y), np.log(residual_sd)), np.full(len(y), 1 / len(y))
    if design.family.name == "gaussian":
        return y, np.full(len(y), residual_sd**-2)
    return design.link.guess(y, trials)


def _location_and_stiffness(prior: RealLine) -> tuple[float, float]:
    if isinstance(prior, StudentT | Cauchy):
        return prior.loc, 1 / prior.scale
    return prior.mean if isinstance(prior, Normal) else 0.0, prior.precision**0.5
