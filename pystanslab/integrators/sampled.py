"""Likelihoods that are not normal, with slopes or several factors, with the effects sampled.

Each effect is its mean under the quadratics, plus a root of their covariance times standard normal
noise. Whatever the quadratics, the target integrates over the noise to the exact likelihood; good
ones leave the noise nearly independent of everything else.

The finest factor has the fewest rows a group, so its effects are the least normal. Given the
other effects its groups are independent, so each averages over mirrored pairs of its own draws.
Those are bent by cubics to the tails that a group of all zeros has, or their weights would be wild.
"""

from dataclasses import dataclass

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.codegen.fragments import Datum, Fragments, block
from pystanslab.design.components import Components, column_matrix
from pystanslab.integrators.elimination import ELIMINATION
from pystanslab.integrators.integrator import BYTES_PER_TERM, NANOSECONDS_PER_TERM, Integrator
from pystanslab.integrators.laplace import Newton
from pystanslab.integrators.rows import group_layout
from pystanslab.integrators.sparse import group_sums

_HEADING = "// Likelihood, exact once the noise in the group effects is integrated out"
_METHOD = """
    The group effects are sampled. Newton steps give a normal approximation to their conditional
    distribution, and the parameter `noise` is the effects standardised by it. Integrating the
    target over `noise` gives the exact likelihood, however good that approximation is.
"""
_ANTITHETIC = """
    The groups of factor 1 are independent given the other effects, so each averages the
    importance weights of P antithetic pairs of draws of its own effects.
"""


@dataclass(frozen=True)
class Sampled(Integrator):
    newton: Newton
    steps: int
    pairs: int
    cubics: Floats | None = None  # group, column, power: noise z becomes a·z + b·z³

    @property
    def components(self) -> Components:  # type: ignore[override]
        return self.newton.elimination.plan.components

    @property
    def noise_size(self) -> int:
        plan = self.newton.elimination.plan
        return plan.effects + sum((self.pairs - 1) * lead.effects for lead in plan.chain[:1])

    def fragments(self, refinement: int) -> Fragments:
        density = f"""
            for (g in 1 : G) {{
              target += log_sum_exp(term[g]);
            }}
            target += {self.newton.observations.constant} - G * log(2.0 * P) - half_log_det
                      - 0.5 * ({self.newton.elimination.squared_length(with_lead=False)})
                      + 0.5 * dot_self(tail(noise, Q - G * K_1)) + std_normal_lpdf(noise);
        """
        opening = Fragments(model=(_HEADING,), method=(_METHOD, ELIMINATION, _ANTITHETIC))
        return opening + self._run(density)

    def effects(self, refinement: int) -> Fragments:
        run = self._run("""
            matrix[G, 2 * P] picked = pick_rng(term, G, 2 * P);
            for (p in 1 : P) {
              u_1 += rep_matrix(picked[ : , p] - picked[ : , P + p], K_1) .* u_deviation[p];
            }
            effect = append_row(to_vector(u_1), tail(u, Q - G * K_1));
        """)
        generated = ("vector[Q] effect;", block("", *run.model))
        return Fragments((*run.functions, "pick"), run.data, run.parameters, generated=generated)

    def group_terms(self) -> Fragments:
        """Generates each group's log weights, for its draws and then their mirror images."""
        run = self._run("log_weight = term;")
        generated = ("matrix[G, 2 * P] log_weight;", block("", *run.model))
        return Fragments(run.functions, run.data, run.parameters, generated=generated)

    def _run(self, finish: str) -> Fragments:
        newton = self.newton
        lead, given = newton.elimination.plan.chain[0], newton.observations
        codes = lead.grouping.codes[given.rows]
        sums = group_sums("by_group", codes, lead.grouping.size)
        ahead, behind = (sums.times(given.log_lik.format(f"eta {s} change")) for s in "+-")
        averaged = f"""
            // Each group of factor 1 weighs P antithetic pairs of draws of its own effects.
            matrix[G, 2 * P] term;
            array[P] matrix[G, K_1] u_deviation;
            for (p in 1 : P) {{
              matrix[G, K_1] z = to_matrix(segment(noise, G * K_1 * (p - 1) + 1, G * K_1), G, K_1);
              // A cubic in z lengthens the tails. The log of its derivative enters the weight.
              matrix[G, K_1] z_cubic = z .* (linear + cubic .* square(z));
              matrix[G, K_1] v_deviation = back_substitute(U_1, z_cubic, G, K_1);
              u_deviation[p] = v_deviation * Lambda_1';
              vector[N] change = (lead_columns .* u_deviation[p][group]) * rep_vector(1, K_1);
              // The log of prior over proposal, in its even and odd parts as a function of z.
              vector[G] even = (0.5 * (square(z) - square(v_1) - square(v_deviation))
                                + log(linear + 3 * cubic .* square(z))) * rep_vector(1, K_1);
              vector[G] odd = (v_1 .* v_deviation) * rep_vector(1, K_1);
              term[ : , p] = even - odd
                + {ahead};
              term[ : , P + p] = even + odd
                + {behind};
            }}
        """
        run = newton.run(self.steps, [averaged, finish], "tail(noise, Q)", noisy_lead=False)
        columns = column_matrix(lead.components)[given.rows]
        cubics = np.tile([1.0, 0.0], (*lead.shape, 1)) if self.cubics is None else self.cubics
        data = (
            Datum("matrix[G, K_1]", "linear", cubics[:, :, 0], "widens each group's draws"),
            Datum("matrix[G, K_1]", "cubic", cubics[:, :, 1], "lengthens their tails"),
            Datum("matrix[N, K_1]", "lead_columns", columns, "the columns of factor 1"),
            Datum("int<lower=1>", "P", self.pairs, "pairs of draws for each of its groups"),
        )
        return (
            run
            + group_layout(codes, lead.grouping.size)
            + sums.data()
            + Fragments(data=data)
            + newton.elimination.noise(self.noise_size, "Q + (P - 1) * G * K_1")
        )

    @property
    def _averaged_terms(self) -> int:
        lead = self.newton.elimination.plan.chain[0]
        return self.pairs * (3 * len(self.newton.observations.rows) + 3 * lead.effects)

    def cost(self, refinement: int) -> int:
        return (
            int(self.newton.nanoseconds(self.steps) / NANOSECONDS_PER_TERM) + self._averaged_terms
        )

    def memory(self, refinement: int) -> float:
        return self.newton.memory(self.steps) + BYTES_PER_TERM * self._averaged_terms

    def describe(self, refinement: int) -> str:
        return f"sampled about their mode ({self.newton.elimination.plan})"


class SampledDense(Sampled):
    """With only related factors, no groups are independent, so there is nothing to average."""

    def fragments(self, refinement: int) -> Fragments:
        given, elimination = self.newton.observations, self.newton.elimination
        density = f"""
            target += {given.constant} + sum({given.log_lik.format("eta")}) - half_log_det
                      - 0.5 * ({elimination.squared_length()} + Q * log(2 * pi()));
        """
        run = self.newton.run(self.steps, [density], "noise")
        opening = Fragments(model=(_HEADING,), method=(_METHOD, ELIMINATION))
        return opening + run + elimination.noise(elimination.plan.effects, "Q")

    def effects(self, refinement: int) -> Fragments:
        return self.newton.normal_effects(self.steps)

    @property
    def _averaged_terms(self) -> int:
        return 0


def sampled(newton: Newton, steps: int, pairs: int) -> Sampled:
    return (Sampled if newton.elimination.plan.chain else SampledDense)(newton, steps, pairs)
