"""Likelihoods that are not normal, with slopes or several factors, by Laplace's approximation."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.codegen.fragments import Datum, Fragments, block
from pystanslab.design.build import Design
from pystanslab.design.components import effects_matrix
from pystanslab.design.working import open_sides, working_response
from pystanslab.integrators.elimination import ELIMINATION, Elimination
from pystanslab.integrators.integrator import NANOSECONDS_PER_TERM, Integrator
from pystanslab.integrators.observations import Observations
from pystanslab.integrators.products import blocks
from pystanslab.integrators.sparse import SparseMatrix

# Neighbours differ in parity, so that steps which swing back and forth cannot seem to agree.
NEWTON_STEPS = (3, 4, 7, 10, 15, 22, 33, 50)
_METHOD = """
    The group effects are integrated out approximately, by Laplace's method. A fixed number of
    Newton steps (penalised iteratively reweighted least squares) finds their conditional mode.
"""


@dataclass(frozen=True)
class Quadratics:
    """A quadratic stand-in for each row's log-likelihood, as a function of its linear predictor."""

    anchor: Floats
    slope: Floats  # at the anchor
    weight: Floats  # minus the second derivative
    side: Floats  # the anchor follows the fixed part of the predictor in this direction, if any


def rough_quadratics(design: Design, observations: Observations) -> Quadratics:
    rows, response = observations.rows, design.response
    anchor, precision = (each[rows] for each in working_response(design))
    weight = precision * observations.trials / response.trials[rows]
    sides = open_sides(design, response.values, response.trials)[rows]
    return Quadratics(anchor, np.zeros(len(rows)), weight, sides)


@dataclass(frozen=True)
class Newton:
    """Statements that move the quadratics towards the effects' conditional mode.

    Under the quadratics the effects are normal, and an elimination gives their mean and root.
    """

    observations: Observations
    elimination: Elimination
    start: Quadratics
    longest_move: float = 2.0  # of an anchor, in one step

    def run(
        self, steps: int, finish: Iterable[str], noise: str | None, *, noisy_lead: bool = True
    ) -> Fragments:
        """Its model block ends with `finish`, which sees the last elimination and `eta`."""
        given, elimination = self.observations, self.elimination
        effects = effects_matrix(elimination.plan.components)[given.rows]
        forward = SparseMatrix("Z", effects, "holds the columns of the effects")
        transposed = SparseMatrix("Zt", effects.T, "is Z'")
        weighted = [each.weighted("weight") for each in blocks(elimination.plan, given.rows)]
        move = f"""
            // A Newton step, damped to under longest_move, since full steps can diverge.
            vector[N] move = eta - eta_0;
            eta_0 += move .* inv_sqrt(1 + square(move / longest_move));
            matrix[N, 2] slopes = {given.slopes.format("eta_0")};
            slope = slopes[ : , 1];
            weight = slopes[ : , 2];
        """
        loop = block(
            "for (pass in 0 : newton_steps) ",
            f"vector[Q] score = {transposed.times('slope + weight .* (eta_0 - fixed)')};",
            *(statement for _, statement in weighted),
            *elimination.factorisation(),
            *[f"vector[Q] shift = (pass == newton_steps) * {noise};"] * bool(noise),
            *elimination.solution(noise and "shift", noisy_lead=noisy_lead),
            f"vector[N] eta = fixed + {forward.times('u')};",
            block("if (pass < newton_steps) ", move) + block(" else ", *finish),
        )
        weight = "first_weight;"
        if given.most_weight:
            weight = f"fmin(first_weight, {given.most_weight});  // caps only zero counts"
        setup = f"""
            vector[N] fixed = {given.fixed};
            // Each row's log-likelihood is expanded to second order about eta_0, which makes the
            // effects normal. The expansion has this slope, and its curvature is minus the weight.
            vector[N] eta_0 = fixed + needed_move(fixed, first_eta_0, side);
            vector[N] slope = first_slope;
            vector[N] weight = {weight}
        """
        own = Fragments(
            functions=("needed_move",),
            data=(
                Datum("int<lower=0>", "newton_steps", steps, "moves of the quadratics"),
                Datum("real", "longest_move", self.longest_move, "in each of them"),
                Datum("vector[N]", "first_eta_0", self.start.anchor, "where each quadratic starts"),
                Datum("vector[N]", "first_slope", self.start.slope, "its slope there"),
                Datum("vector[N]", "first_weight", self.start.weight, "minus its curvature"),
                Datum("vector[N]", "side", self.start.side, "-1 if all zero, 1 if all successes"),
            ),
            model=(*given.setup, *elimination.roots(), setup, loop),
        )
        maps = sum((data for data, _ in weighted), forward.data() + transposed.data())
        return given.fragments + elimination.layout() + elimination.solver() + maps + own

    def normal_effects(self, steps: int) -> Fragments:
        """Also generates each row's linear predictor and the slopes of its log-likelihood."""
        slopes = self.observations.slopes.format("eta")
        finish = ("effect = u;", f"expansion = append_col(eta, {slopes});")
        run, elimination = self.run(steps, finish, "noise"), self.elimination
        generated = ("vector[Q] effect;", "matrix[N, 3] expansion;", block("", *run.model))
        noise = elimination.noise(elimination.plan.effects, "Q")
        return noise + Fragments(run.functions, run.data, generated=generated)

    def nanoseconds(self, steps: int) -> float:
        plan, rows = self.elimination.plan, len(self.observations.rows)
        each_pass = rows * (16 * len(plan.components) + 25)
        return (steps + 1) * each_pass + plan.nanoseconds(0) + steps * plan.nanoseconds(rows)

    def memory(self, steps: int) -> float:
        return self.elimination.plan.memory(len(self.observations.rows), eliminations=steps + 1)


class Laplace(Integrator):
    """It serves `fit()`, and maps a posterior before sampling. It is never reported as evidence."""

    is_approximate = True

    def __init__(self, newton: Newton) -> None:
        self.newton, self.components = newton, newton.elimination.plan.components

    def fragments(self, refinement: int) -> Fragments:
        log_lik = self.newton.observations.log_lik.format("eta")
        density = f"""
            target += {self.newton.observations.constant} + sum({log_lik}) - half_log_det
                      - 0.5 * ({self.newton.elimination.squared_length()});
        """
        heading = "// Likelihood, by Laplace's approximation at the mode of the group effects"
        opening = Fragments(model=(heading,), method=(_METHOD, ELIMINATION))
        return opening + self.newton.run(NEWTON_STEPS[refinement], [density], None)

    def effects(self, refinement: int) -> Fragments:
        return self.newton.normal_effects(NEWTON_STEPS[refinement])

    def probes(self) -> Iterable[slice]:
        return self.newton.elimination.probes()

    def cost(self, refinement: int) -> int:
        return int(self.newton.nanoseconds(NEWTON_STEPS[refinement]) / NANOSECONDS_PER_TERM)

    def memory(self, refinement: int) -> float:
        return self.newton.memory(NEWTON_STEPS[refinement])

    def describe(self, refinement: int) -> str:
        return f"Laplace's approximation ({self.newton.elimination.plan})"

    def reference_refinement(self, refinement: int) -> int:
        return refinement + 1

    def can_refine(self, refinement: int) -> bool:
        return refinement + 2 < len(NEWTON_STEPS)
