"""How a run is to be made, checked before it starts."""

import math
import secrets
from dataclasses import dataclass, replace

from pystanslab.engines.choose import ENGINES
from pystanslab.errors import OptionError, is_finite_number, require_choice, require_integer

SAMPLERS = ("auto", "nuts", "independence")
MAX_TOTAL_DRAWS = 10_000_000
MAX_CHAINS = 256  # each is a thread or a process
MIN_ESS = 400
INTEGRATION_TOLERANCE = 0.001


@dataclass(frozen=True)
class Settings:
    seed: int
    engine: str
    sampler: str
    chains: int
    draws: int  # for each chain, to begin with
    max_draws: int
    target_mcse: float | None  # of a log Bayes factor
    cores: int | None = None

    def __post_init__(self) -> None:
        require_integer("seed", self.seed, 0)
        require_integer("chains", self.chains, 2)  # R-hat compares chains
        require_integer("draws", self.draws, 10)
        require_integer("max_draws", self.max_draws, self.draws)
        for name in ("seed", "chains", "draws", "max_draws"):  # NumPy's small integers overflow
            object.__setattr__(self, name, int(getattr(self, name)))
        require_choice("engine", self.engine, ENGINES)
        if self.cores is not None:
            require_integer("cores", self.cores, 1)
        require_choice("sampler", self.sampler, SAMPLERS)
        if self.chains > MAX_CHAINS:
            raise OptionError(f"chains is past the limit of {MAX_CHAINS}. Raise draws instead.")
        if self.chains * self.max_draws > MAX_TOTAL_DRAWS:
            raise OptionError(
                f"chains times max_draws (or draws) is past the limit of {MAX_TOTAL_DRAWS:,}."
            )
        if self.sampler == "independence" and self.engine == "cmdstan":
            raise OptionError("CmdStan samples with NUTS: sampler='independence' is embedded only.")
        target = self.target_mcse
        if target is not None and not (is_finite_number(target) and target > 0):
            raise OptionError(f"target_mcse must be a positive number, not {target!r}.")

    def with_room_to_thin(self) -> "Settings":
        """Allow longer chains, to be thinned, unless too few draws are kept to pass the checks."""
        if self.chains * self.draws < 2 * MIN_ESS:
            return self
        return replace(self, max_draws=min(self.patience, MAX_TOTAL_DRAWS // self.chains))

    @property
    def is_too_short(self) -> bool:
        """Whether the budget is too small for any sampler to pass its checks."""
        return self.chains * self.max_draws < MIN_ESS

    @property
    def patience(self) -> int:
        """The number of draws in each chain after which a sampler that still fails is given up."""
        return 16 * max(self.draws, 500)

    @property
    def needs_nuts(self) -> bool:
        return self.sampler == "nuts" or self.engine == "cmdstan"

    @property
    def can_defer_chains(self) -> bool:
        """Whether importance sampling may be tried first.

        The caller must want evidence and have chosen no sampler. The budget must also be large
        enough that chains which are run later should pass their checks.
        """
        wanted = self.target_mcse is None or self.sampler != "auto" or self.needs_nuts
        return not wanted and self.chains * self.max_draws >= 20 * MIN_ESS

    @property
    def integration_tolerance(self) -> float:
        return min((self.target_mcse or math.inf) / 10, INTEGRATION_TOLERANCE)


def settings_for_test(
    seed: int | None = None,
    target_mcse: float = 0.01,
    engine: str = "auto",
    draws: int | None = None,
    max_draws: int = 50_000,
    chains: int = 4,
    sampler: str = "auto",
    cores: int | None = None,
) -> Settings:
    require_integer("max_draws", max_draws, 10)
    first = min(500, max_draws) if draws is None else draws
    return Settings(
        choose_seed(seed), engine, sampler, chains, first, max_draws, target_mcse, cores
    )


def choose_seed(seed: int | None) -> int:
    return secrets.randbits(32) if seed is None else seed
