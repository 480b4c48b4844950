"""A zero test as text that a paper can quote."""

import math

from pystanslab.design.components import by_grouping
from pystanslab.display import numbers
from pystanslab.display.text import Section, Table, hypothesis_label, model_table
from pystanslab.estimators.findings import Combination, Conclusions, Verdict
from pystanslab.spec.preview import prior_rows
from pystanslab.spec.resolve import Spec

MOST_HYPOTHESES_SHOWN = 16


def describe(found: Conclusions) -> list[Section]:
    verdicts = found.verdicts
    bounded = any(verdict.is_bound for verdict in verdicts.values())
    if len(verdicts) == 1:
        ((name, verdict),) = verdicts.items()
        question = f"Is the {_kind(found)} of {name} exactly zero?"
        tables = (
            [_components(verdicts)]
            if bounded
            else [_two_hypotheses(found, verdict), _evidence(verdict)]
        )
    else:
        question = f"Which of {len(verdicts)} {_kind(found)}s are exactly zero?"
        tables = [_components(verdicts), _combinations(found)]
    tables[0] += _origin_notes(found.spec)
    lines = [question]
    if found.problems:
        lines.append("NOT RELIABLE: do not report these figures. The reasons are at the end.")
    return [[*lines, model_table(found.spec.design)], *tables, _priors(found), _method(found)]


def _origin_notes(spec: Spec) -> list[str]:
    """Beside a slope, an intercept of zero says only that the groups' lines meet at the origin.

    The same holds for a slope beside its interactions.
    """
    tested, notes = {name for each in spec.tested.values() for name in each.components}, []
    for members in by_grouping(spec.design.components).values():
        factors = {
            each: [] if each.is_intercept else each.columns.names[each.position].split(":")
            for each in members
        }
        for each in (each for each in members if each.name in tested):
            own = set(factors[each])
            wider = (name for other in factors.values() if own < set(other) for name in other)
            if at := " = ".join(dict.fromkeys(name for name in wider if name not in own)):
                kind = "level" if each.is_intercept else "slope"
                notes.append(f"  {each.name} is the groups' {kind} at {at} = 0.")
    return notes


def _kind(found: Conclusions) -> str:
    kinds = {"variance" if each.components else "effect" for each in found.spec.tested.values()}
    return kinds.pop() if len(kinds) == 1 else "term"


def missed_target(found: Conclusions) -> str | None:
    settings = found.settings
    worst = max((each.error for each in found.verdicts.values() if not each.is_bound), default=0)
    if settings.target_mcse is None or worst <= settings.target_mcse:
        return None
    return (
        f"The error of log BF10 is {numbers.error(worst)}, above target_mcse="
        f"{settings.target_mcse:g}. Raise max_draws (now {settings.max_draws:,}) to go further."
    )


def _with_error(log_odds: float, error: float) -> str:
    return f"{numbers.probability(log_odds)} (error {numbers.probability_error(log_odds, error)})"


def _components(verdicts: dict[str, Verdict]) -> Section:
    rows = [("Component", "Prior P(zero)", "Posterior P(zero)", "Inclusion BF10", "log BF10")]
    rows += [
        (name, numbers.probability(-math.log(verdict.odds.prior_odds)), *verdict_figures(verdict))
        for name, verdict in verdicts.items()
    ]
    notes = ["  Each row is averaged over the presence or absence of the others."] * (len(rows) > 2)
    if any(verdict.is_bound for verdict in verdicts.values()):
        notes.append("  Too decisive for the indicator. For a value, use method='bridge'.")
    return [Table(rows), *notes]


def verdict_figures(verdict: Verdict) -> tuple[str, str, str]:
    odds, factor = verdict.odds, numbers.from_log(verdict.odds.log_bf10)
    if not verdict.is_bound:
        probability = _with_error(-odds.log_posterior_odds, verdict.error)
        return probability, factor, numbers.beside_error(odds.log_bf10, verdict.error)
    one, other = ("above", "below") if odds.log_bf10 > 0 else ("below", "above")
    probability = numbers.probability(-odds.log_posterior_odds)
    return f"{other} {probability}", f"{one} {factor}", f"{one} {odds.log_bf10:.1f}"


def _combinations(found: Conclusions) -> Section:
    ranked = sorted(found.combinations, key=lambda each: -each.log_odds.value)
    shown, hidden = ranked[:MOST_HYPOTHESES_SHOWN], len(ranked) - MOST_HYPOTHESES_SHOWN
    rows = [
        (hypothesis_label(each.present), numbers.from_log(math.log(each.prior_prob)), each)
        for each in shown
    ]
    more = [f"  The other {hidden} are in result.hypotheses."] * (hidden > 0)
    return [*_hypotheses(found, "Present", rows), *more]


def _two_hypotheses(found: Conclusions, verdict: Verdict) -> Section:
    rows, log_prior_odds = [], math.log(verdict.odds.prior_odds)
    kind = _kind(found)
    other = ">" if kind == "variance" else "is not"
    for each in found.combinations:
        label, sign = (f"H1: {kind} {other} 0", 1) if each.present else (f"H0: {kind} = 0", -1)
        rows.append((label, numbers.probability(sign * log_prior_odds), each))
    return _hypotheses(found, "Hypothesis", rows)


def _hypotheses(
    found: Conclusions, heading: str, rows: list[tuple[str, str, Combination]]
) -> Section:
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
    return [Table([row if found.method == "bridge" else row[:2] + row[3:] for row in table])]


def _evidence(verdict: Verdict) -> Section:
    odds = verdict.odds
    favoured, other = ("H1", "H0") if odds.log_bf10 > 0 else ("H0", "H1")
    direction = (
        f"the data favour {favoured} over {other} by {numbers.from_log(abs(odds.log_bf10))} to 1"
        if abs(odds.log_bf10) > 2 * verdict.error
        else "within its error, the data favour neither"
    )
    rows = [
        ("Prior odds, H1 to H0", numbers.from_log(math.log(odds.prior_odds))),
        ("Bayes factor BF10", f"{numbers.from_log(odds.log_bf10)}: {direction}"),
        ("log BF10", numbers.beside_error(odds.log_bf10, verdict.error)),
        ("Posterior odds, H1 to H0", numbers.from_log(odds.log_posterior_odds)),
    ]
    return [Table(rows, has_header=False)]


def _priors(found: Conclusions) -> Section:
    rows = prior_rows(found.spec)
    lines: Section = ["Priors (each hypothesis has those of its own parameters)"]
    lines.append(Table([(row.label, row.description) for row in rows], has_header=False))
    if any(row.joint and row.dpar != "cor" for row in rows):
        lines.append("  Joint: margins of one normal, given any coefficients with their own prior.")
    return lines


def _estimator(found: Conclusions) -> str:
    """What ran. Under the bridge method, each run chooses for itself."""
    if found.method == "indicator":
        return "Model indicators"
    used = ["importance sampling"] * ("importance" in found.samplers)
    used += ["bridge sampling"] * bool(found.samplers - {"importance"})
    # A run with no free parameters samples nothing.
    return " and ".join(used).capitalize() or "Direct computation"


def _method(found: Conclusions) -> Section:
    lines: Section = [
        f"{_estimator(found)} on the {found.engine} engine, seed {found.settings.seed}.",
        f"Integration of group effects: {found.integration}.",
        "Errors are Monte Carlo standard errors."
        + ("" if found.problems else " All numerical checks passed."),
        *(
            found.problems
            or ["Whether the model fits the data is for predictive_checks() to judge."]
        ),
    ]
    return [*lines, missed] if (missed := missed_target(found)) else lines
