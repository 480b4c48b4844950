"""One scalar effect a group, integrated on an even grid over its whole prior.

Under a Student-t response a group's effect can have a mode at each outlier, and another at zero.
Quadrature round one mode would miss the rest, but this grid assumes nothing about their places.
"""

import numpy as np

from pystanslab.codegen.fragments import Datum, Fragments, block
from pystanslab.design.components import Components
from pystanslab.integrators.integrator import Integrator
from pystanslab.integrators.observations import Observations
from pystanslab.integrators.quadrature import MAX_TERMS
from pystanslab.integrators.rows import group_layout
from pystanslab.integrators.sparse import group_sums

# Nodes, and how many SDs they reach. Each refinement reaches further, so its check covers that too.
REFINEMENTS = tuple(
    (round(24 * 1.66**refinement), 6 * 1.13**refinement) for refinement in range(11)
)
_GOLDEN_RATIO = (1 + 5**0.5) / 2
_METHOD = """
    Each group's effect is integrated out by the trapezoidal rule, on an even grid over its whole
    prior. The integrand can have several modes, and the grid assumes nothing about their places.
"""


class EvenGrid(Integrator):
    def __init__(self, observations: Observations, components: Components) -> None:
        self._given, self.components = observations, components
        self._grouping = components[0].grouping

    def fragments(self, refinement: int) -> Fragments:
        data, terms = self._terms(refinement, "stagger")
        total = f"""
            for (g in 1 : G) {{
              target += log_sum_exp(term[g]);
            }}
            target += {self._given.constant} + G * log(spacing / sqrt(2 * pi()));
        """
        heading = "// Likelihood, with each group's effect integrated out on an even grid"
        return data + Fragments(model=(heading, *terms, total), method=(_METHOD,))

    def effects(self, refinement: int) -> Fragments:
        """With no one mode to give, `effect_mode` and `effect_sd` are the mean and SD."""
        data, terms = self._terms(refinement, "stagger")
        moments = """
            matrix[G, Q] share;
            for (g in 1 : G) {
              share[g] = exp(term[g] - log_sum_exp(term[g]));
            }
            effect_mode = tau * (share * node + stagger);
            effect_sd = tau * sqrt(fmax(share * square(node) - square(share * node), 0));
        """
        shift = "vector[G] shift = spacing * to_vector(uniform_rng(rep_vector(-0.5, G), 0.5));"
        shifted = self._terms(refinement, "shift")[1]
        draw = "effect = tau * (pick_rng(term, G, Q) * node + shift);"
        outputs = "vector[G] effect;\nvector[G] effect_mode;\nvector[G] effect_sd;"
        generated = (outputs, block("", *terms, moments), block("", shift, *shifted, draw))
        return data + Fragments(functions=("pick",), generated=generated)

    def _terms(self, refinement: int, shift: str) -> tuple[Fragments, list[str]]:
        given, (nodes, reach) = self._given, REFINEMENTS[refinement]
        codes = self._grouping.codes[given.rows]
        sums = group_sums("by_group", codes, self._grouping.size)
        spacing = 2 * reach / (nodes - 1)
        # On one grid for all, rounded responses could all lie on nodes, and fit with no sigma.
        stagger = spacing * (np.arange(self._grouping.size) * _GOLDEN_RATIO % 1 - 0.5)
        by_group, by_row = f"node[q] + {shift}", f"tau * (node[q] + {shift}[group]) .* column"
        grid = (
            Datum("vector[G]", "stagger", stagger, "moves each group's grid a little"),
            Datum("vector[N]", "column", self.components[0].values, "1 for an intercept"),
            Datum("int<lower=1>", "Q", nodes, "grid points"),
            Datum("vector[Q]", "node", np.linspace(-reach, reach, nodes), "in SDs of the effects"),
            Datum("real", "spacing", spacing, "between them"),
        )
        data = given.fragments + group_layout(codes, self._grouping.size) + sums.data()
        total = sums.times(given.log_lik.format(f"eta + {by_row}"))
        loop = block("for (q in 1 : Q) ", f"term[ : , q] = -0.5 * square({by_group})\n  + {total};")
        steps = [*given.setup, f"vector[N] eta = {given.fixed};", "matrix[G, Q] term;", loop]
        return data + Fragments(data=grid), steps

    def cost(self, refinement: int) -> int:
        return len(self._given.rows) * REFINEMENTS[refinement][0]

    def describe(self, refinement: int) -> str:
        return f"an even grid, {REFINEMENTS[refinement][0]} nodes"

    def reference_refinement(self, refinement: int) -> int:
        return refinement + 1

    def can_refine(self, refinement: int) -> bool:
        return refinement + 2 < len(REFINEMENTS) and self.cost(refinement + 2) <= MAX_TERMS
