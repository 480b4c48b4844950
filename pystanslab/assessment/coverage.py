"""Whether other priors raise a mode where there are no draws. No weight would show it."""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy import special

from pystanslab.arrays import Floats
from pystanslab.engines.density import Density
from pystanslab.estimators.explore import find_peaks
from pystanslab.estimators.runs import Run
from pystanslab.runtime.progress import Progress
from pystanslab.spec.hypotheses import hypothesis_with
from pystanslab.spec.resolve import Spec
from pystanslab.targets.starts import Starts
from pystanslab.targets.target import build_targets
from pystanslab.targets.values import Values, read_values

_MARGIN = 7.0  # a mode this many nats lighter than the best changes nothing
_MINOR_HYPOTHESIS = 0.01  # of any side
_MOST_HYPOTHESES = 8


def covers(
    spec: Spec,
    runs: Sequence[Run],
    ratios: Sequence[Floats],
    terms: Sequence[int],
    progress: Progress,
    *,
    changed: int | None,
) -> bool:
    """Of the hypotheses that matter to these terms; with `changed`, only those that have it."""
    included = np.concatenate([run.values.included for run in runs])
    draws = np.concatenate([_flat(run.values) for run in runs])
    logs = np.concatenate([run.log_weights.ravel() for run in runs]) + np.concatenate(ratios)
    patterns, pattern = np.unique(included, axis=0, return_inverse=True)
    shares = np.zeros(len(patterns))
    for term, side in itertools.product(terms, (False, True)):
        if np.isfinite(own := np.where(included[:, term] == side, logs, -np.inf)).any():
            shares = np.maximum(shares, np.bincount(pattern.ravel(), special.softmax(own)))
    # The fullest holds the others, and so has their modes.
    shares[patterns.sum(axis=1).argmax()] = 1
    if changed is not None:
        shares *= patterns[:, changed]
    for index in np.argsort(-shares)[: min(np.sum(shares > _MINOR_HYPOTHESIS), _MOST_HYPOTHESES)]:
        own = draws[pattern.ravel() == index]
        present = tuple(itertools.compress(spec.tested, patterns[index]))
        peaks = _peaks(spec, present, progress)
        slack = 1e-9 * np.abs(own).max(axis=0)
        if (
            peaks is None
            or ((peaks < own.min(axis=0) - slack) | (peaks > own.max(axis=0) + slack)).any()
        ):
            return False
    return True


def _flat(values: Values) -> Floats:
    return np.hstack([*values.coefficients.values(), values.sds])


def _peaks(spec: Spec, present: tuple[str, ...], progress: Progress) -> Floats | None:
    submodels, found = hypothesis_with(spec, present).submodels, []
    for target in build_targets(spec, submodels[:: max(len(submodels) - 1, 1)]):
        points = np.empty((1, 0))
        if target.transform.dimension:
            search = find_peaks(Density(target.program(0), progress), Starts(target), target)
            if not (search.peaks and search.complete):
                return None
            least = search.peaks[0].log_mass - _MARGIN
            points = np.array([peak.point for peak in search.peaks if peak.log_mass > least])
        found.append(_flat(read_values(target, points, progress)))
    return np.concatenate(found)
