"""Draws of the parameters in the user's terms. What a submodel lacks is exactly zero."""

import math

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.design.build import Design
from pystanslab.design.components import correlated_pairs
from pystanslab.engines.density import Density
from pystanslab.inference.targets import Target
from pystanslab.progress import Progress
from pystanslab.report.priors import pair_label

# That of the latent variable whose sign a binary response records.
_LATENT_VARIANCE = {"logit": math.pi**2 / 3, "probit": 1.0, "cloglog": math.pi**2 / 6}


def labels_of(design: Design) -> dict[str, tuple[str, list[str]]]:
    """For each quantity that is a vector, the name of its dimension and its labels."""
    labelled = {"beta": ("coef", list(design.fixed["mu"].names))}
    if "sigma" in design.fixed and not design.has_constant_sigma:
        labelled["beta_sigma"] = "sigma_coef", list(design.fixed["sigma"].names)
    components = "component", [each.name for each in design.components]
    pairs = [pair_label(a.name, b.name) for a, b in correlated_pairs(design.components)]
    return labelled | {"sd": components, "cor": ("pair", pairs), "variance_share": components}


def quantities(target: Target, points: Floats, progress: Progress) -> dict[str, Floats]:
    """Each as point by label."""
    parameters, design = target.parameters, target.parameters.spec.design
    names = [each.name for each in parameters.scales.values()]
    names += [each.name for each in parameters.correlations]
    found = Density(target.transform, progress).outputs(
        points, ["b_mu", "b_sigma", "sigma", *names]
    )
    sds = np.zeros((len(points), len(design.components)))
    for column, each in enumerate(design.components):
        if each.name in parameters.scales:
            sds[:, column] = found[parameters.scales[each.name].name][:, 0]
    pairs = [(a.name, b.name) for a, b in correlated_pairs(design.components)]
    cors = np.zeros((len(points), len(pairs)))
    for block in parameters.correlations:
        for row, column in zip(*block.entries, strict=True):
            pair = block.components[column], block.components[row]
            cors[:, pairs.index(pair)] = found[block.name][:, row * block.size + column]
    trials = design.response.trials
    variances = sds**2 * [np.average(each.values**2, weights=trials) for each in design.components]
    total = variances.sum(axis=1) + _residual_variance(design, found)
    return {
        "beta": found["b_mu"],
        "beta_sigma": found["b_sigma"],
        "sigma": found["sigma"],
        "sd": sds,
        "cor": cors,
        "variance_share": variances / total[:, None],
    }


def _residual_variance(design: Design, found: dict[str, Floats]) -> Floats | float:
    """On the link scale, averaged over the rows."""
    if design.has_constant_sigma:
        return found["sigma"][:, 0] ** 2
    if sigma := design.fixed.get("sigma"):
        columns = np.column_stack([sigma.matrix, sigma.offset])
        rows, counts = np.unique(columns, axis=0, return_counts=True)
        totals = [counts @ np.exp(2 * rows @ np.append(b, 1)) for b in found["b_sigma"]]
        return np.array(totals) / counts.sum()
    if design.family.name == "binomial":
        return _LATENT_VARIANCE[design.link.name]
    # That of a log-normal variable with a Poisson's mean and variance.
    return math.log1p(1 / max(design.response.values.mean(), 1e-300))
