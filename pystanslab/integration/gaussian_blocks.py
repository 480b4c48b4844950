"""Gaussian likelihoods with slopes or several factors, whose effects integrate out exactly."""

from collections.abc import Iterable

import numpy as np

from pystanslab.arrays import qr_factor
from pystanslab.design.build import Design
from pystanslab.design.components import effects_matrix
from pystanslab.integration.elimination import Elimination
from pystanslab.integration.gaussian import residual_columns, residual_of
from pystanslab.integration.likelihood import NANOSECONDS_PER_TERM, Likelihood
from pystanslab.integration.products import blocks
from pystanslab.integration.rows import row_count
from pystanslab.integration.sparse import SparseMatrix
from pystanslab.program.coordinates import Coordinates
from pystanslab.program.fragments import Datum, Fragments, block


class GaussianBlocks(Likelihood):
    """With a constant sigma the cross-products are data, and the cost is free of the rows."""

    def __init__(
        self, design: Design, coordinates: dict[str, Coordinates], elimination: Elimination
    ) -> None:
        self._design, self._coordinates, self._elimination = design, coordinates, elimination
        self._rows, self.components = len(design.frame.rows), elimination.plan.components

    def fragments(self, rung: int) -> Fragments:
        given = self._factorised()
        heading = "// Likelihood, with the group effects integrated out exactly"
        density = """
            target += -0.5 * (N * log(2 * pi()) + squares - explained) - log_scale - half_log_det;
        """
        return Fragments(given.functions, given.data, model=(heading, *given.model, density))

    def effects(self, rung: int) -> Fragments:
        given, elimination = self._factorised(), self._elimination
        unit = "sigma * " * self._design.has_constant_sigma
        steps = block("", *given.model, *elimination.solution("noise"), f"effect = {unit}u;")
        return elimination.noise(elimination.plan.effects, "Q") + Fragments(
            (*given.functions, "back_substitute"),
            given.data,
            generated=("vector[Q] effect;", steps),
        )

    def _factorised(self) -> Fragments:
        constant, elimination = self._design.has_constant_sigma, self._elimination
        sums = self._constant_sums() if constant else self._weighted_sums()
        steps = (*elimination.roots("sigma" * constant), *elimination.factorisation())
        return row_count(self._rows) + elimination.layout() + sums + Fragments(model=steps)

    def _constant_sums(self) -> Fragments:
        columns = residual_columns(self._design, self._coordinates["mu"])
        factor = qr_factor(columns)
        comment = "QR factor of the residual at centre_mu, which keeps its sum of squares"
        factor_data, residual = residual_of("factor", "R", factor, comment)
        scores = effects_matrix(self.components).T @ columns
        score_data, score = residual_of("score", "Q", scores, "Z' times that residual")
        data = (
            Datum("int<lower=1>", "R", len(factor), "rows of the factor"),
            *(each.constant() for each in blocks(self._elimination.plan, np.arange(self._rows))),
        )
        model = f"""
            real log_scale = N * log(sigma);
            real squares = dot_self(({residual}) / sigma);
            vector[Q] score = ({score}) / sigma;
        """
        return Fragments(data=data, model=(model,)) + factor_data + score_data

    def _weighted_sums(self) -> Fragments:
        sigma, columns = (
            self._coordinates["sigma"],
            residual_columns(self._design, self._coordinates["mu"]),
        )
        mean_data, residual = residual_of("row", "N", columns, "residuals at centre_mu")
        sigma_data, log_sigma = sigma.predictor("N", sigma.base, sigma.matrix)
        transposed = SparseMatrix("Zt", effects_matrix(self.components).T, "is Z'")
        model = f"""
            vector[N] residual = {residual};
            vector[N] log_sigma = {log_sigma};
            vector[N] weight = exp(-2 * log_sigma);
            real log_scale = sum(log_sigma);
            real squares = dot_product(weight, square(residual));
            vector[Q] score = {transposed.times("weight .* residual")};
        """
        fragments = mean_data + sigma_data + transposed.data() + Fragments(model=(model,))
        for each in blocks(self._elimination.plan, np.arange(self._rows)):
            data, statement = each.weighted("weight")
            fragments += data + Fragments(model=(statement,))
        return fragments

    def probes(self) -> Iterable[slice]:
        return self._elimination.probes()

    def cost(self, rung: int) -> int:
        return int(self._elimination.plan.nanoseconds(self._summed_rows) / NANOSECONDS_PER_TERM)

    def memory(self, rung: int) -> float:
        return self._elimination.plan.memory(self._summed_rows, eliminations=1)

    @property
    def _summed_rows(self) -> int:
        return 0 if self._design.has_constant_sigma else self._rows

    def describe(self, rung: int) -> str:
        return f"exact ({self._elimination.plan})"
