"""A zero test as text that a paper can quote."""

import math

from pystanslab.inference.comparison import Comparison, Verdict
from pystanslab.report import numbers
from pystanslab.report.priors import prior_rows
from pystanslab.report.text import columns, model_lines, plain

MOST_HYPOTHESES_SHOWN = 16


def describe(comparison: Comparison) -> str:
    verdicts = comparison.verdicts()
    if len(verdicts) == 1:
        ((name, verdict),) = verdicts.items()
        question = f"Is the variance of {plain(name)} exactly zero?"
        tables = [_two_hypotheses(comparison, verdict), _evidence(verdict)]
    else:
        question = f"Which of {len(verdicts)} variances are exactly zero?"
        tables = [_components(verdicts), _combinations(comparison)]
    lines = [question]
    if comparison.problems:
        lines.append("NOT RELIABLE: do not report these figures. The reasons are at the end.")
    parts = [
        lines + model_lines(comparison.spec.design),
        *tables,
        _priors(comparison),
        _method(comparison),
    ]
    return "\n\n".join("\n".join(part) for part in parts)


def integration_of(comparison: Comparison) -> str:
    posteriors = comparison.outcomes[-1].posteriors
    return "; ".join(dict.fromkeys(posterior.diagnostics.integration for posterior in posteriors))


def missed_target(comparison: Comparison) -> str | None:
    settings = comparison.settings
    worst = max(verdict.error for verdict in comparison.verdicts().values())
    if settings.target_mcse is None or worst <= settings.target_mcse:
        return None
    return (
        f"The error of log BF10 is {numbers.error(worst)}, above target_mcse="
        f"{settings.target_mcse:g}. Raise max_draws (now {settings.max_draws:,}) to go further."
    )


def _with_error(log_odds: float, error: float) -> str:
    return f"{numbers.probability(log_odds)} (error {numbers.probability_error(log_odds, error)})"


def _components(verdicts: dict[str, Verdict]) -> list[str]:
    rows = [("Component", "Prior P(zero)", "Posterior P(zero)", "Inclusion BF10", "log BF10")]
    for name, verdict in verdicts.items():
        odds = verdict.odds
        rows.append(
            (
                name,
                numbers.probability(-math.log(odds.prior_odds)),
                _with_error(-odds.log_posterior_odds, verdict.error),
                numbers.from_log(odds.log_bf10),
                numbers.beside_error(odds.log_bf10, verdict.error),
            )
        )
    return [*columns(rows), "  Each row is averaged over the presence or absence of the others."]


def _combinations(comparison: Comparison) -> list[str]:
    pairs = zip(comparison.outcomes, comparison.hypothesis_verdicts(), strict=True)
    ranked = sorted(pairs, key=lambda pair: -pair[1].value)
    rows = [("Present", "Prior", "Log marginal likelihood", "Posterior probability")]
    rows += [
        (
            ", ".join(outcome.hypothesis.present) or "none",
            numbers.from_log(math.log(outcome.hypothesis.prior_prob)),
            numbers.beside_error(outcome.evidence.value, outcome.evidence.error),
            _with_error(odds.value, odds.error),
        )
        for outcome, odds in ranked[:MOST_HYPOTHESES_SHOWN]
    ]
    hidden = len(ranked) - MOST_HYPOTHESES_SHOWN
    return columns(rows) + [f"  The other {hidden} are in result.hypotheses."] * (hidden > 0)


def _two_hypotheses(comparison: Comparison, verdict: Verdict) -> list[str]:
    log_odds = verdict.odds.log_posterior_odds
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
                _with_error(sign * log_odds, verdict.error),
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
    lines = ["Priors (each hypothesis has those of its own parameters)"]
    lines += columns([(row.label, row.description) for row in rows])
    if any(row.joint and row.dpar != "cor" for row in rows):
        lines.append("  Joint: margins of one normal, given any coefficients with their own prior.")
    return lines


def _method(comparison: Comparison) -> list[str]:
    lines = [
        f"Bridge sampling on the {comparison.engine} engine, seed {comparison.settings.seed}. "
        f"Integration of group effects: {plain(integration_of(comparison))}.",
        "Errors are Monte Carlo standard errors."
        + ("" if comparison.problems else " All checks passed."),
        *map(plain, comparison.problems),
    ]
    return [*lines, missed] if (missed := missed_target(comparison)) else lines
