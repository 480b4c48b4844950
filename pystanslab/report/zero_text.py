"""A zero test as text that a paper can quote."""

import math

from pystanslab.inference.findings import Combination, Findings, Verdict
from pystanslab.report import numbers
from pystanslab.report.priors import prior_rows
from pystanslab.report.text import columns, model_lines, plain

MOST_HYPOTHESES_SHOWN = 16
_METHODS = {"bridge": "Bridge sampling", "indicator": "Model indicators"}


def describe(findings: Findings) -> str:
    verdicts = findings.verdicts()
    bounded = any(verdict.is_bound for verdict in verdicts.values())
    if len(verdicts) == 1:
        ((name, verdict),) = verdicts.items()
        question = f"Is the {_kind(findings)} of {plain(name)} exactly zero?"
        tables = (
            [_components(verdicts)]
            if bounded
            else [_two_hypotheses(findings, verdict), _evidence(verdict)]
        )
    else:
        question = f"Which of {len(verdicts)} {_kind(findings)}s are exactly zero?"
        tables = [_components(verdicts), _combinations(findings)]
    lines = [question]
    if findings.problems:
        lines.append("NOT RELIABLE: do not report these figures. The reasons are at the end.")
    parts = [
        lines + model_lines(findings.spec.design),
        *tables,
        _priors(findings),
        _method(findings),
    ]
    return "\n\n".join("\n".join(part) for part in parts)


def _kind(findings: Findings) -> str:
    kinds = {"variance" if each.components else "effect" for each in findings.spec.tested.values()}
    return kinds.pop() if len(kinds) == 1 else "term"


def missed_target(findings: Findings) -> str | None:
    settings = findings.settings
    worst = max(
        (each.error for each in findings.verdicts().values() if not each.is_bound), default=0
    )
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
    rows += [
        (name, numbers.probability(-math.log(verdict.odds.prior_odds)), *_figures(verdict))
        for name, verdict in verdicts.items()
    ]
    notes = ["  Each row is averaged over the presence or absence of the others."] * (len(rows) > 2)
    if any(verdict.is_bound for verdict in verdicts.values()):
        notes.append("  Too decisive for the indicator. For a value, use method='bridge'.")
    return columns(rows) + notes


def _figures(verdict: Verdict) -> tuple[str, str, str]:
    odds, factor = verdict.odds, numbers.from_log(verdict.odds.log_bf10)
    if not verdict.is_bound:
        probability = _with_error(-odds.log_posterior_odds, verdict.error)
        return probability, factor, numbers.beside_error(odds.log_bf10, verdict.error)
    one, other = ("above", "below") if odds.log_bf10 > 0 else ("below", "above")
    probability = numbers.probability(-odds.log_posterior_odds)
    return f"{other} {probability}", f"{one} {factor}", f"{one} {odds.log_bf10:.1f}"


def _combinations(findings: Findings) -> list[str]:
    ranked = sorted(findings.combinations(), key=lambda each: -each.log_odds.value)
    shown, hidden = ranked[:MOST_HYPOTHESES_SHOWN], len(ranked) - MOST_HYPOTHESES_SHOWN
    rows = [
        (", ".join(each.present) or "none", numbers.from_log(math.log(each.prior_prob)), each)
        for each in shown
    ]
    more = [f"  The other {hidden} are in result.hypotheses."] * (hidden > 0)
    return _hypotheses(findings, "Present", rows) + more


def _two_hypotheses(findings: Findings, verdict: Verdict) -> list[str]:
    rows, log_prior_odds = [], math.log(verdict.odds.prior_odds)
    kind = _kind(findings)
    other = ">" if kind == "variance" else "is not"
    for each in findings.combinations():
        label, sign = (f"H1: {kind} {other} 0", 1) if each.present else (f"H0: {kind} = 0", -1)
        rows.append((label, numbers.probability(sign * log_prior_odds), each))
    return _hypotheses(findings, "Hypothesis", rows)


def _hypotheses(
    findings: Findings, heading: str, rows: list[tuple[str, str, Combination]]
) -> list[str]:
    table = [[heading, "Prior", "Log marginal likelihood", "Posterior probability"]]
    for label, prior, each in rows:
        evidence = numbers.beside_error(each.evidence.value, each.evidence.error)
        known = abs(each.log_odds.value) < 1e50
        probability = (
            _with_error(each.log_odds.value, each.log_odds.error)
            if known
            else "the only one visited"
        )
        table.append([label, prior, evidence, probability])
    return columns([row if findings.method == "bridge" else row[:2] + row[3:] for row in table])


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


def _priors(findings: Findings) -> list[str]:
    rows = prior_rows(findings.spec)
    lines = ["Priors (each hypothesis has those of its own parameters)"]
    lines += columns([(row.label, row.description) for row in rows])
    if any(row.joint and row.dpar != "cor" for row in rows):
        lines.append("  Joint: margins of one normal, given any coefficients with their own prior.")
    return lines


def _method(findings: Findings) -> list[str]:
    lines = [
        f"{_METHODS[findings.method]} on the {findings.engine} engine, "
        f"seed {findings.settings.seed}. "
        f"Integration of group effects: {plain(findings.integration)}.",
        "Errors are Monte Carlo standard errors."
        + ("" if findings.problems else " All checks passed."),
        *map(plain, findings.problems),
    ]
    return [*lines, missed] if (missed := missed_target(findings)) else lines
