"""Stan statements for the priors on one distributional parameter's coefficients."""

import numpy as np

from pystanslab.codegen.coordinates import Coordinates
from pystanslab.codegen.fragments import Datum, Fragments, block
from pystanslab.priors.distributions import Cauchy, Normal, RealLine, Ridge, StudentT
from pystanslab.spec.defaults import JointNormal

_STATEMENTS = {
    Normal: ("normal", "target += normal_lpdf({b} | {mean}, {sd});"),
    StudentT: ("student", "target += student_t_lpdf({b} | {df}, {loc}, {scale});"),
    Cauchy: ("cauchy", "target += cauchy_lpdf({b} | {loc}, {scale});"),
    Ridge: ("ridge", "target += -0.5 * dot_product({lam}, square({b}));"),
}


def given_priors(dpar: str, priors: dict[int, RealLine], *, switched: bool = False) -> Fragments:
    fragments = Fragments()
    for kind, (label, statement) in _STATEMENTS.items():
        chosen = {column: prior for column, prior in priors.items() if type(prior) is kind}
        if not chosen:
            continue
        prefix, arguments = f"{label}_{dpar}", [prior.arguments for prior in chosen.values()]
        size, names = f"K_{prefix}", {name: f"{prefix}_{name}" for name in arguments[0]}
        data = (
            Datum("int<lower=1>", size, len(chosen), f"coefficients with a {kind.__name__} prior"),
            Datum(f"array[{size}] int", f"{prefix}_at", np.array(list(chosen)) + 1, "which ones"),
            *(
                Datum(
                    f"vector[{size}]", variable, [a[name] for a in arguments], f"each one's {name}"
                )
                for name, variable in names.items()
            ),
        )
        model = statement.format(b=f"b_{dpar}[{prefix}_at]", **names)
        if switched:
            one = {name: f"{variable}[k]" for name, variable in names.items()}
            term = statement.format(b=f"b_{dpar}[{prefix}_at[k]]", **one)
            model = block(
                f"for (k in 1 : {size}) ", term.replace("+= ", f"+= on_{dpar}[{prefix}_at[k]] * ")
            )
        notation = f"b_{dpar}[{prefix}_at] ~ {kind.__name__}({', '.join(names.values())})"
        fragments += Fragments(data=data, model=(model,), notation=(notation,))
    return fragments


def default_prior(coordinates: Coordinates, prior: JointNormal) -> Fragments:
    dpar = coordinates.dpar
    prefix, size = f"default_{dpar}", f"K_default_{dpar}"
    # In terms of z, so that nothing large cancels when the response or a predictor is far from 0.
    matrix = prior.root @ coordinates.basis
    shift = prior.root @ (coordinates.centre - prior.mean)
    return Fragments(
        data=(
            Datum("int<lower=1>", size, len(prior.columns), "coefficients with the default prior"),
            Datum(f"matrix[{size}, K_{dpar}]", f"{prefix}_root", matrix, "root of its precision"),
            Datum(f"vector[{size}]", f"{prefix}_shift", shift, "centres it"),
            Datum("real", f"{prefix}_log_det", prior.log_determinant, f"normalises it in b_{dpar}"),
        ),
        model=(
            f"""
            target += std_normal_lpdf({prefix}_root * z_{dpar} + {prefix}_shift)
                      + {prefix}_log_det;
            """,
        ),
        notation=(default_notation(dpar),),
    )


def default_notation(dpar: str) -> str:
    return f"b_{dpar} ~ MultiNormal, the default, where no other prior is given"


def jacobian(coordinates: Coordinates) -> Fragments:
    if not coordinates.size:
        return Fragments()
    logs = f"log(diagonal(basis_{coordinates.dpar}))"
    total = (
        f"sum({logs})" if coordinates.on is None else f"dot_product(on_{coordinates.dpar}, {logs})"
    )
    return Fragments(model=(f"target += {total};  // Jacobian",))
