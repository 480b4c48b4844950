"""A zero test as text that a paper can quote."""

import math

from pystanslab.inference.comparison import Comparison, Verdict
from pystanslab.report import numbers
from pystanslab.report.priors import prior_rows
from pystanslab.report.text import columns, model_lines, plain


def describe(comparison: Comparison) -> str:
    ((name, verdict),) = comparison.verdicts().items()
    lines = [f"Is the variance of {plain(name)} exactly zero?"]
    if comparison.problems:
        lines.append("NOT RELIABLE: do not report these figures. The reasons are at the end.")
    lines += [*model_lines(comparison.spec.design), ""]
    lines += [*_hypotheses(comparison, name, verdict), ""]
    lines += [*_evidence(verdict), ""]
    lines += [*_priors(comparison), ""]
    return "\n".join([*lines, *_method(comparison)])


def missed_target(comparison: Comparison) -> str | None:
    settings = comparison.settings
    worst = max(verdict.error for verdict in comparison.verdicts().values())
    if settings.target_mcse is None or worst <= settings.target_mcse:
        return None
    return (
        f"The error of log BF10 is {numbers.error(worst)}, above target_mcse="
        f"{settings.target_mcse:g}. Raise max_draws (now {settings.max_draws:,}) to go further."
    )


def _hypotheses(comparison: Comparison, name: str, verdict: Verdict) -> list[str]:
    log_odds = verdict.odds.log_posterior_odds
    error = numbers.probability_error(log_odds, verdict.error)
    log_prior_odds = math.log(verdict.odds.prior_odds)
    rows = [("Hypothesis", "Prior", "Log marginal likelihood", "Posterior probability")]
    for outcome, label, sign in zip(
        comparison.outcomes, ("H0: variance = 0", "H1: variance > 0"), (-1, 1), strict=True
    ):
        rows.append(
            (
                label,
                numbers.probability(sign * log_prior_odds),
                numbers.beside_error(outcome.evidence.value, outcome.evidence.error),
                f"{numbers.probability(sign * log_odds)} (error {error})",
            )
        )
    return columns(rows)


def _evidence(verdict: Verdict) -> list[str]:
    odds = verdict.odds
    favoured, other = ("H1", "H0") if odds.log_bf10 > 0 else ("H0", "H1")
    direction = (
        f"the data favour {favoured} over {other} by {numbers.from_log(abs(odds.log_bf10))} to 1"
        if abs(odds.log_bf10) > 2 * verdict.error
        else "within its error, the data favour neither"
    )
    return columns(
        [
            ("Prior odds, H1 to H0", numbers.from_log(math.log(odds.prior_odds))),
            ("Bayes factor BF10", f"{numbers.from_log(odds.log_bf10)}: {direction}"),
            ("log BF10", numbers.beside_error(odds.log_bf10, verdict.error)),
            ("Posterior odds, H1 to H0", numbers.from_log(odds.log_posterior_odds)),
        ]
    )


def _priors(comparison: Comparison) -> list[str]:
    rows = prior_rows(comparison.spec)
    lines = ["Priors (H0 and H1 share all but the last)"]
    lines += columns([(row.label, row.description) for row in rows])
    if any(row.joint for row in rows):
        lines.append("  Joint: margins of one normal, given any coefficients with their own prior.")
    return lines


def _method(comparison: Comparison) -> list[str]:
    integrations = dict.fromkeys(
        posterior.diagnostics.integration for posterior in comparison.outcomes[-1].posteriors
    )
    lines = [
        f"Bridge sampling on the {comparison.engine} engine, seed {comparison.settings.seed}. "
        f"Integration of group effects: {'; '.join(integrations)}.",
        "Errors are Monte Carlo standard errors."
        + ("" if comparison.problems else " All checks passed."),
        *map(plain, comparison.problems),
    ]
    return [*lines, missed] if (missed := missed_target(comparison)) else lines
