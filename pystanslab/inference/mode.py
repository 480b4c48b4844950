"""The mode of the marginal likelihood times the given priors, found and then verified."""

import functools
import itertools
import math
from dataclasses import dataclass, field, replace

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.engines.choose import optimising_engine
from pystanslab.engines.density import Density
from pystanslab.engines.engine import Engine, Optimiser
from pystanslab.errors import FitError
from pystanslab.evidence.newton import Peak, climb
from pystanslab.inference.accuracy import Ladder
from pystanslab.inference.separation import require_finite_optimum
from pystanslab.inference.starts import Starts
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
_MARGIN = 2.0  # a peak this near the best is worth a closer look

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
    starts = Starts(target)
    while True:
        peaks = _peaks(ladder, rung, starts, engine, progress)
        needed = ladder.rung_to_rank(rung, list(peaks.values()), _MARGIN, _QUADRATURE_TOLERANCE)
        if needed == rung:
            break
        rung = needed
    face, peak = max(peaks.items(), key=lambda item: _rank(target, *item))
    _verify(ladder, rung, peak)
    held, positions = dict(face), target.transform.positions
    edges = tuple(
        name
        for name, scale in target.parameters.scales.items()
        if positions[scale.parameter].start in held
    )
    penalty = render(target.parameters.declarations() + target.parameters.penalty(), "Penalty.")
    return Mode(target, rung, peak, edges, Density(penalty).value(peak.point), engine.name)


def _faces(target: Target) -> list[Face]:
    """A log scale can only approach zero, so each edge of its range is tried in its own right."""
    positions, scales = target.transform.positions, target.parameters.scales.values()
    choices = [
        [*(((positions[scale.parameter].start, edge),) for edge in scale.edges), ()]
        for scale in scales
    ]
    return [sum(parts, ()) for parts in itertools.product(*choices)]


def _off_the_edge(target: Target, point: Floats) -> list[Floats]:
    """An edge is the optimum only if no small value of the scale does better."""
    return [
        target.place({scale.parameter: scale.position_of(multiple * scale.unit)}, point)
        for scale in target.parameters.scales.values()
        for multiple in (0.05, 0.001)
        if scale.name != "sigma"
    ]


def _on_face(point: Floats, face: Face) -> Floats:
    moved = point.copy()
    for axis, edge in face:
        moved[axis] = edge
    return moved


def _peaks(
    ladder: Ladder, rung: int, starts: Starts, engine: Engine, progress: Progress
) -> dict[Face, Peak]:
    """The highest point found on each face, the interior last."""
    target, density = ladder.target, ladder.density(rung)
    density.check_gradient(starts.first[0])
    optimise = engine.optimiser(target.program(rung), progress) if density.dimension else None
    progress.stage("optimising")
    peaks: dict[Face, Peak] = {}
    for face in _faces(target):
        best = max(peaks.values(), key=lambda peak: peak.value).point if peaks else starts.first[0]
        points = [_on_face(point, face) for point in starts.first + _off_the_edge(target, best)]
        ascend = _Ascent(target, density, optimise, face)
        search = starts.search(ascend, points, functools.partial(_rank, target, face), _MARGIN)
        if search.peaks:
            peaks[face] = search.peaks[0]
    if not peaks:
        raise FitError(
            "The objective is not finite at any starting point. Check that the priors and any "
            "offset are on the scale of the data."
        )
    return peaks


@dataclass
class _Ascent:
    """From a start to a peak on one face: the engine's L-BFGS, and then Newton steps."""

    target: Target
    density: Density
    optimise: Optimiser | None
    face: Face
    finished: list[Floats] = field(default_factory=list)

    def __call__(self, point: Floats) -> Peak | None:
        start = _on_face(point, self.face)
        if not math.isfinite(self.density.value(start)):
            return None
        free = [axis for axis in range(len(start)) if axis not in dict(self.face)]
        log_axes = [axis for axis in self.target.log_axes if axis in free]
        rough = _on_face(self.optimise(start) if self.optimise and free else start, self.face)
        # L-BFGS can leap onto the plateau near zero and report success; step back off it.
        bound = np.maximum(np.abs(start[log_axes]), _PLATEAU)
        rough[log_axes] = np.clip(rough[log_axes], -bound, bound)
        if any(np.allclose(rough, earlier, rtol=0, atol=0.01) for earlier in self.finished):
            return None
        self.finished.append(rough)
        directions, slope = np.eye(len(start))[:, free], self.density.value_and_gradient
        return climb(slope, rough, directions, log_axes, tolerance=_TOLERANCE, central=True)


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
