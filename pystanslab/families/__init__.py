"""Response families and their links."""

from pystanslab.errors import OptionError, UnsupportedError, listing, require_choice
from pystanslab.families.beta import BETA
from pystanslab.families.binomial import BINOMIAL
from pystanslab.families.family import Family
from pystanslab.families.gamma import GAMMA
from pystanslab.families.gaussian import GAUSSIAN, LOGNORMAL
from pystanslab.families.links import LINKS, Link
from pystanslab.families.negative_binomial import NEGATIVE_BINOMIAL
from pystanslab.families.poisson import POISSON
from pystanslab.families.student_t import STUDENT_T

FAMILIES = {
    each.name: each
    for each in (GAUSSIAN, BINOMIAL, POISSON, NEGATIVE_BINOMIAL, GAMMA, LOGNORMAL, BETA, STUDENT_T)
}


def find_family(name: str, link: str | None) -> tuple[Family, Link]:
    if isinstance(name, str) and name in ("nbinom1", "nbinom2"):
        raise UnsupportedError(f"family={name!r} is not supported. 'negative_binomial' is nbinom2.")
    require_choice("family", name, FAMILIES)
    family = FAMILIES[name]
    if link is not None and not (isinstance(link, str) and link in family.links):
        raise OptionError(
            f"The {name} family has no link {link!r}. Its links: {listing(family.links)}."
        )
    return family, LINKS[link or family.links[0]]
