"""The mode of the marginal likelihood times the given priors, found and then verified."""

from dataclasses import dataclass, replace

from pystanslab.engines.choose import optimising_engine
from pystanslab.engines.density import Density
from pystanslab.errors import FitError
from pystanslab.evidence.newton import Peak
from pystanslab.evidence.odds import Estimate
from pystanslab.inference.accuracy import Ladder
from pystanslab.inference.ascent import MARGIN, Ascent, is_settled, search_peaks
from pystanslab.inference.diagnostics import RIVAL_EFFECTS
from pystanslab.inference.effect_modes import has_rival_modes
from pystanslab.inference.faces import Faces
from pystanslab.inference.parallel import require_memory
from pystanslab.inference.runaway import no_optimum, require_computable, require_finite_dispersions
from pystanslab.inference.separation import require_finite_optimum
from pystanslab.inference.simulated import true_peak, true_value
from pystanslab.inference.starts import Starts
from pystanslab.inference.targets import Target, build_targets
from pystanslab.integration.laplace import Laplace
from pystanslab.program.fragments import render
from pystanslab.progress import Progress
from pystanslab.spec.hypotheses import Submodel
from pystanslab.spec.penalties import has_penalties, keep_penalties
from pystanslab.spec.resolve import Spec

_INTEGRATION_TOLERANCE, _WORST_INTEGRATION = 1e-6, 1e-3


@dataclass(frozen=True)
class Mode:
    target: Target
    rung: int
    peak: Peak
    edges: tuple[str, ...]  # the scales that lie at an end of their range
    zeros: tuple[str, ...]  # those of them that are zero
    log_prior: float
    engine: str
    is_simulated: bool = False  # Laplace's optimum was too far from the true one to stand

    @property
    def integration(self) -> str:
        target = self.target.exact(self.rung) if self.is_simulated else self.target
        return target.likelihood.describe(self.rung)

    def true_value(self, progress: Progress) -> Estimate:
        """The log-likelihood plus `log_prior`, whatever approximation led here."""
        if not isinstance(self.target.likelihood, Laplace):
            return Estimate(self.peak.value, 0.0)
        progress.stage("integrating the true likelihood")
        return true_value(self.target, self.peak.point, progress)


def find_mode(spec: Spec, engine_name: str, progress: Progress) -> Mode:
    spec = keep_penalties(spec)
    engine = optimising_engine(engine_name, is_map=has_penalties(spec))
    everything = Submodel(tuple(component.name for component in spec.design.components))
    (target,) = build_targets(spec, [everything], for_mode=True)
    require_memory([target])
    require_finite_optimum(spec)
    ladder, rung = Ladder(target, progress), 0
    starts, faces = Starts(target), Faces(target)
    is_approximate = isinstance(target.likelihood, Laplace)

    def is_accurate(peak: Peak) -> bool:
        return ladder.error(rung, peak.point[None]) <= _WORST_INTEGRATION

    while True:
        density = ladder.density(rung)
        density.check_gradient(starts.first[0])
        optimise = engine.optimiser(target.program(rung), progress) if density.dimension else None
        progress.stage("optimising")
        ascent = Ascent(target, density, optimise, faces)
        if first := ascent(starts.first[0]):
            require_computable(target, first)
        if (needed := ladder.rung_for(rung, first, _INTEGRATION_TOLERANCE)) > rung:
            rung = needed
            continue
        if first and not is_approximate and not is_accurate(first):
            raise no_optimum(spec.design.dispersions)  # it has outrun the finest rule
        if first and is_approximate and faces.excess(first.point) > 1:
            peaks = [first]
            break
        peaks = search_peaks(ascent, starts)
        require_computable(target, peaks[0])
        if is_accurate(peaks[0]):  # no finer rule would bring it back
            require_finite_dispersions(target, density.value, peaks[0])
        needed = ladder.rung_to_rank(rung, peaks, MARGIN, _INTEGRATION_TOLERANCE)
        if needed == rung:
            break
        rung = needed

    peak = peaks[0]
    if has_rival_modes(target, rung, peak.point[None], progress):
        raise FitError(f"No optimum could be verified. {RIVAL_EFFECTS}")
    peak = replace(peak, converged=is_accurate(peak) and is_settled(target, peak))
    found: Peak | None = peak
    # With few rows a group, Laplace's approximation can lose an SD that the true likelihood holds.
    if is_approximate and (peak.converged or not spec.design.dispersions):
        found = true_peak(target, density, peak, faces, progress)
    if found is None or not found.converged:
        raise no_optimum(spec.design.dispersions)
    point = found.point
    penalty = render(target.parameters.declarations() + target.parameters.penalty(), "Penalty.")
    return Mode(
        target,
        ladder.sufficient_rung(rung, point[None], _INTEGRATION_TOLERANCE),
        found,
        tuple(faces.held(point)),
        tuple(faces.zeros(point)),
        Density(penalty).value(point),
        engine.name,
        is_simulated=found is not peak,
    )
