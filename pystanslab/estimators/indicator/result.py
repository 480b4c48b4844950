"""The findings of the indicator method, converted back to the user's prior."""

import math
from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy import special

from pystanslab.arrays import Bools, Floats
from pystanslab.errors import OptionError, listing
from pystanslab.estimators.diagnostics import MAX_RHAT
from pystanslab.estimators.findings import Combination, Draws, Findings, Selection, Verdict
from pystanslab.estimators.indicator.trace import Mixing, Trace, log_ratio
from pystanslab.numerics.odds import Estimate, Odds
from pystanslab.runtime.progress import Progress
from pystanslab.spec.hypotheses import hypothesis_with, switches_of

MIN_SWITCH_RATE = 0.05
MIN_SWITCHES = 100
_LEAST_VISITS = 40
DECISIVE = 6.0  # a log Bayes factor beyond this may be reported as a bound
_TO_THE_BRIDGE = "Use method='bridge'."
_LISTED = (
    "sampler",
    "draws",
    "rhat",
    "ess",
    "divergences",
    "pareto_k",
    "integration",
    "integration_error",
)


@dataclass(frozen=True)
class Term:
    """One tested term's evidence from the chains, beside that from the pilot runs."""

    mixing: Mixing
    prob_zero: float
    rough_log_odds: float
    rough_error: float  # infinite if the rough odds are not marginal, and so not comparable
    # True if the indicator did not mix, so that the working prior no longer favours its unlikely
    # value.
    left_alone: bool

    @property
    def _log_bf10s(self) -> Floats:
        return np.array([self.mixing.log_odds.value, self.rough_log_odds]) + special.logit(
            self.prob_zero
        )

    @property
    def is_stuck(self) -> bool:
        return self.mixing.switch_rate < MIN_SWITCH_RATE

    @property
    def seems_decisive(self) -> bool:
        return bool(abs(self._log_bf10s[1]) > DECISIVE)

    @property
    def is_bound(self) -> bool:
        return self.left_alone and bool(
            np.all(self._log_bf10s * np.sign(self._log_bf10s[1]) > DECISIVE)
        )

    def verdict(self, integration_error: float) -> Verdict:
        if self.is_bound:
            # A value that the chains never visit seems less likely than it is, so report half of
            # the weaker estimate.
            return Verdict(
                Odds(float(min(self._log_bf10s, key=abs) / 2), self.prob_zero), math.nan, True
            )
        error = math.hypot(self.mixing.log_odds.error, integration_error)
        return Verdict(Odds(float(self._log_bf10s[0]), self.prob_zero), error)

    @property
    def faults(self) -> list[str]:
        odds = self.mixing.log_odds
        if self.is_bound:
            return []
        if self.is_stuck or self.left_alone:
            return [f"Its indicator does not mix. {_TO_THE_BRIDGE}"]
        gap, error = odds.value - self.rough_log_odds, math.hypot(odds.error, self.rough_error)
        disagree = f"The chains and the pilot runs disagree. {_TO_THE_BRIDGE}"
        return [disagree] if abs(gap) > 0.05 + 6 * error else []

    @property
    def shortfalls(self) -> list[str]:
        switches, rhat, more = (
            self.mixing.switches,
            self.mixing.indicator_rhat,
            "Raise draws and max_draws.",
        )
        checks = (
            (switches < MIN_SWITCHES, f"Its indicator switched only {switches} times. {more}"),
            (rhat > MAX_RHAT, f"Its indicator's R-hat is {rhat:.3f}, above {MAX_RHAT}. {more}"),
        )
        return [message for failed, message in checks if failed and not self.is_bound]


@dataclass(frozen=True)
class IndicatorFindings(Findings):
    trace: Trace
    terms: dict[str, Term]
    doubts: tuple[str, ...]  # reasons to think that the chains missed a hypothesis that matters
    method = "indicator"

    @property
    def problems(self) -> list[str]:
        own = [
            f"{name}: {text}"
            for name, term in self.terms.items()
            for text in term.faults or term.shortfalls
        ]
        return self._shared_problems + own

    @property
    def _shared_problems(self) -> list[str]:
        return self.trace.checks.problems + [f"{text} {_TO_THE_BRIDGE}" for text in self.doubts]

    @property
    def integration(self) -> str:
        return self.trace.checks.integration

    def verdicts(self) -> dict[str, Verdict]:
        error = self.trace.checks.integration_error
        return {name: term.verdict(error) for name, term in self.terms.items()}

    def combinations(self) -> list[Combination]:
        """The hypotheses visited. Their odds come from counting visits, unless Stan summed them."""
        trace, found = self.trace, []
        numbers = trace.switches @ 2 ** np.arange(len(self.terms))
        for number in np.unique(numbers).tolist():
            if trace.log_hypotheses is None:
                own, rest = (
                    np.where(at, trace.log_weights, -np.inf)
                    for at in (numbers == number, numbers != number)
                )
            else:
                own = trace.log_hypotheses[:, :, number]
                rest = special.logsumexp(np.delete(trace.log_hypotheses, number, axis=2), axis=2)
            present = tuple(name for bit, name in enumerate(self.terms) if number >> bit & 1)
            prior = hypothesis_with(self.spec, present).prior_prob
            found.append(
                Combination(present, prior, Estimate(math.nan, math.nan), log_ratio(own, rest)[0])
            )
        return found

    def checks(self) -> dict[str, dict[str, Any]]:
        shared, rows = asdict(self.trace.checks), {}
        for name, term in self.terms.items():
            own = {key: value for key, value in asdict(term.mixing).items() if key != "log_odds"}
            problems = " ".join(self._shared_problems + (term.faults or term.shortfalls))
            rows[name] = own | {key: shared[key] for key in _LISTED} | {"problems": problems}
        return rows

    def select(
        self, present: Collection[str] | None, rng: np.random.Generator, progress: Progress
    ) -> list[Selection]:
        """Resample systematically, taking at most about the effective number of draws."""
        draws = self.trace.draws
        logs = self.trace.log_weights[:, : draws.whole]
        if present is not None:
            if not self.has_draws(present):
                raise too_few_draws(present)
            logs = np.where(self._visits(present), logs, -np.inf)
        weights, chains = special.softmax(logs).ravel(), len(logs)
        count = chains * min(math.ceil(1 / (weights @ weights) / chains), self.settings.draws)
        picks = np.searchsorted(
            np.cumsum(weights), (np.arange(count) + rng.random()) / count * weights.sum()
        )
        places = np.ones((chains, count // chains), dtype=bool)
        return [Selection(places, draws, np.divmod(picks, draws.whole))]

    def has_draws(self, present: Collection[str]) -> bool:
        return bool(self._visits(present).sum() >= _LEAST_VISITS)

    def _visits(self, present: Collection[str]) -> Bools:
        kept = self.trace.switches[:, : self.trace.draws.whole]
        return np.all(kept == switches_of(self.spec, present), axis=2)

    def weighted(self, progress: Progress) -> list[tuple[Draws, Floats, float]]:
        return [(self.trace.draws, self.trace.log_weights, 0.0)]

    def programs(self) -> dict[str, str]:
        return {"with indicators": self.trace.code}


def too_few_draws(present: Collection[str]) -> OptionError:
    return OptionError(
        f"The chains kept under {_LEAST_VISITS} draws of the hypothesis with "
        f"{listing(present) if present else 'no tested term'} present. {_TO_THE_BRIDGE}"
    )
