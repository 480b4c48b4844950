"""A proposal built from the posterior's profile along each log scale, through each mode.

A normal at the mode misses the long tail of log τ towards zero, and the way that an intercept's
spread grows with τ. So we fix each log scale at a sequence of values, maximise over the other
parameters at each, and put a mixture component there, weighted by Laplace's approximation to its
mass. A coefficient with a long tail, as under separation, is profiled too.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from pystanslab.arrays import Floats, log_sum_exp, qr_factor
from pystanslab.numerics.margins import Warped, warp
from pystanslab.numerics.mixture import Mixture, blend
from pystanslab.numerics.newton import Peak, ValueAndGradient, climb
from pystanslab.numerics.proposal import Blend, Proposal

_LAST_FALL = 9.0  # a profile ends once its log mass is this far below its highest
MINOR_MODE = 15.0  # a mode whose log mass is this far below the best is left out
# A mode needs no profiles of its own if earlier ones come this close to its log density.
_COVERED = 1.0
_STEP = 0.7  # between the points of a profile, in local SDs
_MANY_SCALES = 6
_OVERLAP = 0.55  # a component's SD along the profile, in steps
_MAX_STEPS = 60  # in each direction
_LONG_TAIL = 3.0  # a tail is long if the log density falls by less than this at three SDs
# A log scale is not profiled if its fall at three SDs exceeds the first, and its SD is below the
# second.
_NORMAL_TAIL, _WELL_DETERMINED = 3.3, 0.16
_MAX_TAIL_PROFILES = 4
_UNCERTAIN = 0.2  # a log scale with a larger SD counts as uncertain

_Profile = tuple[Mixture, float]  # the mixture along a profile, and its log mass


@dataclass(frozen=True)
class Profiles:
    proposal: Proposal
    covariance: Floats
    is_awkward: bool  # it has separate modes, or a coefficient with a long tail
    regions: int


def profile_posterior(
    target: ValueAndGradient, found: Sequence[Peak], log_axes: Sequence[int]
) -> Profiles:
    """Build a proposal from the modes in `found`, which are in order of decreasing mass."""
    peaks = [peak for peak in found if peak.log_mass > found[0].log_mass - MINOR_MODE]
    regions: list[Mixture] = []
    log_masses: list[float] = []
    joints: list[Warped | None] = []
    long_tailed = False
    for peak in peaks:
        heights = [
            m + r.log_density(peak.point[None])[0] for r, m in zip(regions, log_masses, strict=True)
        ]
        if peak.value < max(heights, default=-math.inf) + _COVERED:
            continue
        tails = _long_tails(target, peak, log_axes)
        profiles = _profiles(target, peak, log_axes, tails)
        region, log_mass = _region(peak, profiles, log_axes)
        joints.append(_joint_tails(peak, profiles, log_axes))
        regions.append(region)
        log_masses.append(log_mass)
        long_tailed |= bool(tails)
    apart = _laplace(peaks[0]).squared_distances(np.array([peak.point for peak in peaks])) > 4
    awkward = long_tailed or len(regions) > 1 or bool(apart.any())
    combined, joint = blend(regions, special.softmax(log_masses)), joints[np.argmax(log_masses)]
    proposal = Blend((combined, joint), np.full(2, 0.5)) if joint else combined
    heavy = int(np.sum(special.softmax(log_masses) > 1e-3))
    return Profiles(proposal, combined.covariance, awkward, heavy)


def _profiles(
    target: ValueAndGradient, peak: Peak, log_axes: Sequence[int], tails: list[int]
) -> dict[int, _Profile]:
    """Profile each log scale, and each axis in `tails`.

    A scale whose posterior is narrow and nearly normal is skipped, since the curvature at the mode
    describes it. It is profiled after all if it moves or widens along another profile.
    """
    skipped = [axis for axis in log_axes if _is_near_normal(target, peak, axis)]
    axes = [axis for axis in [*log_axes, *tails] if axis not in skipped]
    profiles: dict[int, _Profile] = {}
    while axes:
        profiles |= {
            axis: profile for axis in axes if (profile := _profile(target, peak, axis, log_axes))
        }
        axes = [
            x
            for x in skipped
            if any(_is_moved(peak, x, mixture) for mixture, _ in profiles.values())
        ]
        skipped = [axis for axis in skipped if axis not in axes]
    return profiles


def _is_moved(peak: Peak, axis: int, mixture: Mixture) -> bool:
    """Whether this axis shifts or widens markedly along another parameter's profile."""
    sd = np.linalg.norm(peak.root[axis])
    shifts, spreads = (
        mixture.means[:, axis] - peak.point[axis],
        np.linalg.norm(mixture.roots[:, axis], axis=1),
    )
    return bool(np.abs(shifts).max() > 2.5 * sd or spreads.max() > 1.5 * sd)


def _is_near_normal(target: ValueAndGradient, peak: Peak, axis: int) -> bool:
    """Whether a log scale is narrow, and its density does not level off on either side."""
    sd = float(np.linalg.norm(peak.root[axis]))
    return sd < _WELL_DETERMINED and _least_fall(target, peak, axis) > _NORMAL_TAIL


def falls(target: ValueAndGradient, peak: Peak, reading: Floats) -> list[float]:
    """The fall in log density at three SDs either way in `reading @ point`; 4.5 for a normal."""
    step = 3 * peak.step_along(reading)
    return [peak.value - target(peak.point + way * step)[0] for way in (1, -1)]


def _least_fall(target: ValueAndGradient, peak: Peak, axis: int) -> float:
    return min(falls(target, peak, np.eye(len(peak.point))[axis]))


def _joint_tails(
    peak: Peak, profiles: dict[int, _Profile], log_axes: Sequence[int]
) -> Warped | None:
    """A proposal that reaches several scales' tails at once, if two or more are uncertain."""
    mixtures = {axis: mixture for axis, (mixture, _) in profiles.items() if axis in log_axes}
    uncertain = [axis for axis in mixtures if mixtures[axis].covariance[axis, axis] > _UNCERTAIN**2]
    return warp(peak, mixtures) if len(uncertain) > 1 else None


def _laplace(peak: Peak) -> Mixture:
    return Mixture(peak.point[None], peak.root[None], np.ones(1))


def _region(
    peak: Peak, profiles: dict[int, _Profile], log_axes: Sequence[int]
) -> tuple[Mixture, float]:
    """The profiles through one peak as a mixture, and its log mass."""
    if not profiles:
        return _laplace(peak), peak.log_mass
    mixtures = {axis: mixture for axis, (mixture, _) in profiles.items()}
    masses = [mass for _, mass in profiles.values()]
    tail_axis = max(
        profiles.keys() & log_axes, key=lambda a: mixtures[a].covariance[a, a], default=None
    )
    if tail_axis is not None:
        for axis in profiles.keys() - {tail_axis}:
            mixtures[axis] = _with_tail(mixtures[axis], mixtures[tail_axis], peak, tail_axis)
    # Every profile measures the same mass, so one that finds less has missed some.
    return blend(list(mixtures.values()), special.softmax(masses) + 0.1 / len(masses)), max(masses)


def _with_tail(profile: Mixture, mixture: Mixture, peak: Peak, axis: int) -> Mixture:
    """Give `profile` the tail towards zero that the log scale `axis` has in its own `mixture`."""
    low = mixture.means[:, axis] < peak.point[axis] - 2 * min(math.hypot(*peak.root[axis]), 1)
    share = mixture.weights[low].sum()
    if share < 0.01:
        return profile
    weights = mixture.weights[low] / share
    centre = weights @ mixture.means[low]
    scatter = (mixture.means[low] - centre) * np.sqrt(weights)[:, None]
    roots = [qr_factor(np.vstack([root.T, scatter])).T for root in profile.roots]
    tail = Mixture(profile.means + centre - peak.point, np.array(roots), profile.weights)
    return blend([profile, tail], [1 - share, share])


def _long_tails(target: ValueAndGradient, peak: Peak, log_axes: Sequence[int]) -> list[int]:
    """Other axes with a long tail, longest first, leaving out those that repeat a direction."""
    directions = peak.root / np.linalg.norm(peak.root, axis=1, keepdims=True)
    others = sorted(set(range(len(peak.point))) - set(log_axes))
    least = {axis: _least_fall(target, peak, axis) for axis in others}
    tails: list[int] = []
    for axis in sorted(least, key=least.__getitem__):
        if least[axis] < _LONG_TAIL and (abs(directions[tails] @ directions[axis]) < 0.8).all():
            tails.append(axis)
    return tails[:_MAX_TAIL_PROFILES]


def _profile(
    target: ValueAndGradient, peak: Peak, axis: int, log_axes: Sequence[int]
) -> _Profile | None:
    along = peak.root @ peak.root[axis]
    tangent, sd = along / along[axis], math.sqrt(along[axis])
    spacing = _step_in_sds(log_axes) * (min(sd, 1.0) if axis in log_axes else sd)
    across = peak.root @ np.linalg.svd(peak.root[[axis]])[2][1:].T
    across[axis] = 0
    first = climb(target, peak.point, across, log_axes, tolerance=0.05, iterations=20)
    if first is None:
        return None
    down, up = (
        _profile_points(target, first, tangent, axis, s, log_axes) for s in (-spacing, spacing)
    )
    maxima = [*reversed(down), first, *up]
    if len(maxima) < 3:
        return None
    means = np.array([maximum.point for maximum in maxima])
    moves = np.gradient(means, axis=0)
    roots = [
        np.column_stack([s.root, _OVERLAP * move]) for s, move in zip(maxima, moves, strict=True)
    ]
    masses = np.array([maximum.log_mass for maximum in maxima]) + np.log(moves[:, axis])
    mixture = Mixture(means, np.array(roots), special.softmax(masses))
    return mixture, float(log_sum_exp(masses))


def _step_in_sds(log_axes: Sequence[int]) -> float:
    """With many scales the profiles serve mainly to give margins, so longer steps will do."""
    return _STEP * (2 if len(log_axes) > _MANY_SCALES else 1)


def _profile_points(
    target: ValueAndGradient,
    first: Peak,
    tangent: Floats,
    axis: int,
    spacing: float,
    log_axes: Sequence[int],
) -> list[Peak]:
    """The conditional maxima in one direction from `first`, until their mass is negligible.

    The spacing adapts to the slope and curvature of the profile.
    """
    maxima: list[Peak] = []
    last, slope, previous, shortest = first, 0.0, 0.0, 1e-4 * abs(spacing)
    top = first.log_mass + math.log(abs(spacing))
    for _ in range(_MAX_STEPS):
        start = last.point + spacing * tangent
        maximum = climb(
            target, start, last.root, log_axes, tolerance=0.05, iterations=20, guided=True
        )
        # The step went too far if the density is not finite there, or has dropped steeply.
        if maximum is None or (rise := maximum.log_mass - last.log_mass) < -6:
            spacing /= 2
            if abs(spacing) < shortest:
                break
            continue
        maxima.append(maximum)
        mass = maximum.log_mass + math.log(abs(spacing))
        top = max(top, mass)
        if mass < top - _LAST_FALL:
            break
        length = abs(spacing)
        curvature = abs(rise / length - slope) / ((length + previous) / 2)
        tangent = (maximum.point - last.point) / spacing
        last, slope, previous = maximum, rise / length, length
        wanted = min(
            _step_in_sds(log_axes) / math.sqrt(curvature + 1e-12), 3 / (abs(slope) + 1e-12)
        )
        spacing *= min(max(wanted / length, 0.5), 1.5)
    return maxima
