"""The order in which several factors' effects are eliminated, chosen by its cost.

A chain of nested factors, finest first, keeps a small block for each group. Whatever is crossed
with it shares one dense block, as does a factor with a known covariance.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

from pystanslab.design.components import Components, by_grouping
from pystanslab.design.groupings import Grouping
from pystanslab.errors import UnsupportedError, listing

MAX_DENSE = 4000


@dataclass(frozen=True, eq=False)
class Factor:
    grouping: Grouping
    components: Components

    @property
    def columns(self) -> int:
        return len(self.components)

    @property
    def is_related(self) -> bool:
        return self.grouping.relatedness is not None

    @property
    def shape(self) -> tuple[int, int]:
        return self.grouping.size, self.columns

    @property
    def effects(self) -> int:
        return self.grouping.size * self.columns


@dataclass(frozen=True)
class Plan:
    chain: tuple[Factor, ...]
    dense: tuple[Factor, ...]

    @property
    def factors(self) -> tuple[Factor, ...]:
        return self.chain + self.dense

    @property
    def components(self) -> Components:
        """In the order of the vector of all effects."""
        return tuple(each for factor in self.factors for each in factor.components)

    @property
    def dense_size(self) -> int:
        return sum(factor.effects for factor in self.dense)

    @property
    def effects(self) -> int:
        return sum(factor.effects for factor in self.factors)

    def width(self, stage: int) -> int:
        """The columns that one group of a chain factor meets, its own included."""
        return sum(factor.columns for factor in self.chain[stage:]) + self.dense_size

    @property
    def entries(self) -> int:
        """The cross-products that are stored."""
        chained = sum(f.effects * self.width(stage) for stage, f in enumerate(self.chain))
        return chained + self.dense_size**2

    @property
    def intermediates(self) -> int:
        """About how many numbers one elimination writes, each of which the engines keep."""
        chained = sum(
            factor.effects * (self.width(stage) + 1) * (8 + 3 * factor.columns)
            + 5 * factor.effects * (self.width(stage) - self.dense_size) * self.width(stage + 1)
            for stage, factor in enumerate(self.chain)
        )
        return chained + 20 * self.dense_size**2

    def _products(self, rows: int) -> int:
        return rows * len(self.components) * (len(self.components) + 2)

    def memory(self, rows: int, eliminations: int) -> float:
        """Bytes, if the cross-products are summed from this many rows. Data pass as JSON."""
        each = self.intermediates + 2 * self.entries + 30 * rows
        return 16.0 * eliminations * each + 150 * (self.entries + 2 * self._products(rows))

    def nanoseconds(self, rows: int) -> float:
        """A rough time for one elimination. The constants only have to rank the choices."""
        size = self.dense_size
        arithmetic = 0.12 * (self.effects - size) * size**2 + 0.035 * size**3
        arithmetic += sum(
            0.25 * size * f.effects * f.grouping.size for f in self.dense if f.is_related
        )
        calls = sum(
            (factor.columns + 1) ** 2 + self.width(s) * s for s, factor in enumerate(self.chain)
        )
        return (
            self.intermediates
            + arithmetic
            + 300 * calls
            + 5000 * bool(size)
            + 8 * self._products(rows)
        )

    @property
    def is_rotated(self) -> bool:
        """The first factor has a known covariance, whose eigenvectors stand for its groups."""
        return bool(self.chain) and self.chain[0].is_related

    def __str__(self) -> str:
        chain = " within ".join(factor.grouping.name for factor in self.chain)
        dense = " and ".join(factor.grouping.name for factor in self.dense)
        if not chain:
            return f"one block of {self.dense_size:,} for {dense}"
        first = (
            f"an eigendecomposition for {chain}" if self.is_rotated else f"a block for each {chain}"
        )
        return first + f", one of {self.dense_size:,} for {dense}" * bool(dense)


def cheapest_plan(components: Components, *, constant_weights: bool) -> Plan:
    factors = [Factor(*item) for item in by_grouping(components).items()]
    factors.sort(key=lambda factor: -factor.grouping.size)

    @functools.cache
    def is_nested(inner: Factor, outer: Factor) -> bool:
        return inner.grouping.parents(outer.grouping) is not None

    def plans(chain: tuple[Factor, ...]) -> Iterator[Plan]:
        yield Plan(chain, tuple(factor for factor in factors if factor not in chain))
        for outer in factors[factors.index(chain[-1]) + 1 :]:
            if not (chain[0].is_related or outer.is_related) and is_nested(chain[-1], outer):
                yield from plans((*chain, outer))

    firsts = [
        factor
        for factor in factors
        if not factor.is_related
        or (constant_weights and factor.columns == 1 and factor.components[0].is_intercept)
    ]
    candidates = [plan for first in firsts for plan in plans((first,))] or [
        Plan((), tuple(factors))
    ]
    return min(candidates, key=lambda plan: plan.nanoseconds(0))


def choose_plan(components: Components, *, constant_weights: bool) -> Plan:
    best = cheapest_plan(components, constant_weights=constant_weights)
    if best.dense_size > MAX_DENSE:
        size = best.dense_size
        raise UnsupportedError(
            f"The factors {listing(f.grouping.name for f in best.dense)} need a dense "
            f"block of {size:,} effects, past the limit of {MAX_DENSE:,}: it would take about "
            f"{best.memory(0, 1) / 1e9:,.0f} GB of memory. If one factor is nested in another, "
            "write (1 | outer/inner)."
        )
    return best
