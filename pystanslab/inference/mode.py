"""The mode of the marginal likelihood times the given priors, found and then verified."""

from dataclasses import dataclass

from pystanslab.engines.choose import optimising_engine
from pystanslab.engines.density import Density
from pystanslab.errors import FitError
from pystanslab.evidence.newton import Peak
from pystanslab.inference.accuracy import Ladder
from pystanslab.inference.ascent import MARGIN, Ascent, is_settled, search_peaks
from pystanslab.inference.diagnostics import RIVAL_EFFECTS
from pystanslab.inference.effect_modes import has_rival_modes
from pystanslab.inference.faces import Faces
from pystanslab.inference.parallel import require_memory
from pystanslab.inference.separation import require_finite_optimum
from pystanslab.inference.starts import Starts
from pystanslab.inference.targets import Target, build_targets
from pystanslab.program.fragments import render
from pystanslab.progress import Progress
from pystanslab.spec.hypotheses import Submodel
from pystanslab.spec.penalties import has_penalties, keep_penalties
from pystanslab.spec.resolve import Spec

_INTEGRATION_TOLERANCE, _WORST_INTEGRATION = 1e-6, 1e-3

_ADVICE = {
    "sigma": "Sigma may be shrinking to 0 on rows that the model can fit exactly: simplify its "
    "formula, or give it or its coefficients a prior.",
    "nu": "nu may be growing without limit, as it does on Gaussian data: give it a prior.",
    "shape": "The shape may be growing without limit, as it does on Poisson data: give it a prior.",
    "sd": "A group SD may be growing without limit, as when no group has both outcomes: give it a "
    "prior with sd_prior, or use sample().",
}


@dataclass(frozen=True)
class Mode:
    target: Target
    rung: int
    peak: Peak
    edges: tuple[str, ...]  # the scales that lie at an end of their range
    zeros: tuple[str, ...]  # those of them that are zero
    log_prior: float
    engine: str


def find_mode(spec: Spec, engine_name: str, progress: Progress) -> Mode:
    spec = keep_penalties(spec)
    engine = optimising_engine(engine_name, is_map=has_penalties(spec))
    everything = Submodel(tuple(component.name for component in spec.design.components))
    (target,) = build_targets(spec, [everything], for_mode=True)
    require_memory([target])
    require_finite_optimum(spec)
    ladder, rung = Ladder(target, progress), 0
    starts, faces = Starts(target), Faces(target)
    while True:
        density = ladder.density(rung)
        density.check_gradient(starts.first[0])
        optimise = engine.optimiser(target.program(rung), progress) if density.dimension else None
        progress.stage("optimising")
        ascent = Ascent(target, density, optimise, faces)
        needed = ladder.rung_for(rung, ascent(starts.first[0]), _INTEGRATION_TOLERANCE)
        if needed > rung:
            rung = needed
            continue
        peaks = search_peaks(ascent, starts)
        needed = ladder.rung_to_rank(rung, peaks, MARGIN, _INTEGRATION_TOLERANCE)
        if needed == rung:
            break
        rung = needed
    point = peaks[0].point
    if has_rival_modes(target, rung, point[None], progress):
        raise FitError(f"No optimum could be verified. {RIVAL_EFFECTS}")
    _verify(ladder, rung, peaks[0])
    penalty = render(target.parameters.declarations() + target.parameters.penalty(), "Penalty.")
    edges, zeros = tuple(faces.held(point)), tuple(faces.zeros(point))
    return Mode(target, rung, peaks[0], edges, zeros, Density(penalty).value(point), engine.name)


def _verify(ladder: Ladder, rung: int, peak: Peak) -> None:
    target = ladder.target
    if is_settled(target, peak) and ladder.error(rung, peak.point[None]) <= _WORST_INTEGRATION:
        return
    dispersions = target.spec.design.dispersions
    advice = " ".join(filter(None, map(_ADVICE.get, dispersions))) or _ADVICE["sd"]
    raise FitError(f"No finite optimum could be verified. {advice}")
