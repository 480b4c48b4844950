"""Adaptive quadrature over one scalar effect a group."""

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.codegen.fragments import Datum, Fragments
from pystanslab.design.components import Components
from pystanslab.integrators.group_likelihood import GroupLikelihood
from pystanslab.integrators.integrator import Integrator

# Nodes, and Newton steps towards each group's mode.
REFINEMENTS = (
    (7, 3),
    (11, 4),
    (15, 5),
    (25, 6),
    (41, 8),
    (71, 11),
    (131, 15),
    (251, 22),
    (501, 35),
)
# Rows times nodes in one program.
MAX_TERMS = 30_000_000
_MOST_HERMITE_NODES = 15
_FIRST_BISECTED = 4  # refinement; the SDs that defeat Newton's start need that many nodes anyway
_SINH_SCALE = 3.0
_METHOD = """
    Each group's effect is integrated out by adaptive quadrature. Newton's method finds its
    conditional mode and curvature, which centre and scale the nodes. The data hold the rule:
    Gauss-Hermite for few nodes, and for many, the trapezoidal rule after a sinh transformation.
"""


def _grid_step(nodes: int) -> float:
    reach = 14 if nodes <= 41 else 30  # in conditional SDs
    return 2 * _SINH_SCALE * float(np.arcsinh(reach / _SINH_SCALE)) / (nodes - 1)


def rule(nodes: int) -> tuple[Floats, Floats]:
    """Nodes and log weights for the integral of f(x) / √(2π), with f near a standard normal.

    Gauss-Hermite is best while f is nearly normal. A group of all zeros under a large SD has a
    cliff on one side and a long tail on the other, which an even grid under sinh resolves sooner.
    """
    if nodes <= _MOST_HERMITE_NODES:
        x, weights = np.polynomial.hermite_e.hermegauss(nodes)
        log_weights = np.log(weights) + x**2 / 2
    else:
        step = _grid_step(nodes)
        even = step * (np.arange(nodes) - (nodes - 1) / 2) / _SINH_SCALE
        x, log_weights = _SINH_SCALE * np.sinh(even), np.log(step * np.cosh(even))
    return x, log_weights - np.log(2 * np.pi) / 2


class Quadrature(Integrator):
    def __init__(self, conditional: GroupLikelihood, components: Components) -> None:
        self._conditional, self.components = conditional, components

    def fragments(self, refinement: int) -> Fragments:
        given, nodes = self._conditional, REFINEMENTS[refinement][0]
        x, log_weights = rule(nodes)
        data = (
            Datum("int<lower=1>", "Q", nodes, "quadrature nodes"),
            Datum("vector[Q]", "node", x, "in conditional SDs from the mode"),
            Datum("vector[Q]", "log_weight", log_weights, "includes the normal's 1 / sqrt(2 pi)"),
        )
        # Written with a vector v local to the loop, stanli gives tau a NaN gradient.
        integral = f"""
            matrix[G, Q] term;
            for (q in 1 : Q) {{
              term[ : , q] = log_weight[q] - 0.5 * square(mode + v_sd * node[q])
                + {given.log_lik.format("tau * mode + tau * v_sd * node[q]")};
            }}
            for (g in 1 : G) {{
              target += log_sum_exp(term[g]);
            }}
            target += sum(log(v_sd));
            target += {given.outside_groups};
        """
        heading = "// Likelihood, with each group's effect integrated out by adaptive quadrature"
        model = (heading, *given.setup, self._modes(), integral)
        return self._shared(refinement) + Fragments(data=data, model=model, method=(_METHOD,))

    def effects(self, refinement: int) -> Fragments:
        given, nodes = self._conditional, max(REFINEMENTS[refinement][0], 21)
        data = (
            Datum("int<lower=1>", "Q", nodes, "grid points"),
            Datum("real", "grid_step", _grid_step(nodes) / _SINH_SCALE, "before sinh is taken"),
            Datum("real", "sinh_scale", _SINH_SCALE, "the grid is sinh_scale * sinh(even)"),
        )
        draw = f"""
            effect_mode = tau * mode;
            effect_sd = tau * v_sd;
            // Pick a point of a randomly shifted grid in proportion to its weight. The pick
            // follows the conditional distribution as closely as the grid integrates it.
            vector[G] shift = to_vector(uniform_rng(rep_vector(0, G), 1)) - 0.5 * Q - 1;
            matrix[Q, G] term;
            for (q in 1 : Q) {{
              vector[G] even = grid_step * (q + shift);
              vector[G] v = mode + sinh_scale * v_sd .* sinh(even);
              term[q] = ({given.log_lik.format("tau * v")}
                         - 0.5 * square(v) + log(cosh(even)))';
            }}
            for (g in 1 : G) {{
              real even = grid_step * (categorical_logit_rng(term[ : , g]) + shift[g]);
              effect[g] = tau * (mode[g] + sinh_scale * v_sd[g] * sinh(even));
            }}
        """
        outputs = "vector[G] effect;\nvector[G] effect_mode;\nvector[G] effect_sd;"
        generated = (outputs, "{", *given.setup, self._modes(), draw, "}")
        # The integral forgives a rough mode, but here the mode is itself a result.
        return self._shared(refinement, further_steps=4) + Fragments(data=data, generated=generated)

    def _bisections(self, refinement: int) -> int:
        return (
            8 + 2 * refinement
            if self._conditional.has_limits and refinement >= _FIRST_BISECTED
            else 0
        )

    def _shared(self, refinement: int, further_steps: int = 0) -> Fragments:
        steps = REFINEMENTS[refinement][1] + further_steps
        data = (
            Datum(
                "int<lower=0>",
                "bisections",
                self._bisections(refinement),
                "for a start that is far off",
            ),
            Datum("int<lower=1>", "newton_steps", steps, "towards each group's mode"),
        )
        return self._conditional.fragments + Fragments(data=data)

    def _modes(self) -> str:
        return f"""
            // Each effect is tau * v, with v standard normal. Find the mode and curvature in v.
            vector[G] curvature = 1 + square(tau) * guess_precision;
            vector[G] mode = tau * guess_precision .* needed_move(level, guess, side) ./ curvature;
            // Bisect within 40 prior SDs of that start. Clipping 1e9 times the slope to [-1, 1]
            // takes the sign of each group's slope at once.
            for (i in 1 : bisections) {{
              {self._conditional.slopes.format("tau * mode")}
              mode += 40 * 0.5 ^ i * fmin(fmax(1e9 * (tau * slopes[ : , 1] - mode), -1), 1);
            }}
            for (i in 1 : newton_steps) {{
              {self._conditional.slopes.format("tau * mode")}
              curvature = 1 + square(tau) * slopes[ : , 2];
              vector[G] move = (tau * slopes[ : , 1] - mode) ./ curvature;
              // Full steps can diverge, so each is damped to under 2 on the scale of the link.
              mode += move .* inv_sqrt(1 + square(0.5 * tau * move));
            }}
            vector[G] v_sd = inv_sqrt(curvature);
        """

    def cost(self, refinement: int) -> int:
        passes = sum(REFINEMENTS[refinement]) + self._bisections(refinement)
        return 4 * self._conditional.rows + self._conditional.terms_per_node * passes

    def describe(self, refinement: int) -> str:
        return f"adaptive quadrature, {REFINEMENTS[refinement][0]} nodes"

    def reference_refinement(self, refinement: int) -> int:
        return next(
            r
            for r, (nodes, _) in enumerate(REFINEMENTS)
            if nodes > 1.6 * REFINEMENTS[refinement][0]
        )

    def can_refine(self, refinement: int) -> bool:
        if refinement + 2 >= len(REFINEMENTS):
            return False
        nodes = REFINEMENTS[self.reference_refinement(refinement + 1)][0]
        return nodes * self._conditional.terms_per_node <= MAX_TERMS
