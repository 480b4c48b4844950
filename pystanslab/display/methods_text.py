"""A paragraph for a paper's methods."""

import pandas as pd

from pystanslab.display import numbers
from pystanslab.display.zero_text import verdict_figures
from pystanslab.estimators.findings import Conclusions
from pystanslab.spec.preview import prior_rows


def _estimator(found: Conclusions) -> str:
    chains = f"{found.settings.chains} chains"
    if found.method == "indicator":
        return f"Posterior probabilities were estimated by sampling model indicators in {chains}"
    ways = ["importance sampling on scrambled Sobol' points"] * ("importance" in found.samplers)
    if found.samplers - {"importance"}:
        ways.append(f"bridge sampling (Meng and Wong 1996) from {chains}")
    how = f"estimated by {' or '.join(ways)}" if ways else "computed directly"
    return f"Each hypothesis's marginal likelihood was {how}"


def methods_paragraph(found: Conclusions, versions: dict[str, str], slabs: pd.DataFrame) -> str:
    design, settings = found.spec.design, found.settings
    dropped = f" ({design.frame.dropped:,} with missing values were left out)" * bool(
        design.frame.dropped
    )
    priors = "; ".join(f"{row.label}, {row.description}" for row in prior_rows(found.spec))
    chances = ", ".join(f"{x.prob_zero:g} for {name}" for name, x in found.spec.tested.items())
    sentences = [
        f"We fitted the model {design.formula.text} ({design.family.name.replace('_', ' ')} "
        f"family, {design.link.name} link) to {len(design.frame.rows):,} rows{dropped} with "
        f"pystanslab {versions['pystanslab']}, which runs on Stan.",
        f"Each tested term was exactly zero with prior probability {chances}"
        + ", independently of the others" * (len(found.verdicts) > 1)
        + ".",
        f"The priors were: {priors}.",
        f"{_estimator(found)}, with seed {settings.seed}. "
        f"Integration of the group effects: {found.integration}.",
    ]
    for name, verdict in found.verdicts.items():
        probability, factor, _ = verdict_figures(verdict)
        own = slabs[(slabs["component"] == name) & slabs["reliable"] & ~slabs["is_bound"]]
        sentences.append(
            f"For {name} the posterior probability of zero was {probability}, and the Bayes factor "
            f"against zero was {factor}."
        )
        if own["scale"].nunique() > 1:
            least, most = (numbers.from_log(x) for x in own["log_bf10"].agg(["min", "max"]))
            sentences.append(
                f"With its slab stretched by {own['scale'].min():g} to {own['scale'].max():g} "
                f"times, that ranged from {least} to {most}."
            )
    sentences.append("Errors are Monte Carlo standard errors.")
    sentences.append(
        "The run failed its numerical checks, so these figures are NOT RELIABLE."
        if found.problems
        else "The run passed its numerical checks."
    )
    return " ".join(sentences)
