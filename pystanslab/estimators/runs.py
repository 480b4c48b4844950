"""Each run's weighted draws on the user's scales, for estimates and sensitivity."""

import math
from dataclasses import dataclass

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.estimators.findings import Findings
from pystanslab.runtime.progress import Progress
from pystanslab.targets.values import Values, read_values

_DRAWS_IN_ALL, _LEAST_DRAWS = 32_000, 2000


@dataclass(frozen=True)
class Run:
    values: Values  # chain after chain
    log_weights: Floats  # by chain and draw, and comparable between runs
    error: float  # of the log of their total
    is_reliable: bool


def read_runs(findings: Findings, progress: Progress) -> list[Run]:
    weighted, runs = findings.weighted(progress), []
    for source, logs, error in weighted:
        step = math.ceil(logs.size / max(_DRAWS_IN_ALL // len(weighted), _LEAST_DRAWS))
        values = read_values(source.target, np.concatenate(source.points[:, ::step]), progress)
        kept = logs[:, ::step]
        runs.append(Run(values, kept + math.log(logs.size / kept.size), error, not source.problems))
    return runs
