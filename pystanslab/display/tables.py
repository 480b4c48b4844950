"""A test's conclusions as data frames."""

from typing import Any

import pandas as pd
from scipy import special

from pystanslab.estimators.findings import Conclusions, Verdict

SUMMARY_COLUMNS = (
    "prior_prob_zero", "prob_zero", "prob_zero_mcse", "log_bf10", "log_bf10_mcse", "bf10",
    "is_bound",
)  # fmt: skip


def verdict_row(verdict: Verdict) -> dict[str, Any]:
    odds, error = verdict.odds, verdict.error
    probabilities = (
        odds.prior_prob_zero,
        odds.prob_zero,
        error * odds.prob_zero * odds.prob_positive,
    )
    values = (*probabilities, odds.log_bf10, error, odds.bf10, verdict.is_bound)
    return dict(zip(SUMMARY_COLUMNS, values, strict=True))


def summary_table(verdicts: dict[str, Verdict]) -> pd.DataFrame:
    rows = {name: verdict_row(verdict) for name, verdict in verdicts.items()}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("component")


def hypotheses_table(found: Conclusions) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "present": each.present,
            "prior_prob": each.prior_prob,
            "log_ml": each.evidence.value,
            "log_ml_mcse": each.evidence.error,
            "posterior_prob": (probability := special.expit(each.log_odds.value)),
            "posterior_prob_mcse": each.log_odds.error
            * probability
            * special.expit(-each.log_odds.value),
        }
        for each in found.combinations
    )


def diagnostics_table(found: Conclusions) -> pd.DataFrame:
    table = pd.DataFrame.from_dict(found.checks, orient="index")
    return table.rename_axis("model" if found.method == "bridge" else "component")
