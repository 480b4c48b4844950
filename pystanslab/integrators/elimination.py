"""Stan statements that factor A = I + Lambda' Z'WZ Lambda by a plan, and solve with it.

The effects are u = Lambda v, with v standard normal. The statements read `cross_*` and `score`.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from pystanslab.arrays import Ints
from pystanslab.codegen.correlations import coding_matrix
from pystanslab.codegen.fragments import Datum, Fragments, Parameter, block
from pystanslab.codegen.parameters import StanNames
from pystanslab.design.components import correlated_blocks
from pystanslab.design.plan import Plan
from pystanslab.integrators.sparse import SparseMatrix, group_sums

ELIMINATION = """
    Stacked, the effects r are u = Lambda v, with v standard normal. Given the data, the precision
    of v is A = I + Lambda' Z'WZ Lambda, where W holds the rows' weights. Its Cholesky factor is
    found by block elimination: nested factors one at a time, for all their groups at once, and then
    any others as one dense Schur complement. Below, factors are numbered in that order.
"""


class Elimination:
    """Factors are numbered from 1 in the plan's order."""

    def __init__(self, plan: Plan, names: StanNames) -> None:
        self.plan, self.names = plan, names
        self._factors = dict(enumerate(plan.factors, start=1))
        self._chain = {n: f for n, f in self._factors.items() if f in plan.chain}
        self._dense = {n: f for n, f in self._factors.items() if f in plan.dense}

    def layout(self) -> Fragments:
        plan = self.plan
        data = [Datum("int<lower=1>", "Q", plan.effects, "effects: by factor, column and group")]
        for n, factor in self._factors.items():
            data += [
                Datum("int<lower=1>", f"G_{n}", factor.grouping.size, f"groups of factor {n}"),
                Datum("int<lower=1>", f"K_{n}", factor.columns, "its columns"),
                Datum("int<lower=1>", f"first_{n}", self._first(n) + 1, "its first effect"),
            ]
        for n in self._chain:
            comment = f"columns that a group of factor {n} meets, and the score"
            data.append(Datum("int<lower=1>", f"W_{n}", plan.width(n - 1) + 1, comment))
        if self._dense:
            data.append(Datum("int<lower=1>", "D", plan.dense_size, "effects in the dense block"))
        functions = (
            ["eliminate"] + ["nested"] * (len(self._chain) > 1) + ["crossed"] * bool(self._dense)
        )
        fragments = Fragments(functions=tuple(functions), data=tuple(data))
        for n, factor in self._dense.items():
            if factor.is_related:
                root = Datum(
                    f"matrix[G_{n}, G_{n}]",
                    f"B_{n}",
                    factor.grouping.root,
                    "a root of the groups' known covariance",
                )
                fragments += Fragments(("related",), (root,))
        for inner, outer in itertools.combinations(self._chain, 2):
            parents, name = self._parents(inner, outer) + 1, f"parent_{inner}_{outer}"
            link = Datum(f"array[G_{inner}] int", name, parents, f"the group of {outer} it is in")
            fragments += Fragments(data=(link,)) + self._parent_sums(inner, outer).data()
        return fragments

    def noise(self, size: int, size_name: str) -> Fragments:
        noise = Parameter("noise", "effects, standardised about their mode", size, size_name)
        return Fragments(parameters=(noise,))

    def roots(self, unit: str = "") -> list[str]:
        """Defines each factor's Lambda: a root of its effects' covariance, over `unit`."""
        lines = []
        for n, factor in self._factors.items():
            sds = ", ".join(self.names.sds[each.name] for each in factor.components)
            scaled = f"[{sds}]'" + f" / {unit}" * bool(unit)
            lines.append(f"matrix[K_{n}, K_{n}] Lambda_{n} = diag_matrix({scaled});")
            for members in correlated_blocks(factor.components):
                first = factor.components.index(members[0])
                span = f"{first + 1} : {first + len(members)}"
                part = f"Lambda_{n}" + f"[{span}, {span}]" * (len(members) < factor.columns)
                name = self.names.correlations[members[0].name]
                is_centred = members[0].name in self.names.codings
                coding = f"{coding_matrix(name, len(members))} * " * is_centred
                lines.append(f"{part} = {coding}{part} * L_{name};")
        return lines

    def factorisation(self) -> list[str]:
        """Defines `half_log_det` of A."""
        lines = ["// The Cholesky factor of A, by block elimination."]
        for n in self._chain:
            whole = f"append_row(cross_{n}, {_part('score', n)})"
            lines.append(f"matrix[G_{n} * W_{n}, K_{n}] schur_{n}\n  = {whole};")
            for inner in range(1, n):
                within = f"\n  nested_schur_update(U_{inner}, {_sizes(inner)}, W_{n}, i)"
                update = f"schur_{n}[ : , i] -= {self._parent_sums(inner, n).times(within)};"
                lines.append(block(f"for (i in 1 : K_{n}) ", update))
            rows = f"eliminate(schur_{n}, Lambda_{n}, {_sizes(n)})"
            lines.append(f"array[K_{n}] matrix[G_{n}, W_{n}] U_{n} = {rows};")
        lines.append(f"real half_log_det = {self._over_chain('log_pivots(U_#, K_#)') or 0};")
        if not self._dense:
            return lines
        updates = (
            self._over_chain("schur_update(U_#, W_#, K_#, D + 1)") or "rep_matrix(0, D + 1, D + 1)"
        )
        dense = f"""
            // The Schur complement S of the remaining factors, with the score as a last row.
            matrix[D + 1, D + 1] schur_updates = {updates};
            matrix[D + 1, D] schur_dense
              = append_row(cross_dense, tail(score, D)') - schur_updates[ : , 1 : D];
            // L is the Cholesky factor of I + Lambda' S Lambda, made symmetric against rounding.
            matrix[D + 1, D] S_Lambda = {self._times_roots("schur_dense", "D + 1")};
            matrix[D, D] Lambda_S = S_Lambda[1 : D]';
            matrix[D, D] Lambda_S_Lambda = {self._times_roots("Lambda_S", "D")};
            matrix[D, D] L
              = cholesky_decompose(add_diag(0.5 * (Lambda_S_Lambda + Lambda_S_Lambda'), 1));
            vector[D] whitened_score = mdivide_left_tri_low(L, S_Lambda[D + 1]');
            half_log_det += sum(log(diagonal(L)));
        """
        return [*lines, dense]

    def explained(self) -> str:
        """The score's quadratic form in A⁻¹, from `factorisation`."""
        if self._dense:
            return "(schur_updates[D + 1, D + 1] + dot_self(whitened_score))"
        return f"sum({self._over_chain('schur_update(U_#, W_#, K_#, 1)')})"

    def solver(self) -> Fragments:
        """What `solution` needs beside the layout."""
        chain = Fragments(("back_substitute",))
        return chain + dense_solver(self.plan.dense_size) if self._dense else chain

    def solution(self, noise: str | None = None, *, noisy_lead: bool = True) -> list[str]:
        """Defines each `v_*` and `u_*`, and `u`: at the mode, or displaced from it by `noise`."""
        lines = ["// Back substitution gives the effects, from the last factor to the first."]
        if self._dense:
            right = f"whitened_score + tail({noise}, D)" if noise else "whitened_score"
            lines += [f"vector[D] v_dense = solve_transposed(L, {right}, reversed, D);"]
            spread = self._times_roots("v_row", "1", transposed=True)
            lines += ["matrix[1, D] v_row = to_matrix(v_dense, 1, D);"]
            lines += [f"vector[D] u_dense = to_vector({spread});"]
        for n in reversed(self._chain):
            known = [f"-u_{outer}[parent_{n}_{outer}]" for outer in self._chain if outer > n]
            known += [f"rep_matrix(-u_dense', G_{n})"] * bool(self._dense)
            known += [f"rep_matrix(1, G_{n}, 1)"]
            right = f"right_hand_sides(U_{n}, {_joined('append_col', known)}, {_sizes(n)})"
            if noise and (n > 1 or noisy_lead):
                right += f"\n  + {_part(noise, n)}"
            matrix = f"matrix[G_{n}, K_{n}]"
            lines.append(f"{matrix} v_{n} = back_substitute(U_{n},\n  {right}, G_{n}, K_{n});")
            lines.append(f"{matrix} u_{n} = v_{n} * Lambda_{n}';")
        parts = [f"to_vector(u_{n})" for n in self._chain] + ["u_dense"] * bool(self._dense)
        return [*lines, f"vector[Q] u = {_joined('append_row', parts)};"]

    def squared_length(self, *, with_lead: bool = True) -> str:
        """That of v, from `solution`."""
        parts = [f"sum(square(v_{n}))" for n in self._chain if n > 1 or with_lead]
        return " + ".join(parts + ["dot_self(v_dense)"] * bool(self._dense)) or "0"

    def probes(self) -> Iterator[slice]:
        """Sets of entries of the noise such that no two in a set move the same effect."""
        for n, factor in self._factors.items():
            size = factor.grouping.size if n in self._chain and not factor.is_related else 1
            for first in range(self._first(n), self._first(n + 1), size):
                yield slice(first, first + size)

    def _first(self, n: int) -> int:
        return sum(factor.effects for factor in self.plan.factors[: n - 1])

    def _over_chain(self, template: str) -> str:
        return " + ".join(template.replace("#", str(n)) for n in self._chain)

    def _times_roots(self, matrix: str, rows: str, *, transposed: bool = False) -> str:
        parts, before = [], ""
        for n in self._dense:
            span = f"{before}1 : {before}G_{n} * K_{n}"
            columns = f"{matrix}[ : , {span}]" if len(self._dense) > 1 else matrix
            root = f"Lambda_{n}'" if transposed else f"Lambda_{n}"
            if self._dense[n].is_related:
                known = f"B_{n}'" if transposed else f"B_{n}"
                columns = f"times_related({columns}, {known}, {rows}, G_{n}, K_{n})"
            parts.append(f"times_root({columns}, {root}, {rows}, G_{n}, K_{n})")
            before += f"G_{n} * K_{n} + "
        return _joined("append_col", parts)

    def _parents(self, inner: int, outer: int) -> Ints:
        parents = self._chain[inner].grouping.parents(self._chain[outer].grouping)
        assert parents is not None
        return parents

    def _parent_sums(self, inner: int, outer: int) -> SparseMatrix:
        """For a flattened matrix, with a row for each inner group."""
        groups, width = self._chain[outer].grouping.size, self.plan.width(outer - 1) + 1
        codes = groups * np.arange(width)[:, None] + self._parents(inner, outer)
        return group_sums(f"up_{inner}_{outer}", codes.ravel(), groups * width)


def dense_solver(size: int) -> Fragments:
    # Stan's own solve from the right crashes stanli in a thread.
    order = Datum("array[D] int", "reversed", np.arange(size, 0, -1), "D down to 1")
    return Fragments(("solve_transposed",), (order,))


def _sizes(n: int) -> str:
    return f"G_{n}, W_{n}, K_{n}"


def _part(vector: str, n: int) -> str:
    return f"to_matrix(segment({vector}, first_{n}, G_{n} * K_{n}), G_{n}, K_{n})"


def _joined(function: str, parts: Iterable[str]) -> str:
    return functools.reduce(lambda left, right: f"{function}({left}, {right})", parts)
