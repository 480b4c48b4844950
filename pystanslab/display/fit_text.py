"""A fit as text."""

from dataclasses import replace

import numpy as np

from pystanslab.display.text import columns, model_lines, plain
from pystanslab.fitting.estimates import Estimates
from pystanslab.fitting.mode import Mode
from pystanslab.spec.preview import PriorRow, pair_label, prior_rows
from pystanslab.spec.resolve import Spec

_TITLES = {
    "MAP": "MAP fit: the mode of the marginal likelihood times the priors",
    "ML": "ML fit: the maximum of the marginal likelihood",
}


def describe(
    spec: Spec,
    mode: Mode,
    estimates: Estimates,
    method: str,
    totals: dict[str, float],
    error: float,
) -> str:
    rows = prior_rows(spec)
    lines = [_TITLES[method], *model_lines(spec.design), ""]
    lines += [*_table(rows, estimates, method), ""]
    shown = {name: f"{value:.{2 if error else 4}f}" for name, value in totals.items()}
    shown["Log-likelihood"] += f" (Monte Carlo error {error:.3f})" * bool(error)
    lines += [*columns(list(shown.items())), ""]
    lines += map(plain, _notes(rows, mode, estimates, method))
    lines.append(f"The best of several starts on the {mode.engine} engine, verified as a peak.")
    if spec.design.components:
        lines[-1] += f" Integration of group effects: {mode.integration}."
    if error:
        lines.append(
            "The log-likelihood is the true one, by importance sampling. These estimates bring it "
            "within 0.25 of its maximum."
        )
    return "\n".join(lines)


def _table(rows: list[PriorRow], estimates: Estimates, method: str) -> list[str]:
    errors = dict(zip(estimates.labels, np.sqrt(np.diag(estimates.inverse_hessian)), strict=True))
    table = [("Parameter", "Estimate", "Prior" if method == "MAP" else "Std. error")]
    for row in rows:
        if row.dpar == "cor":
            continue
        if row.scale == "natural" and not row.penalises_fit:
            row = replace(row, scale="log")
        label, last = row.label, row.description if row.penalises_fit else "none"
        if row.dpar == "sd":
            label, value = f"SD of {row.coef}", estimates.sds[row.coef]
            last += f" on the {row.scale}" * (row.penalises_fit and row.scale != "SD")
        else:
            value = estimates.coefficients[row.dpar][row.position]
            value = np.exp(value) if row.scale == "natural" else value
        if method == "ML":
            last = "" if row.dpar == "sd" else f"{errors[row.dpar, row.coef]:.4g}"
        table.append((label, f"{value:.6g}", last))
    priors = {row.coef: row.prior for row in rows if row.dpar == "cor" and row.penalises_fit}
    for pair, value in estimates.correlations.items():
        last = priors.get(pair_label(*pair), "none") if method == "MAP" else ""
        shown = "undefined" if np.isnan(value) else f"{value:.4f}"
        table.append((f"Correlation of {pair_label(*pair)}", shown, last))
    return columns(table)


def _notes(rows: list[PriorRow], mode: Mode, estimates: Estimates, method: str) -> list[str]:
    notes = [
        f"Boundary: the SD of {name} is estimated as exactly 0. That does not show that it is 0; "
        "for the probability of that, use test_zero()."
        if estimates.sds.get(name) == 0
        else f"Boundary: {name} is at an end of its Uniform prior."
        for name in mode.edges
    ]
    notes += [
        f"Boundary: the correlation matrix of {', '.join(names)} is singular. The data may not "
        "support so many effects: see test_zero(), or give the group cor_prior(LKJ(2), ...)."
        for names in estimates.singular
    ]
    notes += [
        f"The SpikeSlab on {row.coef} is left out, as a point mass has no mode: it is unpenalised."
        for row in rows
        if row.prob_zero > 0
    ]
    if method == "MAP":
        notes.append(
            "inverse_hessian is local curvature of the objective: neither a frequentist "
            "covariance nor a posterior interval. For uncertainty, use sample()."
        )
    return notes
