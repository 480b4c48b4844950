"""The posterior probability that a variance component of a mixed model is exactly zero."""

from importlib import metadata

from pystanslab.batch import zero_tests
from pystanslab.errors import (
    DataError,
    EngineError,
    FileError,
    FitError,
    FormulaError,
    OptionError,
    PriorError,
    PystanslabError,
    PystanslabWarning,
    UnsupportedError,
)
from pystanslab.model import Model
from pystanslab.numerics.odds import Odds, slab_evidence, update_odds
from pystanslab.priors.distributions import (
    LKJ,
    Cauchy,
    Discrete,
    Exponential,
    Gamma,
    HalfCauchy,
    HalfNormal,
    HalfStudentT,
    InverseGamma,
    LogLogistic,
    LogNormal,
    Normal,
    Ridge,
    SpikeSlab,
    StudentT,
    Uniform,
)
from pystanslab.priors.placement import coef_prior, cor_prior, dpar_prior, sd_prior, variance_prior
from pystanslab.results.calibration import Calibration
from pystanslab.results.fit import Fit
from pystanslab.results.lrt import LikelihoodRatioTest, lrt
from pystanslab.results.predictive import PredictiveChecks
from pystanslab.results.zero_test import ZeroTest, load

__version__ = metadata.version("pystanslab")

__all__ = [
    "LKJ",
    "Calibration",
    "Cauchy",
    "DataError",
    "Discrete",
    "EngineError",
    "Exponential",
    "FileError",
    "Fit",
    "FitError",
    "FormulaError",
    "Gamma",
    "HalfCauchy",
    "HalfNormal",
    "HalfStudentT",
    "InverseGamma",
    "LikelihoodRatioTest",
    "LogLogistic",
    "LogNormal",
    "Model",
    "Normal",
    "Odds",
    "OptionError",
    "PredictiveChecks",
    "PriorError",
    "PystanslabError",
    "PystanslabWarning",
    "Ridge",
    "SpikeSlab",
    "StudentT",
    "Uniform",
    "UnsupportedError",
    "ZeroTest",
    "coef_prior",
    "cor_prior",
    "dpar_prior",
    "load",
    "lrt",
    "sd_prior",
    "slab_evidence",
    "update_odds",
    "variance_prior",
    "zero_tests",
]
