"""Tests of data simulated from the prior, and whether their probabilities come true."""

from dataclasses import dataclass, replace

import numpy as np

from pystanslab.arrays import Bools, Floats
from pystanslab.assessment.response import RowDistribution
from pystanslab.assessment.simulate import draw_present, draw_states
from pystanslab.errors import DataError
from pystanslab.estimators.findings import Verdict
from pystanslab.estimators.methods import run_test
from pystanslab.estimators.settings import Settings
from pystanslab.runtime.progress import working
from pystanslab.spec.resolve import Spec

_NULL_DRAWS = 2000
_LARGEST_COUNT, _LARGEST_VALUE = 1e12, 1e100


@dataclass(frozen=True)
class Trial:
    present: tuple[str, ...]  # in truth
    verdicts: dict[str, Verdict]
    problems: list[str]


def run_trial(spec: Spec, method: str, settings: Settings, number: int) -> Trial:
    """The priors stay as they are, though the defaults among them were scaled to the real data."""
    rng = np.random.default_rng([settings.seed, number])
    with working(False) as progress:
        present, design = draw_present(spec, rng), spec.design
        with np.errstate(all="ignore"):
            values = RowDistribution(design, draw_states(spec, present, 1, rng)).draw(rng)[0]
        lower, upper = design.family.law.limits
        largest = _LARGEST_COUNT if design.family.support == "counts" else _LARGEST_VALUE
        if not ((values > lower) & (values < upper) & (np.abs(values) < largest)).all():
            raise DataError("The prior gave a response too extreme to compute with.")
        simulated = replace(spec, design=design.with_response(values))
        own = replace(settings, seed=int(rng.integers(2**32)))
        findings = run_test(simulated, method, own, progress)
        return Trial(present, findings.verdicts(), findings.problems)


def calibration_p_value(probabilities: Floats, outcomes: Bools) -> float:
    """A Monte Carlo test that each outcome came true with its stated probability.

    The running total of the errors, in order of probability, sees a bias over any range. The log
    score sees a few confident mistakes.
    """
    order, rng = np.argsort(probabilities), np.random.default_rng(1)
    stated = probabilities[order].clip(1e-15, 1 - 1e-15)

    def misfits(truths: Bools) -> tuple[float, float]:
        surprise = -np.log(np.where(truths, stated, 1 - stated)).sum()
        return float(np.ptp(np.r_[0, np.cumsum(truths - stated)])), float(surprise)

    null = np.array([misfits(rng.random(len(stated)) < stated) for _ in range(_NULL_DRAWS)])
    tails = (1 + np.sum(null >= misfits(outcomes[order]), axis=0)) / (1 + _NULL_DRAWS)
    return float(min(2 * tails.min(), 1))
