"""Draws of the parameters in the user's terms. What a submodel lacks is exactly zero."""

from collections.abc import Mapping

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.design.build import Design
from pystanslab.design.components import correlated_pairs
from pystanslab.spec.preview import pair_label
from pystanslab.targets.values import Values


def labels_of(design: Design) -> dict[str, tuple[str, list[str]]]:
    """For each quantity that is a vector, the name of its dimension and its labels."""
    labelled = {"beta": ("coef", list(design.fixed["mu"].names))}
    for dpar in design.dispersions:
        if dpar not in design.constant_dispersions:
            labelled[f"beta_{dpar}"] = f"{dpar}_coef", list(design.fixed[dpar].names)
    components = "component", [each.name for each in design.components]
    pairs = [pair_label(a.name, b.name) for a, b in correlated_pairs(design.components)]
    related = (
        "related",
        [each.name for each in design.components if each.grouping.relatedness is not None],
    )
    labelled |= {"sd": components, "cor": ("pair", pairs)}
    return labelled | {"variance_share": components, "heritability": related}


def _coefficient_name(dpar: str) -> str:
    return "beta" + f"_{dpar}" * (dpar != "mu")


def quantities(design: Design, values: Values) -> dict[str, Floats]:
    """Each as draw by label."""
    coefficients, sds, cors = values.coefficients, values.sds, values.correlations
    trials = design.response.trials
    variances = sds**2 * [
        np.average(each.values**2 * each.grouping.variances[each.grouping.codes], weights=trials)
        for each in design.components
    ]
    shares = variances / (variances.sum(axis=1) + _residual_variance(design, coefficients))[:, None]
    related = [each.grouping.relatedness is not None for each in design.components]
    return (
        {_coefficient_name(dpar): each for dpar, each in coefficients.items()}
        | {dpar: np.exp(coefficients[dpar]) for dpar in design.constant_dispersions}
        | {"sd": sds, "cor": cors, "variance_share": shares, "heritability": shares[:, related]}
    )


def coefficients_among(design: Design, found: Mapping[str, Floats]) -> dict[str, Floats]:
    """Back from `quantities`."""
    count = len(next(iter(found.values())))
    return {
        dpar: np.log(found[dpar]).reshape(count, 1)
        if dpar in design.constant_dispersions
        else found.get(_coefficient_name(dpar), np.empty((count, 0)))
        for dpar in design.fixed
    }


def _residual_variance(design: Design, coefficients: dict[str, Floats]) -> Floats | float:
    """On the link scale, for the mean over the rows of the response and of each dispersion."""

    def mean_of(dpar: str, power: float) -> Floats:
        if (fixed := design.fixed[dpar]).is_constant:
            return np.exp(power * coefficients[dpar][:, 0])
        rows, counts = np.unique(
            np.column_stack([fixed.matrix, fixed.offset]), axis=0, return_counts=True
        )
        return (
            np.array([counts @ np.exp(power * rows @ np.append(b, 1)) for b in coefficients[dpar]])
            / counts.sum()
        )

    if (response := design.response).se is not None:
        return 1 / np.mean(response.se**-2.0)
    mean = max(float(response.values.mean()), 1e-300)
    return design.family.law.latent_variance(design.link, mean, mean_of)
