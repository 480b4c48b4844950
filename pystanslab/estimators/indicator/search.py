"""Which hypotheses get a pilot run, when there are too many for all to have one.

If a hypothesis's posterior lies far from its neighbours', a map built from theirs would miss it.
That happens when several terms can explain the same variation, and all of them are dropped.
"""

import itertools
from collections.abc import Mapping

Switches = tuple[bool, ...]  # for each tested term, whether it is present

_MOST_FOR_EVERY_SUBSET = 5


def flipped(switches: Switches, term: int) -> Switches:
    return (*switches[:term], not switches[term], *switches[term + 1 :])


def _with_neighbours(switches: Switches) -> list[Switches]:
    return [switches, *(flipped(switches, term) for term in range(len(switches)))]


def next_pilots(terms: int, log_masses: Mapping[Switches, float]) -> list[Switches]:
    """The hypotheses to run next, given those so far; none once all near the best have run."""
    full = (True,) * terms
    if not log_masses:
        return list(dict.fromkeys(_with_neighbours(full) + _with_neighbours((False,) * terms)))
    favoured = tuple(log_masses[full] > log_masses[flipped(full, term)] for term in range(terms))
    if favoured not in log_masses:
        return [favoured]
    best = max(log_masses, key=log_masses.__getitem__)
    wanted = _with_neighbours(best)
    if sum(best) <= _MOST_FOR_EVERY_SUBSET:
        wanted += itertools.product(*((False, True) if on else (False,) for on in best))
    return [switches for switches in dict.fromkeys(wanted) if switches not in log_masses]
