"""The result of `Model.fit`."""

import functools
import math
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from scipy import special

from pystanslab.arrays import Floats
from pystanslab.display.fit_text import describe
from pystanslab.display.text import Text
from pystanslab.errors import (
    UnsupportedError,
    require_choice,
    require_level,
    require_switch,
    warn,
)
from pystanslab.fitting.effects import conditional_modes, conditional_sds
from pystanslab.fitting.estimates import Estimates
from pystanslab.fitting.mode import Mode
from pystanslab.fitting.prediction import linear_predictor
from pystanslab.numerics.odds import Estimate
from pystanslab.runtime.progress import working
from pystanslab.spec.penalties import has_penalties
from pystanslab.spec.resolve import Spec

MOST_LOGLIK_ERROR = 0.05


@dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """A point estimate, with the random effects integrated out."""

    _spec: Spec
    _mode: Mode
    _estimates: Estimates
    _show_progress: bool

    @property
    def method(self) -> str:
        """`"MAP"` if any prior entered the objective, and otherwise `"ML"`."""
        return "MAP" if has_penalties(self._spec) else "ML"

    @property
    def engine(self) -> str:
        return self._mode.engine

    @property
    def coefficients(self) -> dict[str, dict[str, float]]:
        """By distributional parameter and then by name, on the link scale."""
        return {
            dpar: dict(zip(fixed.names, self._estimates.coefficients[dpar].tolist(), strict=True))
            for dpar, fixed in self._spec.design.fixed.items()
        }

    @property
    def sds(self) -> dict[str, float]:
        return dict(self._estimates.sds)

    @property
    def correlations(self) -> dict[tuple[str, str], float]:
        """For each correlated pair of components; NaN if either SD is 0."""
        return dict(self._estimates.correlations)

    @property
    def singular(self) -> bool:
        """Whether an SD is 0, or a correlation matrix is not of full rank."""
        return bool(self._mode.zeros or self._estimates.singular)

    @property
    def integration(self) -> str:
        """How the group effects were integrated out to find the estimates."""
        return self._mode.integration

    @property
    def boundary(self) -> dict[str, bool]:
        """For each SD, whether it is exactly 0 or at an end of its Uniform prior."""
        return {name: name in self._mode.edges for name in self.sds}

    @property
    def objective(self) -> float:
        """What was minimised: `penalty - loglik`."""
        return -self._true_value.value

    @property
    def penalty(self) -> float:
        """Minus the log density of the priors used."""
        return 0.0 - self._mode.log_prior

    @property
    def loglik(self) -> float:
        """The marginal log-likelihood of the data at the estimate, without the priors."""
        return self.penalty - self.objective

    @property
    def loglik_mcse(self) -> float:
        """The Monte Carlo standard error of `loglik`; 0 where nothing was simulated."""
        return self._true_value.error

    @functools.cached_property
    def _true_value(self) -> Estimate:
        with working(self._show_progress) as progress:
            found = self._mode.true_value(progress)
        if found.error > MOST_LOGLIK_ERROR:
            warn(
                f"The log-likelihood has a Monte Carlo error of {found.error:.2g}, as there are "
                "very many groups with few rows each. Allow for it in comparing fits."
            )
        return found

    @property
    def inverse_hessian(self) -> pd.DataFrame:
        """Local curvature of the objective, for coefficients and log SDs off the boundary.

        For a MAP fit it is neither a frequentist covariance nor a posterior interval.
        """
        labels = pd.MultiIndex.from_tuples(self._estimates.labels, names=["dpar", "coef"])
        return pd.DataFrame(self._estimates.inverse_hessian, labels, labels, copy=True)

    @property
    def n_parameters(self) -> int:
        return self._mode.target.transform.dimension

    @functools.cached_property
    def _effects(self) -> dict[str, Floats]:
        return conditional_modes(self._mode) if self.sds else {}

    @functools.cached_property
    def _effect_sds(self) -> dict[str, Floats]:
        return conditional_sds(self._mode) if self.sds else {}

    @property
    def group_effects(self) -> dict[str, pd.DataFrame]:
        """For each component, the groups' conditional modes given the estimates."""
        return {
            each.name: pd.DataFrame(
                {"effect": self._effects[each.name], "conditional_sd": self._effect_sds[each.name]}
                if self.sds[each.name]
                else {"effect": 0.0, "conditional_sd": 0.0},
                index=pd.Index(each.grouping.labels, name=each.grouping.name),
            )
            for each in self._spec.design.components
        }

    def predict(
        self,
        new_data: Any = None,
        *,
        scale: str = "response",
        group_effects: bool = True,
        dpar: str = "mu",
        se_fit: bool = False,
    ) -> pd.Series:
        """The fitted value of each row. An unseen group gets the effect 0, unless in `cov`."""
        design = self._spec.design
        require_switch("se_fit", se_fit)
        if se_fit:
            self._refuse("Prediction standard errors")
        require_choice("scale", scale, ("response", "link"))
        require_switch("group_effects", group_effects)
        require_choice("dpar", dpar, design.fixed)
        effects = None
        if group_effects and dpar == "mu":
            effects = {name: self._effects[name] for name, sd in self.sds.items() if sd}
        eta = linear_predictor(design, dpar, self._estimates.coefficients[dpar], effects, new_data)
        if scale == "link":
            return eta
        values = eta.to_numpy()
        if dpar == "mu":
            return pd.Series(
                design.family.to_observed(design.link.invert(values)), eta.index, name=dpar
            )
        return pd.Series(np.exp(values), eta.index, name=dpar)

    def aic(self) -> float:
        self._require_ml("AIC")
        return 2 * self.n_parameters - 2 * self.loglik

    def bic(self) -> float:
        self._require_ml("BIC")
        return math.log(len(self._spec.design.frame.rows)) * self.n_parameters - 2 * self.loglik

    def confint(self, level: float = 0.95, *, method: str = "wald") -> pd.DataFrame:
        """Wald intervals for the coefficients of an ML fit."""
        self._require_ml("Confidence intervals")
        if str(method) != "wald":
            raise UnsupportedError(f"confint() does not support method={method!r}, only 'wald'.")
        require_level(level)
        curvature, coefficients = self.inverse_hessian, self.coefficients
        table = pd.DataFrame({"se": np.sqrt(np.diag(curvature))}, curvature.index)
        table = table[table.index.get_level_values("dpar") != "log_sd"]
        table.insert(0, "estimate", [coefficients[dpar][name] for dpar, name in table.index])
        margin = special.ndtri((1 + level) / 2) * table["se"]
        return table.assign(lower=table["estimate"] - margin, upper=table["estimate"] + margin)

    def profile(self, *args: Any, **options: Any) -> NoReturn:
        self._refuse("Likelihood profiles")

    def bootstrap(self, *args: Any, **options: Any) -> NoReturn:
        self._refuse("Bootstrap refits")

    def simulate(self, *args: Any, **options: Any) -> NoReturn:
        self._refuse("Simulation")

    def summary(self) -> Text:
        totals = {"Log-likelihood": self.loglik}
        if self.method == "MAP":
            totals |= {"Penalty": self.penalty, "Objective": self.objective}
        else:
            totals |= {"AIC": self.aic(), "BIC": self.bic()}
        return Text(
            describe(self._spec, self._mode, self._estimates, self.method, totals, self.loglik_mcse)
        )

    def __repr__(self) -> str:
        return str(self.summary())

    def _require_ml(self, what: str) -> None:
        if self.method == "MAP":
            raise UnsupportedError(
                f"{what}: refused for a MAP fit. The priors have moved the estimate away from the "
                "maximum of the likelihood, where the usual theory holds. Use model.sample() for "
                "uncertainty, or model.test_zero() to test a variance component."
            )

    def _refuse(self, what: str) -> NoReturn:
        self._require_ml(what)
        raise UnsupportedError(f"{what}: not supported. Use model.sample() for uncertainty.")
