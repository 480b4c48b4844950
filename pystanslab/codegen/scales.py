"""Stan statements for a positive parameter: an SD, or a constant dispersion."""

import math
from dataclasses import dataclass

from scipy import special

from pystanslab.codegen.fragments import Datum, Fragments, Parameter
from pystanslab.priors.distributions import Discrete, Flat, Positive, Uniform
from pystanslab.priors.placement import ScalePrior

# At w = ±EDGE no double can tell x from the end of its range, yet nothing underflows.
EDGE = 300.0


@dataclass(frozen=True)
class Scale:
    """The prior describes x, which is the parameter or its square, perhaps relative to sigma.

    Stan samples w: the log of the parameter in `unit`s or, under a Uniform prior, the logit of
    x's place in its range.
    """

    name: str
    prior: ScalePrior
    unit: float
    pinned: float | None = None  # x, at one point of a Discrete prior
    on: bool | None = None  # where a switch can make it zero

    @property
    def switch(self) -> str:
        return f"on_{self.name}"

    @property
    def parameter(self) -> str:
        return f"w_{self.name}"

    @property
    def quantity(self) -> str:
        """What x is, in terms of the parameter."""
        root = f"{self.name} / sigma" if self.prior.relative else self.name
        root += f" - {self.prior.shift:g}" * bool(self.prior.shift)
        if self.prior.power == 1:
            return root
        return f"{root}^2" if root == self.name else f"({root})^2"

    def from_root(self, root: str) -> str:
        """The parameter in Stan, from x or, where x is a square, from its root."""
        shifted = f"{self.prior.shift:g} + {root}" if self.prior.shift else root
        return "sigma * " * self.prior.relative + shifted

    @property
    def notation(self) -> tuple[str, ...]:
        dist = self.prior.dist
        if isinstance(dist, Discrete):
            return (f"{self.quantity} is fixed at one point of its Discrete prior",)
        if isinstance(dist, Flat):
            return ()
        arguments = ", ".join(self.argument_names(dist).values())
        return (f"{self.quantity} ~ {type(dist).__name__}({arguments})",)

    def position(self, log_x: float) -> float:
        """The w for this x, or for a nearby one that the prior allows."""
        dist = self.prior.dist
        if isinstance(dist, Uniform):
            share = (math.exp(log_x) - dist.lower) / (dist.upper - dist.lower)
            return float(special.logit(min(share if share > 0 else 0.1, 0.9)))
        return log_x / self.prior.power - math.log(self.unit)

    def position_of(self, value: float) -> float:
        """The w for a value of the parameter or, if it is relative, of its ratio to sigma."""
        excess = max(value - self.prior.shift, value / 10)
        return self.position(self.prior.power * math.log(excess))

    @property
    def edges(self) -> list[float]:
        """The values of w at those ends of x's range where the prior density is not zero."""
        dist = self.prior.dist
        lower = (
            isinstance(dist, Positive) and dist.at_zero == "finite" and self.name.startswith("tau")
        )
        if isinstance(dist, Uniform):
            return [-EDGE] * (lower or dist.lower > 0) + [EDGE]
        return [-EDGE] * lower

    def is_zero(self, w: float) -> bool:
        dist = self.prior.dist
        return w <= -EDGE and not (isinstance(dist, Uniform) and dist.lower > 0)

    def declaration(self) -> Fragments:
        switch = Datum("real", self.switch, float(bool(self.on)), f"0 makes {self.name} zero", True)
        return Fragments(data=(switch,) * (self.on is not None)) + self._definition()

    def _gated(self, term: str) -> str:
        return term if self.on is None else f"{self.switch} * ({term})"

    def _definition(self) -> Fragments:
        name, w, dist = self.name, self.parameter, self.prior.dist
        x, log_x = f"x_{name}", f"log_x_{name}"
        root = x if self.prior.power == 1 else f"exp({log_x} / 2)"
        value, meaning = f"real {name} = {self._gated(self.from_root(root))};", self.quantity
        if self.pinned is not None:
            point = Datum(
                "real<lower=0>", x, self.pinned, f"{meaning}: a point of a finite prior", True
            )
            return Fragments(data=(point,), transformed=(f"real {log_x} = log({x});", value))
        note = f"  // {meaning}, which the prior describes"
        if isinstance(dist, Uniform):
            lower, upper = f"{name}_prior_lower", f"{name}_prior_upper"
            return Fragments(
                data=self.arguments(dist),
                parameters=(Parameter(w, f"logit of the place of {x} in its range"),),
                transformed=(
                    f"real {x} = {lower} + ({upper} - {lower}) * inv_logit({w});{note}",
                    f"real {log_x} = log({x});",
                    value,
                ),
            )
        assert isinstance(dist, Positive)
        log_root = f"log({name}_unit) + {w}"
        unit = Datum("real<lower=0>", f"{name}_unit", self.unit, f"keeps {w} near 0")
        return Fragments(
            data=(unit, *self.arguments(dist)),
            parameters=(Parameter(w, f"{name} on a log scale"),),
            transformed=(
                f"real {log_x} = {log_root if self.prior.power == 1 else f'2 * ({log_root})'};",
                f"real {x} = exp({log_x});{note}",
                value,
            ),
        )

    def density(self) -> Fragments:
        name, dist = self.name, self.prior.dist
        if isinstance(dist, Discrete | Flat):
            return Fragments(notation=self.notation)
        arguments = self.argument_names(dist)
        density = dist.stan.format(x=f"x_{name}", log_x=f"log_x_{name}", **arguments)
        statement = f"target += {self._gated(density)};  // {type(dist).__name__}"
        return Fragments(model=(statement.replace("\n", "\n" + " " * 10),), notation=self.notation)

    def jacobian(self) -> Fragments:
        name, w = self.name, self.parameter
        if self.pinned is not None:
            return Fragments()
        if isinstance(self.prior.dist, Uniform):
            width = f"{name}_prior_upper - {name}_prior_lower"
            term = f"log({width}) + log_inv_logit({w}) + log1m_inv_logit({w})"
        else:
            term = f"log_x_{name}" + " + log(2)" * (self.prior.power == 2)
        return Fragments(model=(f"target += {self._gated(term)};  // Jacobian",))

    def argument_names(self, dist: Positive) -> dict[str, str]:
        return {argument: f"{self.name}_prior_{argument}" for argument in dist.arguments}

    def arguments(self, dist: Positive) -> tuple[Datum, ...]:
        comment = f"of its {type(dist).__name__} prior"
        return tuple(
            Datum("real", name, dist.arguments[argument], comment)
            for argument, name in self.argument_names(dist).items()
        )
