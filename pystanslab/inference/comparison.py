"""Hypotheses side by side: their evidence, and what it says of each tested component."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.engines.choose import sampling_engine
from pystanslab.evidence.odds import Estimate, Odds, mix
from pystanslab.inference.posterior import Posterior, sample_posterior
from pystanslab.inference.settings import Settings
from pystanslab.inference.targets import build_targets
from pystanslab.progress import Progress
from pystanslab.spec.hypotheses import Hypothesis, tested_components
from pystanslab.spec.resolve import Spec


@dataclass(frozen=True)
class Outcome:
    hypothesis: Hypothesis
    posteriors: tuple[Posterior, ...]  # one for each submodel
    shares: Floats  # their posterior probabilities within the hypothesis
    evidence: Estimate


@dataclass(frozen=True)
class Verdict:
    odds: Odds
    error: float  # of the log Bayes factor


@dataclass(frozen=True)
class Comparison:
    spec: Spec
    settings: Settings
    engine: str
    outcomes: tuple[Outcome, ...]

    @property
    def probabilities(self) -> Floats:
        return _averaged(self.outcomes)[1]

    @property
    def posteriors(self) -> list[Posterior]:
        return [posterior for outcome in self.outcomes for posterior in outcome.posteriors]

    @property
    def problems(self) -> list[str]:
        return [
            f"Model {posterior.target.submodel}: {problem}"
            for posterior in self.posteriors
            for problem in posterior.diagnostics.problems
        ]

    def verdicts(self) -> dict[str, Verdict]:
        verdicts = {}
        for name, prob_zero in tested_components(self.spec).items():
            absent, present = (
                _averaged([o for o in self.outcomes if (name in o.hypothesis.present) == side])[0]
                for side in (False, True)
            )
            odds = Odds(present.value - absent.value, prob_zero)
            verdicts[name] = Verdict(odds, math.hypot(present.error, absent.error))
        return verdicts


def _averaged(outcomes: Sequence[Outcome]) -> tuple[Estimate, Floats]:
    return mix([o.evidence for o in outcomes], [o.hypothesis.prior_prob for o in outcomes])


def compare(
    spec: Spec, hypotheses: Sequence[Hypothesis], settings: Settings, progress: Progress
) -> Comparison:
    engine = sampling_engine(settings.engine)
    targets = build_targets(spec, [each for h in hypotheses for each in h.submodels])
    # A stream for each submodel, so that no result depends on the order of the work.
    streams = np.random.default_rng(settings.seed).spawn(len(targets))
    results = (
        sample_posterior(target, settings, engine, rng, progress)
        for target, rng in zip(targets, streams, strict=True)
    )
    outcomes = []
    for hypothesis in hypotheses:
        posteriors = tuple(next(results) for _ in hypothesis.submodels)
        evidence, shares = mix(
            [posterior.evidence for posterior in posteriors],
            [submodel.weight for submodel in hypothesis.submodels],
        )
        outcomes.append(Outcome(hypothesis, posteriors, shares, evidence))
    return Comparison(spec, settings, engine.name, tuple(outcomes))
