"""The public face: a formula, data and priors, and what can be asked of them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from pystanslab.design.build import build_design
from pystanslab.display.text import columns, model_lines
from pystanslab.display.zero_text import missed_target
from pystanslab.draws.datatree import build_datatree, require_room_for_effects
from pystanslab.draws.pointwise import RowOutputs
from pystanslab.draws.store import FreshDraws
from pystanslab.errors import UnsupportedError, listing, require_choice, warn
from pystanslab.estimators.comparison import compare
from pystanslab.estimators.methods import run_test
from pystanslab.estimators.settings import Settings, choose_seed, settings_for_test
from pystanslab.families import find_family
from pystanslab.fitting.estimates import read_estimates
from pystanslab.fitting.mode import find_mode
from pystanslab.io.atomic import as_path
from pystanslab.io.export import export
from pystanslab.priors.placement import Prior
from pystanslab.results.calibration import Calibration, calibrate
from pystanslab.results.fit import Fit
from pystanslab.results.predictive import PredictiveChecks, check_prior
from pystanslab.results.zero_test import ZeroTest
from pystanslab.runtime.progress import working
from pystanslab.runtime.signals import heeding_signals
from pystanslab.runtime.threads import ONE_BLAS_THREAD
from pystanslab.spec.hypotheses import full_hypothesis, list_hypotheses
from pystanslab.spec.preview import prior_rows, prior_table
from pystanslab.spec.resolve import Spec, resolve
from pystanslab.targets.parallel import require_memory
from pystanslab.targets.target import build_targets

if TYPE_CHECKING:
    from xarray import DataTree

_INSTEAD = {
    "offset": "Put offset(...) in the formula.",
    "prior": "The argument is priors=.",
    "reml": "Fits maximise the marginal likelihood itself.",
    "weights": "Write binomial counts as cbind(successes, failures).",
}


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Model:
    """A mixed model. It is immutable, and checks its formula, data and priors when made.

    Args:
        formula: lme4 style, as `"y ~ x + (1 | g)"`. A list adds `"sigma ~ x"`.
        data: a pandas or polars frame, or a dict of columns.
        family: `"gaussian"`, `"binomial"`, `"poisson"`, `"negative_binomial"`, `"gamma"`,
            `"lognormal"`, `"beta"` or `"student_t"`.
        link: for a binomial, `"logit"` (the default), `"probit"` or `"cloglog"`.
        priors: made by `coef_prior`, `sd_prior`, `variance_prior`, `cor_prior` and `dpar_prior`.
        se: a column of known standard errors, which take the place of sigma.
        cov: for a grouping column, the labelled matrix of its groups' relative covariances.
        missing: `"raise"`, or `"drop"` to leave incomplete rows out of every hypothesis.
    """

    _spec: Spec

    def __init__(
        self,
        formula: str | Sequence[str],
        data: Any,
        *,
        family: str = "gaussian",
        link: str | None = None,
        priors: Prior | Iterable[Prior] | None = (),
        se: str | None = None,
        cov: Mapping[str, pd.DataFrame] | None = None,
        missing: str = "raise",
        **unsupported: Any,
    ) -> None:
        _refuse("Model", unsupported)
        require_choice("missing", missing, ("raise", "drop"))
        with heeding_signals(), ONE_BLAS_THREAD:
            design = build_design(
                formula,
                data,
                *find_family(family, link),
                drop_missing=missing == "drop",
                se=se,
                cov=cov,
            )
            object.__setattr__(self, "_spec", resolve(design, () if priors is None else priors))

    def resolve_priors(self) -> pd.DataFrame:
        """Which prior lands on which parameter, and why. Runs no Stan."""
        return prior_table(self._spec)

    def stan_code(self) -> str:
        """The Stan program of the model with every component present."""
        (target,) = build_targets(self._spec, full_hypothesis(self._spec).submodels[:1])
        require_memory([target])
        return target.exact(0).program(0).code

    def export(self, folder: str | os.PathLike[str], *, progress: bool = True) -> Path:
        """Write each hypothesis's program and data, and a manifest, for plain CmdStan."""
        path = as_path(folder)
        with working(progress) as display:
            export(self._spec, path, display)
        return path

    def fit(self, *, engine: str = "auto", progress: bool = True, **unsupported: Any) -> Fit:
        """The mode of the marginal likelihood times the priors given: MAP, or with none, ML."""
        _refuse("fit()", unsupported)
        with working(progress) as display:
            mode = find_mode(self._spec, engine, display)
        return Fit(self._spec, mode, read_estimates(mode), progress)

    def sample(
        self,
        *,
        seed: int | None = None,
        engine: str = "auto",
        draws: int = 1000,
        chains: int = 4,
        sampler: str = "auto",
        group_effects: bool = True,
        log_likelihood: bool = False,
        predictive: bool = False,
        progress: bool = True,
    ) -> "DataTree":
        """Posterior draws of the model with every component present; `draws` is for each chain."""
        settings = Settings(choose_seed(seed), engine, sampler, chains, draws, draws, None)
        settings = settings.with_room_to_thin()
        require_room_for_effects(self._spec.design, settings.chains * settings.draws, group_effects)
        extras = RowOutputs(log_likelihood, predictive)
        extras.require_room(self._spec.design, settings.chains * settings.draws, group_effects)
        with working(progress) as display:
            comparison = compare(self._spec, [full_hypothesis(self._spec)], settings, display)
            tree = build_datatree(
                comparison, self._spec.tested, display, group_effects=group_effects
            )
            extras.add_to(tree, self._spec.design, settings.seed, display)
        if comparison.problems:
            warn(f"The draws are not reliable. {' '.join(comparison.problems)}")
        return tree

    def test_zero(
        self,
        *,
        method: str = "bridge",
        seed: int | None = None,
        target_mcse: float = 0.01,
        engine: str = "auto",
        draws: int | None = None,
        max_draws: int = 50_000,
        chains: int = 4,
        sampler: str = "auto",
        cores: int | None = None,
        progress: bool = True,
    ) -> ZeroTest:
        """The posterior probability that each tested variance component is exactly zero.

        `method` is "bridge", for each hypothesis's marginal likelihood, or "indicator".
        Each chain starts with `draws` (500, or `max_draws` if that is less) and grows until the
        checks pass and each log Bayes factor's error is within `target_mcse`, or to `max_draws`.
        """
        settings = settings_for_test(
            seed, target_mcse, engine, draws, max_draws, chains, sampler, cores
        )
        with working(progress) as display:
            findings = run_test(self._spec, method, settings, display)
        conclusions = findings.conclusions()
        if conclusions.problems:
            warn(f"The result is not reliable. {' '.join(conclusions.problems)}")
        elif missed := missed_target(conclusions):
            warn(missed)
        return ZeroTest(conclusions, FreshDraws(findings), progress)

    def predictive_checks(
        self, *, draws: int = 500, seed: int | None = None, progress: bool = True
    ) -> PredictiveChecks:
        """The data beside those that each hypothesis's priors predict. Runs no Stan."""
        presents = [each.present for each in list_hypotheses(self._spec)]
        with working(progress) as display:
            return check_prior(self._spec, presents, draws, choose_seed(seed), display)

    def calibrate(
        self,
        datasets: int = 200,
        *,
        method: str = "bridge",
        seed: int | None = None,
        target_mcse: float = 0.05,
        strong: float = 10.0,
        executor: Executor | None = None,
        progress: bool = True,
    ) -> Calibration:
        """Test data sets simulated from the priors, on this model's rows and predictors.

        A Bayes factor of `strong` either way counts as strong evidence.
        """
        cores = None if executor is None else 1
        settings = settings_for_test(seed, target_mcse, cores=cores)
        with working(progress) as display:
            return calibrate(self._spec, datasets, method, settings, strong, executor, display)

    def __repr__(self) -> str:
        priors = columns([(row.label, row.description) for row in prior_rows(self._spec)])
        return "\n".join(["pystanslab.Model", *model_lines(self._spec.design), "Priors", *priors])


def _refuse(call: str, options: Mapping[str, Any]) -> None:
    if options:
        hints = "".join(
            f" {_INSTEAD[name.lower()]}" for name in options if name.lower() in _INSTEAD
        )
        raise UnsupportedError(f"{call} does not support {listing(options)}.{hints}")
