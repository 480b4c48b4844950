"""The plain model's parameters, each on the scale that its prior describes."""

import numpy as np

from pystanslab.arrays import qr_factor
from pystanslab.codegen.coefficient_priors import default_notation, given_priors
from pystanslab.codegen.correlations import Correlation
from pystanslab.codegen.fragments import Datum, Fragments, PlainParameter
from pystanslab.codegen.parameters import proper_priors
from pystanslab.codegen.scales import Scale
from pystanslab.priors.distributions import (
    Gamma,
    InverseGamma,
    LogLogistic,
    LogNormal,
    Positive,
    Uniform,
)
from pystanslab.spec.defaults import JointNormal
from pystanslab.spec.resolve import Spec

# Stan's own densities, for the priors whose `stan` is written out in logs.
_BUILT_IN: dict[type[Positive], str] = {
    Gamma: "gamma_lpdf({x} | {shape}, {rate})",
    InverseGamma: "inv_gamma_lpdf({x} | {shape}, {scale})",
    LogNormal: "lognormal_lpdf({x} | {mu}, {sigma})",
    LogLogistic: "loglogistic_lpdf({x} | {scale}, {shape})",
    Uniform: "uniform_lpdf({x} | {lower}, {upper})",
}


def coefficients(spec: Spec, dpar: str) -> Fragments:
    size = len(spec.design.fixed[dpar].names)
    if not size:
        return Fragments()
    is_constant = dpar in spec.design.constant_dispersions
    fragments = Fragments(
        data=(Datum("int<lower=1>", f"K_{dpar}", size, f"coefficients of {dpar}"),),
        parameters=(PlainParameter(f"b_{dpar}", "coefficients", declared=f"vector[K_{dpar}]"),),
        transformed=(f"real {dpar} = exp(b_{dpar}[1]);",) * is_constant,
    )
    fragments += given_priors(dpar, proper_priors(spec, dpar))
    default = spec.coefficients[dpar].default
    return fragments + _default_prior(dpar, default) if default else fragments


def _default_prior(dpar: str, prior: JointNormal) -> Fragments:
    prefix, size, own = f"default_{dpar}", f"K_default_{dpar}", list(prior.columns)
    root = np.linalg.inv(prior.root[:, own]).astype(float)
    # The covariance is never formed, since a predictor far from zero leaves it nearly singular.
    cholesky = qr_factor(root.T).T
    cholesky = cholesky * np.sign(np.diag(cholesky))
    slope = -root @ prior.root
    slope[:, own] = 0
    mean = prior.mean[own] - slope @ prior.mean
    data = [
        Datum("int<lower=1>", size, len(own), "coefficients with the default prior"),
        Datum(f"vector[{size}]", f"{prefix}_mean", mean, "its mean"),
        Datum(f"matrix[{size}, {size}]", f"{prefix}_L", cholesky, "its covariance is L * L'"),
    ]
    b, centre = f"b_{dpar}", f"{prefix}_mean"
    if len(own) < len(prior.mean):
        data += [
            Datum(f"array[{size}] int", f"{prefix}_at", np.array(own) + 1, "which ones"),
            Datum(
                f"matrix[{size}, K_{dpar}]", f"{prefix}_slope", slope, "of its mean on the others"
            ),
        ]
        b, centre = f"{b}[{prefix}_at]", f"{centre} + {prefix}_slope * {b}"
    return Fragments(
        data=tuple(data),
        model=(f"target += multi_normal_cholesky_lpdf(\n  {b} | {centre}, {prefix}_L);",),
        notation=(default_notation(dpar),),
    )


def positive(scale: Scale) -> Fragments:
    name, prior, dist = scale.name, scale.prior, scale.prior.dist
    x = name if scale.quantity == name else f"x_{name}"
    value = scale.from_root(x if prior.power == 1 else f"sqrt({x})")
    fragments = Fragments(
        transformed=(f"real {name} = {value};",) * (x != name), notation=scale.notation
    )
    if scale.pinned is not None:
        point = Datum("real<lower=0>", x, scale.pinned, "a point of its Discrete prior")
        return fragments + Fragments(data=(point,))
    assert isinstance(dist, Positive)
    arguments = scale.argument_names(dist)
    bounds = "lower={lower}, upper={upper}" if isinstance(dist, Uniform) else "lower=0"
    density = _BUILT_IN.get(type(dist), dist.stan).format(x=x, log_x=f"log({x})", **arguments)
    comment = f"{scale.quantity}, which the prior describes"
    return fragments + Fragments(
        data=scale.arguments(dist),
        parameters=(PlainParameter(x, comment, declared=f"real<{bounds.format(**arguments)}>"),),
        model=(f"target += {density};",),
    )


def correlations(correlation: Correlation) -> Fragments:
    name, root, size = correlation.name, correlation.root, correlation.size
    return correlation.prior_argument() + Fragments(
        data=correlation.coding_data(),
        parameters=(PlainParameter(root, f"of {name}", declared=f"cholesky_factor_corr[{size}]"),),
        model=(f"target += lkj_corr_cholesky_lpdf({root} | {name}_eta);",),
        generated=(f"matrix[{size}, {size}] {name} = {root} * {root}';  // correlations",),
    )
