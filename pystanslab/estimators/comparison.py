"""The default method: estimate each hypothesis's evidence, and compare them for each term.

Each estimate is by importance sampling where its weights allow, and otherwise by the bridge.
"""

import itertools
import math
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from scipy import special

from pystanslab.arrays import Floats
from pystanslab.checks.prior_tails import require_reachable
from pystanslab.engines.choose import sampling_engine
from pystanslab.errors import warn
from pystanslab.estimators.explore import Exploration, explore
from pystanslab.estimators.findings import Combination, Draws, Findings, Selection, Verdict
from pystanslab.estimators.posterior import Job, Posterior, run_deferred, sample_posterior
from pystanslab.estimators.settings import Settings
from pystanslab.numerics.odds import Estimate, Odds, mix
from pystanslab.runtime.progress import Progress
from pystanslab.spec.hypotheses import Hypothesis, by_hypothesis
from pystanslab.spec.resolve import Spec
from pystanslab.targets.accuracy import Densities
from pystanslab.targets.parallel import count_workers, worker_map
from pystanslab.targets.target import Target, build_targets

_BYTES_A_PROGRAM, _MOST_WAITING_BYTES = 2e6, 5e7
_PILOT_SLACK = 1.2  # shares are only estimated from pilot draws, so they are raised a little
_LEAST_SHARE = 0.02  # so that no hypothesis has more than five times the target error


@dataclass(frozen=True)
class Outcome:
    hypothesis: Hypothesis
    posteriors: tuple[Posterior, ...]  # one for each submodel
    evidence: Estimate


@dataclass(frozen=True)
class Comparison(Findings):
    outcomes: tuple[Outcome, ...]
    _later: dict[int, Draws] = field(default_factory=dict)  # the draws of deferred chains, by seed
    method = "bridge"

    @property
    def posteriors(self) -> list[Posterior]:
        return [posterior for outcome in self.outcomes for posterior in outcome.posteriors]

    @property
    def problems(self) -> list[str]:
        return [
            f"Model {posterior.submodel}: {problem}"
            for posterior in self.posteriors
            for problem in posterior.diagnostics.problems
        ]

    @property
    def integration(self) -> str:
        fullest = self.outcomes[-1].posteriors
        return "; ".join(dict.fromkeys(each.diagnostics.integration for each in fullest))

    def checks(self) -> dict[str, dict[str, Any]]:
        return {
            str(each.submodel): asdict(each.diagnostics)
            | {"problems": " ".join(each.diagnostics.problems)}
            for each in self.posteriors
        }

    def combinations(self) -> list[Combination]:
        found = []
        for outcome in self.outcomes:
            own, prior = outcome.evidence, outcome.hypothesis.prior_prob
            others = [each for each in self.outcomes if each is not outcome]
            rest, rest_prior = _averaged(others), sum(o.hypothesis.prior_prob for o in others)
            log_odds = own.value - rest.value + math.log(prior / rest_prior)
            odds = Estimate(log_odds, math.hypot(own.error, rest.error))
            found.append(Combination(outcome.hypothesis.present, prior, own, odds))
        return found

    def select(
        self, present: Collection[str] | None, rng: np.random.Generator, progress: Progress
    ) -> list[Selection]:
        """Draw from each submodel in proportion to its probability, using no draw twice."""
        runs = [
            (posterior, _log_mass(outcome, posterior))
            for outcome in self.outcomes
            if present is None or set(present) == set(outcome.hypothesis.present)
            for posterior in outcome.posteriors
        ]
        chains, draws = self.settings.chains, self.settings.draws
        quantiles = (np.arange(chains * draws) + 0.5) / (chains * draws)
        sources = np.searchsorted(np.cumsum(special.softmax([mass for _, mass in runs])), quantiles)
        sources = rng.permuted(sources.reshape(draws, chains).T, axis=1)
        used, selections = np.unique(sources).tolist(), []
        for index, source in zip(
            used, self._chains([runs[i][0] for i in used], progress), strict=True
        ):
            places = sources == index
            # A chain that needed more draws than were asked for is thinned.
            order = (np.cumsum(places, axis=1) - 1)[places] * source.whole // draws
            selections.append(Selection(places, source, (np.nonzero(places)[0], order)))
        return selections

    def weighted(self, progress: Progress) -> list[tuple[Draws, Floats, float]]:
        found, chains = [], iter(self._chains(self.posteriors, progress))
        for outcome in self.outcomes:
            for posterior in outcome.posteriors:
                shape = (draws := next(chains)).points.shape[:2]
                log_weight = _log_mass(outcome, posterior) - math.log(math.prod(shape))
                found.append((draws, np.full(shape, log_weight), posterior.evidence.error))
        return found

    def _chains(self, posteriors: Sequence[Posterior], progress: Progress) -> list[Draws]:
        """The draws of each posterior. Deferred chains are run now, and kept for later calls."""

        def draws_of(posterior: Posterior) -> Draws:
            if isinstance(given := posterior.draws, Draws):
                return given
            if given.seed not in self._later:
                engine = sampling_engine(self.engine)
                self._later[given.seed] = run_deferred(posterior, self.settings, engine, progress)
            return self._later[given.seed]

        workers = count_workers([each.draws.target for each in posteriors], self.settings.cores)
        with worker_map(workers, progress) as run:
            chains = list(run(draws_of, posteriors))
        problems = [f"Model {x.target.submodel}: {text}" for x in chains for text in x.problems]
        if problems:
            warn(f"The draws are not reliable. {' '.join(problems)}")
        return chains

    def programs(self) -> dict[str, str]:
        firsts = [outcome.posteriors[0].draws for outcome in self.outcomes]
        return {
            str(each.target.submodel): each.target.program(each.refinement).code for each in firsts
        }

    def verdicts(self) -> dict[str, Verdict]:
        verdicts = {}
        for name, indicator in self.spec.tested.items():
            absent, present = (
                _averaged([o for o in self.outcomes if (name in o.hypothesis.present) == side])
                for side in (False, True)
            )
            odds = Odds(present.value - absent.value, indicator.prob_zero)
            verdicts[name] = Verdict(odds, math.hypot(present.error, absent.error))
        return verdicts


def _log_mass(outcome: Outcome, posterior: Posterior) -> float:
    return posterior.evidence.value + math.log(
        outcome.hypothesis.prior_prob * posterior.submodel.weight
    )


def _averaged(outcomes: Sequence[Outcome]) -> Estimate:
    return mix([o.evidence for o in outcomes], [o.hypothesis.prior_prob for o in outcomes])


def compare(
    spec: Spec, hypotheses: Sequence[Hypothesis], settings: Settings, progress: Progress
) -> Comparison:
    engine = sampling_engine(settings.engine)
    require_reachable(spec, is_test=len(hypotheses) > 1)
    targets = build_targets(spec, [each for h in hypotheses for each in h.submodels])
    workers = count_workers(targets, settings.cores)
    # A stream for each submodel, so that no result depends on the order of the work.
    streams = np.random.default_rng(settings.seed).spawn(len(targets))
    waiting = sorted(_BYTES_A_PROGRAM + each.integrator.memory(0) for each in targets)[:-workers]
    is_crowded = sum(waiting) > _MOST_WAITING_BYTES

    def prepare(target: Target, rng: np.random.Generator) -> Exploration | None:
        progress.stage(f"exploring the model {target.submodel}")
        explored = explore(target, settings, rng, progress)
        # Free each program until it is needed, so that memory does not grow with their number.
        if explored and is_crowded:
            explored.densities.release()
        return explored

    def sample(index: int, explored: Exploration | None, error: float) -> Posterior:
        densities = explored.densities if explored else Densities(targets[index], progress)
        job = Job(densities, settings, engine, streams[index], progress, error)
        posterior = sample_posterior(job, explored)
        densities.release()
        return posterior

    with worker_map(workers, progress) as run:
        explored = list(run(prepare, targets, streams))
        errors = _share_error(spec, hypotheses, explored, settings.target_mcse or math.inf)
        posteriors = list(run(sample, range(len(targets)), explored, errors))
    outcomes = []
    for hypothesis, own in by_hypothesis(hypotheses, posteriors):
        weights = [submodel.weight for submodel in hypothesis.submodels]
        evidence = mix([posterior.evidence for posterior in own], weights)
        outcomes.append(Outcome(hypothesis, own, evidence))
    return Comparison(spec, settings, engine.name, tuple(outcomes))


def _share_error(
    spec: Spec,
    hypotheses: Sequence[Hypothesis],
    explored: Sequence[Exploration | None],
    target_mcse: float,
) -> Floats:
    """The error that each run may have, so that each log Bayes factor meets the target.

    Each side of a Bayes factor is a weighted mean of evidences. If a run has a share s of a side,
    an error of target / √(2s) in every run is enough.
    """
    runs = [(hypothesis, each) for hypothesis in hypotheses for each in hypothesis.submodels]
    # A run with no pilot has no parameters, and no error. Leaving it out only raises the shares.
    masses = np.array([each.pilot.log_mean_ratio if each else -1e300 for each in explored])
    masses += np.log([hypothesis.prior_prob * each.weight for hypothesis, each in runs])
    shares = np.zeros(len(runs))
    for name, side in itertools.product(spec.tested, (False, True)):
        if (chosen := np.array([(name in h.present) == side for h, _ in runs])).any():
            shares[chosen] = np.maximum(shares[chosen], special.softmax(masses[chosen]))
    return target_mcse / np.sqrt(2 * np.clip(_PILOT_SLACK * shares, _LEAST_SHARE, 1))
