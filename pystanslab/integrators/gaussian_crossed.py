"""Gaussian likelihoods with crossed factors and no correlations, pooled by group size.

What a group of the largest factor takes from the others' block is its sparse cross-products,
times a shrinkage that depends only on its size. So the groups of each size are summed once.
"""

import functools
from collections.abc import Iterable

import numpy as np
from scipy import sparse

from pystanslab.arrays import Floats, Ints, qr_factor
from pystanslab.codegen.fragments import Datum, Fragments, block
from pystanslab.design.components import correlated_blocks, effects_matrix
from pystanslab.integrators.elimination import dense_solver
from pystanslab.integrators.gaussian import residual_of
from pystanslab.integrators.gaussian_blocks import GaussianBlocks
from pystanslab.integrators.integrator import NANOSECONDS_PER_TERM
from pystanslab.integrators.rows import row_count
from pystanslab.integrators.sparse import SparseMatrix

_METHOD = """
    The group effects are integrated out exactly, since the rows are jointly normal. The largest
    factor is eliminated first. A group's shrinkage depends only on its size, so the groups of each
    size are summed beforehand. The other factors are left with one dense Schur complement, whose
    Cholesky factor is L.
"""


class GaussianCrossed(GaussianBlocks):
    @property
    def is_worthwhile(self) -> bool:
        plan = self._elimination.plan
        applies = (
            not self._by_row
            and [factor.columns for factor in plan.chain] == [1]
            and plan.dense_size > 0
            and not any(factor.is_related for factor in plan.factors)
            and not correlated_blocks(self.components)
        )
        return applies and self.cost(0) < super().cost(0) and self.memory(0) < 2 * super().memory(0)

    @functools.cached_property
    def _effects(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """The weighted columns of the largest factor, and those of the rest."""
        lead, rest = effects_matrix(self.components[:1]), effects_matrix(self.components[1:])
        return (lead * self._scales[:, None]).tocsr(), (rest * self._scales[:, None]).tocsr()

    @functools.cached_property
    def _links(self) -> sparse.csr_array:
        return sparse.csr_array(self._effects[0].T @ self._effects[1])

    @functools.cached_property
    def _strata(self) -> tuple[Floats, Ints]:
        """The distinct sizes, and which of them each group has."""
        return np.unique(self._effects[0].power(2).sum(axis=0), return_inverse=True)

    @functools.cached_property
    def _terms(self) -> float:
        """At most so many products make up the block and its score."""
        size, met = self._elimination.plan.dense_size, np.diff(self._links.indptr)
        pairs = np.bincount(self._strata[1], met * (met + 1.0) / 2).clip(max=size * (size + 1) / 2)
        return float(pairs.sum() + len(pairs) * size * (self._coordinates["mu"].size + 1))

    def cost(self, refinement: int) -> int:
        size = self._elimination.plan.dense_size
        return int((6 * self._terms + 8 * size**2 + 0.02 * size**3 + 5000) / NANOSECONDS_PER_TERM)

    def memory(self, refinement: int) -> float:
        return 250 * (self._terms + self._elimination.plan.dense_size**2)

    def fragments(self, refinement: int) -> Fragments:
        own, squares = self._own_scores()
        whole = self._squares_by_difference(f"dot_self(whitened_score) - {squares}")
        density = """
            target += -0.5 * (N * log(2 * pi()) + penalised_rss
                              + dot_product(members, log(inflation)))
                      - log_scale - sum(log(diagonal(L)));
        """
        heading = "// Likelihood, with the group effects integrated out exactly"
        opening = Fragments(model=(heading,), method=(_METHOD,))
        return opening + self._block() + own + whole + Fragments(model=(density,))

    def _block(self) -> Fragments:
        """Defines `L`, the root of the other factors' block, and their `whitened_score`."""
        (sizes, stratum), size, unit = self._strata, self._elimination.plan.dense_size, self._unit
        lead, rest = self._scores
        parts = [(self._effects[1].T @ self._effects[1], rest)]
        for index in range(len(sizes)):
            links = self._links[stratum == index]
            parts.append((-links.T @ links, -links.T @ lead[stratum == index]))
        pooled, score = residual_of(
            "score",
            "D * (S + 1)",
            np.vstack([x for _, x in parts]),
            "their scores, and each size's part",
        )
        sds = [self._elimination.names.sds[each.name] for each in self.components]
        groups = [each.grouping.size for each in self.components[1:]]
        data = (
            Datum("int<lower=1>", "S", len(sizes), "sizes of the largest factor's groups"),
            Datum("vector[S]", "group_size", sizes, "their sums of weighted squares"),
            Datum(
                "vector[S]", "members", np.bincount(stratum).astype(float), "groups of each size"
            ),
            Datum("int<lower=1>", "D", size, "effects of the other factors"),
            Datum(
                "array[D] int", "owner", np.repeat(np.arange(len(groups)), groups) + 1, "component"
            ),
            *pooled.data,
        )
        layout, products = _entries([each for each, _ in parts])
        model = f"""
            vector[S] inflation = 1 + group_size * square({sds[0]} / {unit});
            vector[S] shrinkage = square({sds[0]} / {unit}) ./ inflation;
            // The Schur complement is linear in these: Z'WZ, less each size's shrunken products.
            vector[S + 1] combination = append_row(1, shrinkage);
            vector[{len(groups)}] relative_sd = [{", ".join(sds[1:])}]' / {unit};
            vector[D] lambda = relative_sd[owner];
            vector[E] entry = on_diagonal + lambda[entry_row] .* lambda[entry_column]
              .* {products.times("combination")};
            vector[E + 1] padded = append_row(0, entry);
            matrix[D, D] L = cholesky_decompose(to_matrix(padded[entry_at], D, D));
            vector[D] score = to_matrix({score}, D, S + 1) * combination / {unit};
            vector[D] whitened_score = mdivide_left_tri_low(L, lambda .* score);
        """
        fragments = row_count(self._rows) + self._log_scale() + Fragments(data=data) + layout
        return fragments + products.data() + Fragments(model=(model,))

    @functools.cached_property
    def _scores(self) -> tuple[Floats, Floats]:
        """Of the largest factor, and of the rest."""
        weighted = self._columns * self._scales[:, None]
        return self._effects[0].T @ weighted, self._effects[1].T @ weighted

    def _own_scores(self) -> tuple[Fragments, str]:
        (sizes, stratum), scores = self._strata, self._scores[0]
        factors = [qr_factor(scores[stratum == index]) for index in range(len(sizes))]
        places = np.repeat(np.arange(len(sizes)), [len(each) for each in factors]) + 1
        pooled, residual = residual_of("own", "F", np.vstack(factors), "QR factors of its scores")
        data = (
            Datum("int<lower=1>", "F", len(places), "rows that stand for the largest factor"),
            Datum("array[F] int", "stratum", places, "the size that each stands for"),
        )
        squares = f"dot_product(shrinkage[stratum], square(({residual}) / {self._unit}))"
        return Fragments(data=data + pooled.data), squares

    def effects(self, refinement: int) -> Fragments:
        given, plan, unit = self._block(), self._elimination.plan, self._unit
        scores, score = residual_of("lead", "G", self._scores[0], "each group's score")
        links = SparseMatrix("links", self._links, "ties its groups to the other effects")
        data = (
            Datum("int<lower=1>", "G", len(self._strata[1]), "groups of the largest factor"),
            Datum("array[G] int", "stratum", self._strata[1] + 1, "the size of each"),
        )
        draw = f"""
            vector[D] v_dense = solve_transposed(L, whitened_score + tail(noise, D), reversed, D);
            vector[D] u_dense = lambda .* v_dense;
            // Given those, the effects of the largest factor are independent.
            vector[G] lead_score = ({score}) / {unit} - {links.times("u_dense")};
            vector[G] lead_sd = sqrt(shrinkage[stratum]);
            effect = {unit} * append_row(lead_sd .* (lead_sd .* lead_score + head(noise, G)),
                                         u_dense);
        """
        own = Fragments(
            given.functions,
            given.data + data + scores.data,
            generated=("vector[G + D] effect;", block("", *given.model, draw)),
        )
        solver = dense_solver(plan.dense_size)
        return self._elimination.noise(plan.effects, "G + D") + own + solver + links.data()


def _entries(parts: Iterable[sparse.sparray]) -> tuple[Fragments, SparseMatrix]:
    """Where any of these symmetric matrices is not zero, and each one's values there."""
    lowers = [sparse.tril(each, format="coo") for each in parts]
    size = lowers[0].shape[0]
    flat = [each.row.astype(np.int64) * size + each.col for each in lowers]
    places, entry = np.unique(
        np.concatenate([*flat, np.arange(size) * (size + 1)]), return_inverse=True
    )
    rows, columns = np.divmod(places, size)
    at = np.ones((size, size), dtype=np.int64)
    at[rows, columns] = at[columns, rows] = np.arange(len(places)) + 2
    values = np.concatenate([each.data for each in lowers])
    part = np.repeat(np.arange(len(lowers)), [each.nnz for each in lowers])
    matrix = sparse.coo_array((values, (entry[: len(values)], part)), (len(places), len(lowers)))
    data = (
        Datum("int<lower=1>", "E", len(places), "entries of their block, on or below the diagonal"),
        Datum("array[E] int", "entry_row", rows + 1, "of each"),
        Datum("array[E] int", "entry_column", columns + 1, "of each"),
        Datum("vector[E]", "on_diagonal", (rows == columns).astype(float), "1 or 0"),
        Datum("array[D * D] int", "entry_at", at.ravel(), "each place's entry, after a first of 0"),
    )
    return Fragments(data=data), SparseMatrix("products", matrix, "is Z'WZ, and each size's part")
