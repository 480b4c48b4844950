"""What every way of integrating provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import ClassVar

from pystanslab.arrays import Floats
from pystanslab.codegen.fragments import Fragments
from pystanslab.design.components import Components

BYTES_PER_TERM = 100
NANOSECONDS_PER_TERM = 25


class Integrator(ABC):
    """A marginal likelihood. A numerical one can be refined, from refinement 0 upwards."""

    components: Components = ()  # in the order of their effects
    is_approximate: ClassVar[bool] = False  # however far it is refined, so it is never evidence

    @abstractmethod
    def fragments(self, refinement: int) -> Fragments:
        """Adds the log-likelihood, with all its constants, to the target."""

    @abstractmethod
    def cost(self, refinement: int) -> int:
        """About how many terms one evaluation computes."""

    @abstractmethod
    def describe(self, refinement: int) -> str: ...

    def guard(self) -> Fragments:
        """Lowers the density where sigma is so small that rounding could make it huge."""
        return Fragments()

    def reference_refinement(self, refinement: int) -> int | None:
        """A much finer refinement to check this one against; None if it is exact."""
        return None

    def can_refine(self, refinement: int) -> bool:
        return False

    def effects(self, refinement: int) -> Fragments:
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

    def memory(self, refinement: int) -> float:
        """About how many bytes its program takes to build and run."""
        return 4 * BYTES_PER_TERM * self.cost(refinement)
