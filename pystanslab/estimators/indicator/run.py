"""Tuning the working prior, and drawing until each term's evidence is precise enough."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pystanslab.arrays import Bools
from pystanslab.checks.prior_tails import require_reachable
from pystanslab.engines.choose import sampling_engine
from pystanslab.errors import OptionError, PriorError
from pystanslab.estimators.indicator.gibbs import gibbs_chains
from pystanslab.estimators.indicator.pilot import Pilot, run_pilot
from pystanslab.estimators.indicator.result import IndicatorFindings, Term
from pystanslab.estimators.indicator.space import Space, WorkingPrior
from pystanslab.estimators.indicator.summed import summed_chains
from pystanslab.estimators.indicator.trace import Chains, Trace, judge
from pystanslab.estimators.settings import Settings
from pystanslab.runtime.progress import Progress
from pystanslab.spec.hypotheses import full_hypothesis
from pystanslab.spec.resolve import Spec
from pystanslab.targets.accuracy import Densities

SUMMED_BY_DEFAULT, MAX_SUMMED = 4, 6
_TUNING_ROUNDS, _TUNING_DRAWS = 4, 150
# Tuning ends when the log odds found are this close to those that the working prior assumed.
_CLOSE_ENOUGH = 1.0


def sample_indicators(spec: Spec, settings: Settings, progress: Progress) -> IndicatorFindings:
    _require_feasible(spec, settings)
    require_reachable(spec, is_test=True)
    return _Run(spec, settings, progress).findings()


def _is_summed(spec: Spec, settings: Settings) -> bool:
    """Whether to sum over the indicators, as Stan's samplers need: they cannot sample them."""
    return (
        len(spec.tested) <= SUMMED_BY_DEFAULT or settings.needs_nuts or settings.sampler != "auto"
    )


def _require_feasible(spec: Spec, settings: Settings) -> None:
    count = len(spec.tested)
    if _is_summed(spec, settings) and count > MAX_SUMMED:
        raise OptionError(
            f"With engine='cmdstan' or a chosen sampler, Stan sums over every hypothesis, which is "
            f"limited to {MAX_SUMMED} tested components. Leave both as 'auto' for these {count}."
        )
    if len(full_hypothesis(spec).submodels) > 1 and not _is_summed(spec, settings):
        raise PriorError(
            "The indicator method takes a Discrete prior only with up to "
            f"{SUMMED_BY_DEFAULT} tested components. Use a continuous one, or method='bridge'."
        )


class _Run:
    def __init__(self, spec: Spec, settings: Settings, progress: Progress) -> None:
        self._spec, self._settings, self._progress = spec, settings, progress
        self._engine = sampling_engine(settings.engine)
        self._rng = np.random.default_rng(settings.seed)
        self._pilot: Pilot = run_pilot(
            spec, settings, self._rng, progress, is_complete=_is_summed(spec, settings)
        )
        self._working = WorkingPrior(np.zeros((len(spec.tested), 2)))
        self._left_alone: Bools = np.zeros(len(spec.tested), dtype=bool)

    def findings(self) -> IndicatorFindings:
        """The result of the first sampler that passes every check, or else that fails fewest."""
        first, trace, others = self._tuned()
        attempts = [self._draw_enough(first, trace)]
        while (
            attempts[-1].problems
            and not self._settings.is_too_short
            and (chains := next(others, None))
        ):
            attempts.append(self._draw_enough(chains, chains.extend(self._settings.draws)))
        return self._with_integration_checked(min(attempts, key=lambda each: len(each.problems)))

    def _tuned(self) -> tuple[Chains, Trace, Iterator[Chains]]:
        assumed = self._pilot.log_odds()
        for attempt in itertools.count(1):
            self._working = WorkingPrior.balancing(assumed, self._left_alone)
            candidates = self._candidates(Space(self._pilot, self._working))
            chains = next(candidates)
            trace = chains.extend(min(_TUNING_DRAWS, self._settings.draws))
            terms = list(self._findings(trace).terms.values())
            found = np.array([term.mixing.log_odds.value for term in terms])
            stuck = np.array([term.is_stuck for term in terms]) & ~self._left_alone
            astray = (np.abs(found - assumed) > _CLOSE_ENOUGH) & ~self._left_alone
            if attempt == _TUNING_ROUNDS or not (astray | stuck).any():
                break
            # In earlier rounds, an indicator may be stuck only because the assumed odds are wrong.
            if attempt >= _TUNING_ROUNDS - 2:
                self._left_alone |= stuck & [term.seems_decisive for term in terms]
            assumed = np.where(np.abs(found) < 1e50, found, assumed)
        return chains, trace, candidates

    def _candidates(self, space: Space) -> Iterator[Chains]:
        if _is_summed(self._spec, self._settings):
            return summed_chains(space, self._settings, self._engine, self._rng, self._progress)
        return gibbs_chains(space, self._settings, self._rng, self._progress)

    def _draw_enough(self, chains: Chains, trace: Trace) -> IndicatorFindings:
        settings = self._settings
        while True:
            findings, draws = self._findings(trace), trace.switches.shape[1]
            wanted = (
                math.ceil(draws * self._growth(findings, draws))
                if draws >= settings.draws
                else settings.draws
            )
            if (more := min(wanted, settings.max_draws) - draws) <= 0:
                return findings
            trace = chains.extend(more)

    def _growth(self, findings: IndicatorFindings, draws: int) -> float:
        checks, terms = findings.trace.checks, findings.terms.values()
        if checks.faults or findings.doubts or any(term.faults for term in terms):
            return 1
        if checks.shortfalls or any(term.shortfalls for term in terms):
            return 2 if draws < self._settings.patience else 1
        errors = [term.mixing.log_odds.error for term in terms if not term.is_bound]
        # A little under the target, to leave room for the error of integration.
        excess = max(errors, default=0) / (0.95 * (self._settings.target_mcse or math.inf))
        return 1 if excess <= 1 else min(max(1.1 * excess**2, 1.25), 4)

    def _findings(self, trace: Trace) -> IndicatorFindings:
        pilot = self._pilot
        error = (
            math.sqrt(2) * max(run.error for run in pilot.runs) if pilot.is_complete else math.inf
        )
        terms = {
            name: Term(mixing, indicator.prob_zero, rough, error, alone)
            for (name, indicator), mixing, rough, alone in zip(
                self._spec.tested.items(),
                judge(trace),
                pilot.log_odds(),
                self._left_alone.tolist(),
                strict=True,
            )
        }
        checks = replace(
            trace.checks,
            modes_listed=all(run.modes_listed for run in pilot.runs),
            rival_effects=any(run.rival_effects for run in pilot.runs),
        )
        doubts = []
        # If every hypothesis has a pilot run, comparing each term's odds already reveals these
        # faults.
        if not pilot.is_complete and not all(run.has_one_mode for run in pilot.runs):
            doubts.append("The posterior has separate modes, which the chains may not cross.")
        if not pilot.is_complete and pilot.disagrees_with(trace.switches, self._working.log_tilt):
            doubts.append("The chains and the pilot runs disagree on a hypothesis.")
        return IndicatorFindings(
            self._spec,
            self._settings,
            self._engine.name,
            replace(trace, checks=checks),
            terms,
            tuple(doubts),
        )

    def _with_integration_checked(self, findings: IndicatorFindings) -> IndicatorFindings:
        target, refinement, trace = self._pilot.target, self._pilot.refinement, findings.trace
        # The error may all come from one side of a Bayes factor, which has about half of the draws,
        # so the mean error is doubled.
        error = 2 * Densities(target, self._progress).error(
            refinement, np.concatenate(trace.draws.points)
        )
        checks = replace(
            trace.checks,
            integration=target.integrator.describe(refinement),
            integration_error=error,
        )
        return replace(findings, trace=replace(trace, checks=checks))
