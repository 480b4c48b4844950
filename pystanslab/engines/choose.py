"""From the `engine` argument to an engine."""

from pystanslab.engines.embedded import Embedded
from pystanslab.engines.engine import Engine
from pystanslab.errors import require_choice

ENGINES = ("auto", "embedded", "cmdstan")


def sampling_engine(name: str) -> Engine:
    require_choice("engine", name, ENGINES)
    if name != "cmdstan":
        return Embedded()
    from pystanslab.engines.cmdstan import CmdStan  # most runs never need cmdstanpy

    return CmdStan()


def optimising_engine(name: str, *, is_map: bool) -> Engine:
    """An ML fit is often one of many quick ones, and is not worth a minute of compiling."""
    require_choice("engine", name, ENGINES)
    if name != "auto" or not is_map:
        return sampling_engine(name)
    from pystanslab.engines.cmdstan import is_usable

    return sampling_engine("cmdstan" if is_usable() else "embedded")
