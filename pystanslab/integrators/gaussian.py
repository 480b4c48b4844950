"""Gaussian likelihoods with at most a random intercept, which integrates out exactly."""

import numpy as np

from pystanslab.arrays import Floats, qr_factor
from pystanslab.codegen.coordinates import Coordinates
from pystanslab.codegen.fragments import Datum, Fragments
from pystanslab.design.build import Design
from pystanslab.design.components import Component
from pystanslab.integrators.integrator import Integrator
from pystanslab.integrators.rows import group_layout, row_count
from pystanslab.integrators.sparse import group_sums

_BY_STRATA = """
    The group effects are integrated out exactly. The rows split into independent strata: contrasts
    within groups, of variance sigma^2, and the scaled means of the groups of each size n, of
    variance sigma^2 + n tau^2. The data hold only QR factors of the strata, which keep their sums
    of squares.
"""
_BY_ROWS = """
    The group effects are integrated out exactly. A group's rows are jointly normal with covariance
    diag(sigma^2) + tau^2 1 1', whose inverse and determinant are in closed form (Sherman-Morrison).
"""
_EFFECTS = """
    // Given the parameters, each group's effect is normal.
    vector[G] effect_sd = tau * inv_sqrt(1 + square(tau) * precision);
    vector[G] effect_mode = square(effect_sd) .* precision .* mean_residual;
    vector[G] effect = effect_mode + effect_sd .* to_vector(normal_rng(rep_vector(0, G), 1));
"""


def residual_columns(design: Design, mean: Coordinates) -> Floats:
    """The residual is the last column less the others times z."""
    return np.column_stack([mean.matrix, design.response.values - mean.base])


def residual_of(name: str, size: str, columns: Floats, comment: str) -> tuple[Fragments, str]:
    data = [Datum(f"vector[{size}]", f"{name}_y", columns[:, -1], comment)]
    if columns.shape[1] == 1:
        return Fragments(data=tuple(data)), f"{name}_y"
    comment = "the same of X * basis_mu"
    data.append(Datum(f"matrix[{size}, K_mu]", f"{name}_W", columns[:, :-1], comment))
    return Fragments(data=tuple(data)), f"{name}_y - {name}_W * z_mu"


class GaussianStrata(Integrator):
    """Constant sigma. The cost does not depend on the number of rows or groups.

    The rows split into independent strata: contrasts within groups, of variance sigma², and the
    scaled means of the groups of each size n, of variance sigma² + n·tau². A QR factor of a few
    rows holds each stratum's sum of squares.
    """

    def __init__(self, design: Design, mean: Coordinates, component: Component | None) -> None:
        columns = residual_columns(design, mean)
        self._grouped = component is not None
        self.components = (component,) if component else ()
        self._rows = len(columns)
        strata = {0: (self._rows, columns)}
        if component is not None:
            self._sizes = np.bincount(component.grouping.codes)
            self._means = component.grouping.sums(columns) / self._sizes[:, None]
            strata = {
                0: (self._rows - len(self._sizes), columns - self._means[component.grouping.codes])
            }
            for size in np.unique(self._sizes):
                members = self._means[self._sizes == size]
                strata[int(size)] = (len(members), np.sqrt(size) * members)
        factors = [qr_factor(block) for _, block in strata.values()]
        self._factors = np.vstack(factors)
        self._stratum = np.repeat(np.arange(len(factors)), [len(factor) for factor in factors])
        self._stratum_sizes = np.array(list(strata), dtype=float)
        self._degrees = np.array([degrees for degrees, _ in strata.values()], dtype=float)

    def fragments(self, refinement: int) -> Fragments:
        comment = "QR factors of the residual at centre_mu, which keep its sums of squares"
        data, residual = residual_of("factor", "R", self._factors, comment)
        fragments = Fragments(
            data=(Datum("int<lower=1>", "R", len(self._factors), "rows of the factors"), *data.data)
        )
        if not self._grouped:
            model = f"""
                // Likelihood
                target += -0.5 * (N * log(2 * pi()) + dot_self(({residual}) / sigma))
                          - N * log(sigma);
            """
            return row_count(self._rows) + fragments + Fragments(model=(model,))
        strata = (
            Datum("int<lower=1>", "S", len(self._degrees), "strata: within groups, then by size"),
            Datum("vector[S]", "group_size", self._stratum_sizes, "0 for the first stratum"),
            Datum("vector[S]", "degrees", self._degrees, "degrees of freedom"),
            Datum("array[R] int", "stratum", self._stratum + 1, "of each row of the factors"),
        )
        model = f"""
            // Likelihood, with the group effects integrated out exactly
            vector[S] stratum_variance = square(sigma) + group_size * square(tau);
            target += -0.5 * (dot_product(degrees, log(2 * pi() * stratum_variance))
                              + sum(square({residual}) ./ stratum_variance[stratum]));
        """
        return fragments + Fragments(data=strata, model=(model,), method=(_BY_STRATA,))

    def effects(self, refinement: int) -> Fragments:
        data, residual = residual_of("group", "G", self._means, "mean residuals at centre_mu")
        sizes = (
            Datum("int<lower=1>", "G", len(self._sizes), "groups"),
            Datum("vector[G]", "group_size", self._sizes.astype(float), "rows in each"),
        )
        summaries = f"""
            vector[G] precision = group_size / square(sigma);
            vector[G] mean_residual = {residual};
        """
        return Fragments(data=sizes + data.data, generated=(summaries, _EFFECTS))

    def cost(self, refinement: int) -> int:
        return len(self._factors)

    def describe(self, refinement: int) -> str:
        return "exact"


class GaussianRows(Integrator):
    """Sigma varies by row, so each group is summed afresh."""

    def __init__(
        self, design: Design, mean: Coordinates, sigma: Coordinates, component: Component | None
    ) -> None:
        self._rows, self._grouped = len(mean.base), component is not None
        self.components = (component,) if component else ()
        columns = residual_columns(design, mean)
        mean_data, residual = residual_of("row", "N", columns, "residuals at centre_mu")
        sigma_data, log_sigma = sigma.predictor("N", sigma.base, sigma.matrix)
        self._data = row_count(self._rows) + mean_data + sigma_data
        self._setup: tuple[str, ...] = (
            f"vector[N] residual = {residual};",
            f"vector[N] log_sigma = {log_sigma};",
        )
        if component is not None:
            codes, groups = component.grouping.codes, component.grouping.size
            sums = group_sums("by_group", codes, groups)
            self._data += group_layout(codes, groups) + sums.data()
            self._setup += (
                "vector[N] weight = exp(-2 * log_sigma);",
                f"vector[G] precision = {sums.times('weight')};",
                f"vector[G] mean_residual\n  = {sums.times('weight .* residual')} ./ precision;",
            )

    def fragments(self, refinement: int) -> Fragments:
        if not self._grouped:
            density = "target += normal_lpdf(residual | 0, exp(log_sigma));"
            return self._data + Fragments(model=("// Likelihood", *self._setup, density))
        heading = "// Likelihood, with the group effects integrated out exactly"
        density = """
            vector[G] inflation = 1 + square(tau) * precision;
            target += -0.5 * (N * log(2 * pi()) + 2 * sum(log_sigma) + sum(log(inflation))
                              + dot_product(weight, square(residual - mean_residual[group]))
                              + dot_product(precision ./ inflation, square(mean_residual)));
        """
        return self._data + Fragments(model=(heading, *self._setup, density), method=(_BY_ROWS,))

    def effects(self, refinement: int) -> Fragments:
        return self._data + Fragments(generated=(*self._setup, _EFFECTS))

    def cost(self, refinement: int) -> int:
        return self._rows * (4 if self._grouped else 1)

    def describe(self, refinement: int) -> str:
        return "exact"
