"""The mode of the marginal likelihood times the given priors, found and then verified."""

import functools
import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.engines.choose import optimising_engine
from pystanslab.engines.density import Density
from pystanslab.engines.engine import Engine
from pystanslab.errors import FitError
from pystanslab.evidence.newton import Peak, climb
from pystanslab.inference.accuracy import Ladder
from pystanslab.inference.separation import require_finite_optimum
from pystanslab.inference.targets import Target, build_targets
from pystanslab.program.fragments import render
from pystanslab.progress import Progress
from pystanslab.spec.hypotheses import Submodel
from pystanslab.spec.penalties import keep_penalties
from pystanslab.spec.resolve import Spec

_TOLERANCE = 1e-13  # the squared distance to the top, in SDs
_QUADRATURE_TOLERANCE, _WORST_QUADRATURE = 1e-6, 1e-3
_EXACT_TIE, _DRIFT_TIE = 1e-9, 1e-4
_FLAT = 1e3  # a log scale whose SD is this large is still drifting
_PLATEAU = 4.0

Face = tuple[tuple[int, float], ...]  # coordinates that are held at an edge of their range


@dataclass(frozen=True)
class Mode:
    target: Target
    rung: int
    peak: Peak
    edges: tuple[str, ...]  # the scales that lie at an end of their range
    log_prior: float
    engine: str


def find_mode(spec: Spec, engine_name: str, progress: Progress) -> Mode:
    spec = keep_penalties(spec)
    engine = optimising_engine(engine_name)
    require_finite_optimum(spec)
    everything = Submodel(tuple(component.name for component in spec.design.components))
    target = replace(build_targets(spec, [everything])[0], for_mode=True)
    ladder, rung = Ladder(target, progress), 0
    starts = _starts(target)
    while True:
        peaks = _peaks(ladder, rung, starts, engine, progress)
        face, peak = max(peaks.items(), key=lambda item: _rank(target, *item))
        # Whatever might be the best, once its own error is allowed for, has to be accurate.
        needed = max(
            ladder.sufficient_rung(rung, rival.point[None], _QUADRATURE_TOLERANCE)
            for rival in peaks.values()
            if rival.value + 3 * ladder.error(rung, rival.point[None]) > peak.value - 1
        )
        if needed == rung:
            break
        rung, starts = needed, {each: [rival.point] for each, rival in peaks.items()}
    _verify(ladder, rung, peak)
    held, positions = dict(face), target.transform.positions
    edges = tuple(
        name
        for name, scale in target.parameters.scales.items()
        if positions[scale.parameter].start in held
    )
    penalty = render(target.parameters.declarations() + target.parameters.penalty(), "Penalty.")
    return Mode(target, rung, peak, edges, Density(penalty).value(peak.point), engine.name)


def _starts(target: Target) -> dict[Face, list[Floats]]:
    """A log scale can only approach zero, so each edge of its range is tried in its own right."""
    positions, scales = target.transform.positions, target.parameters.scales.values()
    axes = {positions[scale.parameter].start: scale for scale in scales}
    points = target.starts()
    for axis, scale in axes.items():
        for multiple in (0.05, 4.0):  # the likelihood can have a peak on either side
            points.append(points[0].copy())
            points[-1][axis] = scale.position_at(multiple)
    choices = [[(), *(((axis, edge),) for edge in scale.edges)] for axis, scale in axes.items()]
    starts: dict[Face, list[Floats]] = {}
    for parts in itertools.product(*choices):
        face: Face = sum(parts, ())
        distinct = {tuple(_on_face(point, face)): None for point in points}
        starts[face] = [np.array(point) for point in distinct]
    return starts


def _on_face(point: Floats, face: Face) -> Floats:
    moved = point.copy()
    for axis, edge in face:
        moved[axis] = edge
    return moved


def _peaks(
    ladder: Ladder, rung: int, starts: dict[Face, list[Floats]], engine: Engine, progress: Progress
) -> dict[Face, Peak]:
    """The highest point found on each face."""
    target, density = ladder.target, ladder.density(rung)
    density.check_gradient(next(iter(starts.values()))[0])
    optimise = engine.optimiser(target.program(rung), progress) if density.dimension else None
    progress.stage("optimising")
    peaks: dict[Face, Peak] = {}
    for face, points in starts.items():
        free = [axis for axis in range(density.dimension) if axis not in dict(face)]
        log_axes = [axis for axis in target.log_axes if axis in free]
        tried: list[Floats] = []
        for start in (point for point in points if math.isfinite(density.value(point))):
            rough = _on_face(optimise(start), face) if optimise and free else start.copy()
            # L-BFGS can leap onto the plateau near zero and report success; step back off it.
            bound = np.maximum(np.abs(start[log_axes]), _PLATEAU)
            rough[log_axes] = np.clip(rough[log_axes], -bound, bound)
            if not any(np.allclose(rough, earlier, rtol=0, atol=0.01) for earlier in tried):
                tried.append(rough)
        directions = np.eye(density.dimension)[:, free]
        climbs = [
            climb(
                density.value_and_gradient,
                point,
                directions,
                log_axes,
                tolerance=_TOLERANCE,
                central=True,
            )
            for point in tried
        ]
        if found := [peak for peak in climbs if peak]:
            peaks[face] = max(found, key=functools.partial(_rank, target, face))
    if not peaks:
        raise FitError(
            "The objective is not finite at any starting point. Check that the priors and any "
            "offset are on the scale of the data."
        )
    return peaks


def _is_settled(target: Target, peak: Peak) -> bool:
    """On a plateau the gradient vanishes too, but so does the curvature."""
    sigma = target.transform.positions.get("z_sigma", slice(0))
    spreads = np.linalg.norm(peak.root, axis=1)
    return peak.converged and bool(np.all(np.r_[spreads[target.log_axes], spreads[sigma]] < _FLAT))


def _rank(target: Target, face: Face, peak: Peak) -> float:
    """A climb that drifts towards an edge ties with that edge, and the edge wins."""
    return peak.value + _DRIFT_TIE * _is_settled(target, peak) + _EXACT_TIE * len(face)


def _verify(ladder: Ladder, rung: int, peak: Peak) -> None:
    target = ladder.target
    if _is_settled(target, peak) and ladder.error(rung, peak.point[None]) <= _WORST_QUADRATURE:
        return
    advice = (
        "Sigma may be shrinking to 0 on rows that the model can fit exactly: simplify its "
        "formula, or give its coefficients priors."
        if "sigma" in target.parameters.spec.design.fixed
        else "The group SD may be growing without limit, as when no group has both outcomes: "
        "give it a prior with sd_prior, or use sample()."
    )
    raise FitError(f"No finite optimum could be verified. {advice}")
