"""What every way of integrating provides."""

from abc import ABC, abstractmethod

from pystanslab.program.fragments import Fragments


class Likelihood(ABC):
    """A marginal likelihood. A numerical one has rungs of rising accuracy; an exact one has one."""

    @abstractmethod
    def fragments(self, rung: int) -> Fragments:
        """Adds the log-likelihood, with all its constants, to the target."""

    @abstractmethod
    def cost(self, rung: int) -> int:
        """About how many terms one evaluation computes."""

    @abstractmethod
    def describe(self, rung: int) -> str: ...

    def reference_rung(self, rung: int) -> int | None:
        """A much finer rung to check this one against; None if it is exact."""
        return None

    def can_refine(self, rung: int) -> bool:
        return False

    def effects(self, rung: int) -> Fragments:
        """Generates `effect` (a draw), `effect_mode` and `effect_sd`, given the parameters."""
        raise NotImplementedError("This likelihood has no groups.")
