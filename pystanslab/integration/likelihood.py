"""What every way of integrating provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from pystanslab.arrays import Floats
from pystanslab.design.components import Components
from pystanslab.program.fragments import Fragments

BYTES_PER_TERM = 100
NANOSECONDS_PER_TERM = 25


class Likelihood(ABC):
    """A marginal likelihood. A numerical one has rungs of rising accuracy; an exact one has one."""

    components: Components = ()  # in the order of their effects

    @abstractmethod
    def fragments(self, rung: int) -> Fragments:
        """Adds the log-likelihood, with all its constants, to the target."""

    @abstractmethod
    def cost(self, rung: int) -> int:
        """About how many terms one evaluation computes."""

    @abstractmethod
    def describe(self, rung: int) -> str: ...

    def guard(self) -> Fragments:
        """Lowers the density where sigma is so small that rounding could make it huge."""
        return Fragments()

    def reference_rung(self, rung: int) -> int | None:
        """A much finer rung to check this one against; None if it is exact."""
        return None

    def can_refine(self, rung: int) -> bool:
        return False

    def effects(self, rung: int) -> Fragments:
        """Generates `effect`, a draw given the parameters.

        It either takes standard normal `noise` as a last parameter, or also generates
        `effect_mode` and `effect_sd`.
        """
        raise NotImplementedError("This likelihood has no groups.")

    def restore(self, effects: Floats) -> Floats:
        """From the program's `effect`, in the last axis, to the groups' own."""
        return effects

    def probes(self) -> Iterable[slice]:
        """Sets of entries of the noise such that no two in a set move the same effect."""
        return ()

    def memory(self, rung: int) -> float:
        """About how many bytes its program takes to build and run."""
        return 4 * BYTES_PER_TERM * self.cost(rung)
