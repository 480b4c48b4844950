"""The origin of the slopes' columns, at which default priors describe a random intercept.

At the formula's own origin, such as the year 0, a slope that varies would need a huge intercept SD
and a correlation near -1. A prior that allows neither would count as evidence against the slope.
"""

from collections.abc import Collection, Mapping

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.design.build import Design
from pystanslab.design.components import Component, Components, correlated_blocks, correlated_pairs
from pystanslab.errors import DataError

_FURTHEST_MEAN = 5.0  # in SDs of the column


def choose_origins(
    design: Design, given_sds: Collection[str], given_correlations: Collection[str]
) -> dict[str, float]:
    """The mean of each slope's column, unless the user's prior speaks of the formula's origin."""
    return {
        slope.name: slope.column_mean(design.response.trials)
        for first, *slopes in correlated_blocks(design.components)
        if first.is_intercept
        and first.name not in given_sds
        and first.grouping.name not in given_correlations
        for slope in slopes
    }


def centred_blocks(
    components: Components, origins: Mapping[str, float]
) -> list[tuple[Components, Floats]]:
    """Each block that has its intercept and is centred, with the origins of its slopes."""
    return [
        (block, np.array([origins[slope.name] for slope in block[1:]]))
        for block in correlated_blocks(components)
        if block[0].is_intercept and block[1].name in origins
    ]


def covariances(design: Design, block: Components, sds: Floats, correlations: Floats) -> Floats:
    """The block's matrix at each draw, from all the design's SDs and correlations."""
    own, pairs = _places(design, block)
    matrices = np.tile(np.eye(len(block)), (len(sds), 1, 1))
    rows, columns = np.triu_indices(len(block), 1)
    matrices[:, rows, columns] = matrices[:, columns, rows] = correlations[:, pairs]
    return matrices * sds[:, own, None] * sds[:, None, own]


def move_origin(
    design: Design, origins: Mapping[str, float], sds: Floats, correlations: Floats, way: int
) -> tuple[Floats, Floats]:
    """Draws of the SDs and correlations, moved to the `origins` (way 1) or back (way -1)."""
    sds, correlations = sds.copy(), correlations.copy()
    for block, means in centred_blocks(design.components, origins):
        (intercept, *slopes), pairs = _places(design, block)
        moved = np.flatnonzero((sds[:, intercept] > 0) & sds[:, slopes].any(axis=1))
        level = np.r_[1, way * means]
        with_level = covariances(design, block, sds[moved], correlations[moved]) @ level
        sds[moved, intercept] = np.sqrt(np.maximum(with_level @ level, 1e-300))
        sizes = sds[moved, intercept][:, None] * sds[moved][:, slopes]
        own = np.divide(with_level[:, 1:], sizes, out=np.zeros_like(sizes), where=sizes > 0)
        correlations[moved[:, None], pairs[: len(slopes)]] = own.clip(-1, 1)
    return sds, correlations


def _places(design: Design, block: Components) -> tuple[list[int], list[int]]:
    pairs = correlated_pairs(design.components)
    return (
        [design.components.index(each) for each in block],
        [place for place, (one, other) in enumerate(pairs) if one in block and other in block],
    )


def require_near_origin(
    design: Design, origins: Mapping[str, float], defaulted: Collection[str]
) -> None:
    """Where no choice of origin can serve, no default prior suits a column far from zero."""
    trials = design.response.trials
    for slope in design.components:
        mean, sd = slope.column_mean(trials), slope.column_sd(trials)
        if sd and abs(mean) > _FURTHEST_MEAN * sd:
            cause = _why_origin_matters(design, slope, origins, defaulted)
            if cause:
                column = slope.columns.names[slope.position]
                raise DataError(
                    f"The column of {slope.name!r} has its mean, {mean:.4g}, at "
                    f"{abs(mean) / sd:.3g} SDs from zero, and {cause}. The default priors would "
                    f"then decide the result. Centre it, as in I({column} - {mean:.4g}), or give "
                    f"each SD of {slope.grouping.name!r} its own prior."
                )


def _why_origin_matters(
    design: Design, slope: Component, origins: Mapping[str, float], defaulted: Collection[str]
) -> str | None:
    others = [x for x in design.components if x.grouping is slope.grouping and x is not slope]
    for other in others:
        if _factors(slope) < _factors(other) and other.name in defaulted:
            return f"the meaning of {other.name!r} depends on where zero lies"
    if slope.name in origins:
        return None
    intercept = next((each for each in others if each.is_intercept), None)
    has_default_intercept = intercept is not None and intercept.name in defaulted
    if intercept and intercept.source is slope.source and slope.source.correlated:
        return "cor_prior describes the intercept at zero" if has_default_intercept else None
    if has_default_intercept or slope.name in defaulted:
        return "without a correlated intercept the model depends on where zero lies"
    return None


def _factors(component: Component) -> set[str]:
    return set(component.columns.names[component.position].split(":"))
