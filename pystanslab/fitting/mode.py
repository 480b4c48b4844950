"""The mode of the marginal likelihood times the given priors, found and then verified."""

from dataclasses import dataclass, replace

from pystanslab.checks.separation import require_finite_optimum
from pystanslab.codegen.fragments import render
from pystanslab.engines.choose import optimising_engine
from pystanslab.engines.density import Density
from pystanslab.errors import FitError
from pystanslab.fitting.ascent import MARGIN, Ascent, is_settled, search_peaks
from pystanslab.fitting.boundary import Boundary
from pystanslab.fitting.runaway import no_optimum, require_computable, require_finite_dispersions
from pystanslab.fitting.simulated import true_peak, true_value
from pystanslab.numerics.newton import Peak
from pystanslab.numerics.odds import Estimate
from pystanslab.runtime.progress import Progress
from pystanslab.spec.hypotheses import Submodel
from pystanslab.spec.penalties import has_penalties, keep_penalties
from pystanslab.spec.resolve import Spec
from pystanslab.targets.accuracy import Densities
from pystanslab.targets.effect_modes import RIVAL_EFFECTS, has_rival_modes
from pystanslab.targets.parallel import require_memory
from pystanslab.targets.starts import Starts
from pystanslab.targets.target import Target, build_targets

_INTEGRATION_TOLERANCE, _WORST_INTEGRATION = 1e-6, 1e-3


@dataclass(frozen=True)
class Mode:
    target: Target
    refinement: int
    peak: Peak
    edges: tuple[str, ...]  # the scales that lie at an end of their range
    zeros: tuple[str, ...]  # those of them that are zero
    log_prior: float
    engine: str
    is_simulated: bool = False  # the Monte Carlo optimum replaced Laplace's

    @property
    def integration(self) -> str:
        target = self.target.exact(self.refinement) if self.is_simulated else self.target
        return target.integrator.describe(self.refinement)

    def true_value(self, progress: Progress) -> Estimate:
        """The log-likelihood plus `log_prior`, free of Laplace's approximation."""
        if not self.target.integrator.is_approximate:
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
    densities, refinement = Densities(target, progress), 0
    starts, boundary = Starts(target), Boundary(target)
    is_approximate = target.integrator.is_approximate

    def is_accurate(peak: Peak) -> bool:
        return densities.error(refinement, peak.point[None]) <= _WORST_INTEGRATION

    while True:
        density = densities.density(refinement)
        density.check_gradient(starts.first[0])
        optimise = (
            engine.optimiser(target.program(refinement), progress) if density.dimension else None
        )
        progress.stage("optimising")
        ascent = Ascent(target, density, optimise, boundary)
        if first := ascent(starts.first[0]):
            require_computable(target, first)
        if (
            needed := densities.refinement_for(refinement, first, _INTEGRATION_TOLERANCE)
        ) > refinement:
            refinement = needed
            continue
        if first and not is_approximate and not is_accurate(first):
            raise no_optimum(spec.design)  # even the finest rule is inaccurate here
        if first and is_approximate and boundary.excess(first.point) > 1:
            peaks = [first]
            break
        peaks = search_peaks(ascent, starts)
        require_computable(target, peaks[0])
        # Under an inaccurate rule, a dispersion may only seem to be infinite.
        if is_accurate(peaks[0]):
            require_finite_dispersions(target, density.value, peaks[0])
        needed = densities.refinement_to_rank(refinement, peaks, MARGIN, _INTEGRATION_TOLERANCE)
        if needed == refinement:
            break
        refinement = needed

    peak = peaks[0]
    if has_rival_modes(target, refinement, peak.point[None], progress):
        raise FitError(f"No optimum could be verified. {RIVAL_EFFECTS}")
    peak = replace(peak, converged=is_accurate(peak) and is_settled(target, peak))
    found: Peak | None = peak
    # With few rows in each group, Laplace's approximation can lack a maximum in an SD where the
    # true likelihood has one, so an unconverged search is continued too.
    if is_approximate and (peak.converged or not spec.design.dispersions):
        found = true_peak(target, density, peak, boundary, progress)
    if found is None or not found.converged:
        raise no_optimum(spec.design)
    point = found.point
    penalty = render(target.parameters.declarations() + target.parameters.penalty(), "Penalty.")
    return Mode(
        target,
        densities.sufficient_refinement(refinement, point[None], _INTEGRATION_TOLERANCE),
        found,
        tuple(boundary.held(point)),
        tuple(boundary.zeros(point)),
        Density(penalty).value(point),
        engine.name,
        is_simulated=found is not peak,
    )
