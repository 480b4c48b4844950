"""Gaussian likelihoods with slopes or several factors, whose effects integrate out exactly."""

import functools
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from pystanslab.arrays import Floats, qr_factor
from pystanslab.codegen.coordinates import Coordinates
from pystanslab.codegen.fragments import Datum, Fragments, block
from pystanslab.design.build import Design
from pystanslab.design.components import effects_matrix
from pystanslab.integrators.elimination import ELIMINATION, Elimination
from pystanslab.integrators.gaussian import residual_columns, residual_of
from pystanslab.integrators.integrator import NANOSECONDS_PER_TERM, Integrator
from pystanslab.integrators.products import blocks
from pystanslab.integrators.rows import row_count
from pystanslab.integrators.sparse import SparseMatrix

_MOST_CANCELLED = 1e8  # a sum of squares over sigma², of which 16 figures are kept
_METHOD = """
    The group effects are integrated out exactly. The rows are jointly normal, and their density
    needs only the log determinant of A and the penalised residual sum of squares. Where
    sigma is constant, the effects and residuals below are in units of sigma.
"""


class GaussianBlocks(Integrator):
    """With constant weights the cross-products are data, and the cost is free of the rows."""

    def __init__(
        self, design: Design, coordinates: dict[str, Coordinates], elimination: Elimination
    ) -> None:
        self._design, self._coordinates, self._elimination = design, coordinates, elimination
        self._rows, self.components = len(design.frame.rows), elimination.plan.components
        self._is_constant = design.has_constant_weights
        se = design.response.se
        self._unit, self._scales = ("sigma", np.ones(self._rows)) if se is None else ("1", 1 / se)
        cancels = self._rows > _MOST_CANCELLED * design.residual_ratio**2
        self._by_row = not self._is_constant or (cancels and not elimination.plan.is_rotated)

    def fragments(self, refinement: int) -> Fragments:
        heading = "// Likelihood, with the group effects integrated out exactly"
        density = "target += -0.5 * (N * log(2 * pi()) + penalised_rss) - log_scale - half_log_det;"
        explained = self._elimination.explained()
        squares = self._squares_by_row() if self._by_row else self._squares_by_difference(explained)
        opening = Fragments(model=(heading,), method=(_METHOD, ELIMINATION))
        return opening + self._factorised() + squares + Fragments(model=(density,))

    def _squares_by_difference(self, explained: str) -> Fragments:
        factor = qr_factor(self._columns * self._scales[:, None])
        comment = "QR factor of the residual at centre_mu, which keeps its sum of squares"
        data, residual = residual_of("factor", "R", factor, comment)
        size = Datum("int<lower=1>", "R", len(factor), "rows of the factor")
        whole = f"real rss = dot_self(({residual}) / {self._unit});"
        return Fragments(
            data=(size, *data.data), model=(whole, f"real penalised_rss = rss - {explained};")
        )

    def guard(self) -> Fragments:
        """With one record a group the likelihood stays level as sigma shrinks to zero."""
        if self._by_row or not self._design.has_effect_for_each_row:
            return Fragments()
        penalty = """
            // As sigma vanishes, rounding in penalised_rss could raise the density without bound.
            // It is under 1e-13 of rss, so this outweighs it and is otherwise negligible.
            target += -1e-13 * rss;
        """
        return Fragments(model=(penalty,))

    def _squares_by_row(self) -> Fragments:
        """Nothing large cancels here, as it does in the difference when sigma is tiny."""
        elimination, comment = self._elimination, "holds the columns of the effects"
        effects = SparseMatrix("Z", effects_matrix(self.components), comment)
        fragments, misfit = effects.data(), f"(residual - {effects.times('u')}) .* sqrt(weight)"
        if self._design.has_constant_sigma:
            data, residual = residual_of("row", "N", self._columns, "residuals at centre_mu")
            fragments, misfit = fragments + data, f"({residual}) / sigma - {effects.times('u')}"
        squares = f"real penalised_rss = {elimination.squared_length()}\n  + dot_self({misfit});"
        return (
            fragments + elimination.solver() + Fragments(model=(*elimination.solution(), squares))
        )

    def effects(self, refinement: int) -> Fragments:
        given, elimination = self._factorised() + self._elimination.solver(), self._elimination
        unit = f"{self._unit} * " * self._is_constant
        steps = block("", *given.model, *elimination.solution("noise"), f"effect = {unit}u;")
        return elimination.noise(elimination.plan.effects, "Q") + Fragments(
            given.functions,
            given.data,
            generated=("vector[Q] effect;", steps),
        )

    def _factorised(self) -> Fragments:
        constant, elimination = self._is_constant, self._elimination
        sums = self._constant_sums() if constant else self._weighted_sums()
        steps = (*elimination.roots(self._unit * constant), *elimination.factorisation())
        return row_count(self._rows) + elimination.layout() + sums + Fragments(model=steps)

    def _constant_sums(self) -> Fragments:
        plan, weights = self._elimination.plan, self._scales**2
        scores = effects_matrix(self.components).T @ (self._columns * weights[:, None])
        products = [each.constant(weights) for each in blocks(plan, np.arange(self._rows))]
        if plan.is_rotated:
            levels, basis = self._rotation
            others = products[0].value.reshape(-1, len(levels))[1:] @ basis
            products[0] = replace(products[0], value=np.append(levels, others)[:, None])
            scores[: len(levels)] = basis.T @ scores[: len(levels)]
        data, score = residual_of("score", "Q", scores, "Z'W times the residual at centre_mu")
        model = (f"vector[Q] score = ({score}) / {self._unit};",)
        return self._log_scale() + Fragments(data=(*products, *data.data), model=model)

    def _log_scale(self) -> Fragments:
        total = -np.log(self._scales).sum()
        known = Datum("real", "log_errors", total, "of any known errors, summed")
        model = f"real log_scale = N * log({self._unit}) + log_errors;"
        return Fragments(data=(known,), model=(model,))

    @functools.cached_property
    def _rotation(self) -> tuple[Floats, Floats]:
        """A root B of the known covariance for which B'Z'WZB is diagonal: that diagonal, and B."""
        grouping = self._elimination.plan.chain[0].grouping
        assert grouping.relatedness is not None
        roots = np.sqrt(grouping.sums(self._scales**2))
        levels, axes = np.linalg.eigh(grouping.relatedness * np.outer(roots, roots))
        levels = levels.clip(0)
        return levels, axes * np.sqrt(levels) / roots[:, None]

    def restore(self, effects: Floats) -> Floats:
        if not self._elimination.plan.is_rotated:
            return effects
        basis = self._rotation[1]
        return np.concatenate(
            [effects[..., : len(basis)] @ basis.T, effects[..., len(basis) :]], axis=-1
        )

    @property
    def _columns(self) -> Floats:
        return residual_columns(self._design, self._coordinates["mu"])

    def _weighted_sums(self) -> Fragments:
        sigma = self._coordinates["sigma"]
        mean_data, residual = residual_of("row", "N", self._columns, "residuals at centre_mu")
        sigma_data, log_sigma = sigma.predictor("N", sigma.base, sigma.matrix)
        transposed = SparseMatrix("Zt", effects_matrix(self.components).T, "is Z'")
        model = f"""
            vector[N] residual = {residual};
            vector[N] log_sigma = {log_sigma};
            vector[N] weight = exp(-2 * log_sigma);
            real log_scale = sum(log_sigma);
            vector[Q] score = {transposed.times("weight .* residual")};
        """
        fragments = mean_data + sigma_data + transposed.data() + Fragments(model=(model,))
        for each in blocks(self._elimination.plan, np.arange(self._rows)):
            data, statement = each.weighted("weight")
            fragments += data + Fragments(model=(statement,))
        return fragments

    def probes(self) -> Iterable[slice]:
        return self._elimination.probes()

    def cost(self, refinement: int) -> int:
        return int(self._elimination.plan.nanoseconds(self._summed_rows) / NANOSECONDS_PER_TERM)

    def memory(self, refinement: int) -> float:
        return self._elimination.plan.memory(self._summed_rows, eliminations=1)

    @property
    def _summed_rows(self) -> int:
        return self._rows if self._by_row else 0

    def describe(self, refinement: int) -> str:
        return f"exact ({self._elimination.plan})"
