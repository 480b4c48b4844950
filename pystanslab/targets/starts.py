"""Where to look for modes.

Sampling from one mode says nothing of another beyond a deep valley, so each way in which these
models can have several gets its own starting point:

- slopes within groups differ from those between, and a large tau reconciles them;
- the mean follows some rows, and a large sigma excuses the others;
- the priors hold the coefficients far from the data, and tau or sigma takes up the gap;
- a coefficient with a heavy-tailed prior sits either at the prior or at the data;
- components compete for the same variation, so that any one can take it or give it up;
- a Student-t response can call either of two clusters of rows outliers;
- the prior on a scale has its own peak, far from the likelihood's.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from pystanslab.arrays import Bools, Floats
from pystanslab.codegen import regression
from pystanslab.design.backfit import GroupFit, backfit, group_fits
from pystanslab.design.components import Components, by_grouping
from pystanslab.numerics.newton import Peak
from pystanslab.priors.distributions import Cauchy, Positive, RealLine, StudentT
from pystanslab.spec.coding import recoded
from pystanslab.targets.target import Target

MAX_FURTHER_CLIMBS = 300
_MAX_SIGMA_STRATA = 40
_TENSION = 2.5  # nats of prior density that a coefficient would gain by leaving the data
_MAX_FOR_EVERY_SUBSET, _CONFLICT = 6, 5.0
_RIDGE = 1e-3  # keeps a trace of the group means, for what does not vary within groups

Priors = dict[str, dict[int, RealLine]]  # by dpar and column


@dataclass(frozen=True)
class Search:
    peaks: list[Peak]  # best first
    complete: bool


@dataclass(frozen=True)
class _View:
    """One way of weighing the rows against each other."""

    reduced: Floats
    groups: list[GroupFit]  # of the components that are to take up its residuals


class Starts:
    def __init__(self, target: Target) -> None:
        self._target, self._spec = target, target.parameters.spec
        present = self._spec.design.components_among(target.submodel.components)
        self._components = recoded(present, self._spec.codings)
        self._columns, self._weights = regression.working_data(self._spec)
        self._priors: Priors = {dpar: each.dists for dpar, each in self._spec.coefficients.items()}
        self._views = self._reductions(self._weights)
        self._contested = list(self._find_contested())
        self.first = list(self._distinct(self._first(), []))

    def search(
        self,
        ascend: Callable[[Floats], Peak | None],
        starts: Iterable[Floats],
        score: Callable[[Peak], float],
        margin: float,
        known: Iterable[Peak] = (),
    ) -> Search:
        """Climb from each start, and then from the neighbours of each peak near the best."""
        tried: list[Floats] = []
        peaks = list(known)
        expanded: list[Floats] = []
        limit = len(self.first) + MAX_FURTHER_CLIMBS
        while True:
            peaks += filter(None, map(ascend, self._distinct(starts, tried)))
            peaks.sort(key=score, reverse=True)
            contenders = (peak.point for peak in peaks if score(peak) > score(peaks[0]) - margin)
            point = next(self._distinct(contenders, expanded), None)
            if point is None or len(tried) > limit:
                return Search(peaks, complete=point is None)
            starts = self._neighbours(point)

    def _distinct(self, points: Iterable[Floats], seen: list[Floats]) -> Iterator[Floats]:
        """Those unlike any in `seen`, to which they are added."""
        # z_mu is in standard errors, and all else in log units.
        resolution = np.full(self._target.transform.dimension, 0.7)
        resolution[self._target.transform.positions.get("z_mu", slice(0))] = 2
        for point in points:
            if all((np.abs(point - other) > resolution).any() for other in seen):
                seen.append(point)
                yield point

    def _first(self) -> Iterator[Floats]:
        none: Priors = {dpar: {} for dpar in self._priors}
        views = list(self._views)
        for rows in self._sigma_strata():
            views += self._reductions(self._weights * np.where(rows, 1, 1e-4))
        if not self._spec.design.family.is_log_concave:
            views += self._reductions(self._weights * self._resistant_weights())
        fits = [self._from_fit(view, self._priors) for view in views]
        usual = fits[0][0]
        for view, points in zip(views, fits, strict=True):
            yield from points + (self._from_fit(view, none) if self._priors != none else [])
        if self._priors != none:
            yield from self._from_fit(views[0], self._priors, firmness=1e4)
        for scale in self._target.parameters.scales.values():
            if isinstance(scale.prior.dist, Positive):
                typical = scale.position(scale.prior.dist.log_typical)
                yield self._target.place({scale.parameter: typical}, usual)
        if self._components and "sigma" not in self._spec.design.fixed:
            # Working responses are bounded, so they understate a large tau.
            yield self._from_fit(self._views[1], self._priors, inflation=8)[0]

    def _neighbours(self, point: Floats) -> Iterator[Floats]:
        """Move one contested coefficient from the data to its prior, or back."""
        positions, released = self._target.transform.positions, set()
        for dpar, column, estimate in self._contested:
            coordinates = self._target.parameters.coordinates[dpar]
            value = coordinates.coefficients(point[positions[f"z_{dpar}"]])[column]
            if abs(value - estimate) < abs(value - self._priors[dpar][column].centre):
                released.add((dpar, column))
        for dpar, column, _ in self._contested:
            free = released ^ {(dpar, column)}
            priors = {
                each: {c: prior for c, prior in given.items() if (each, c) not in free}
                for each, given in self._priors.items()
            }
            for view in self._views:
                yield from self._from_fit(view, priors, firmness=10)

    def _find_contested(self) -> Iterator[tuple[str, int, float]]:
        """Coefficients whose heavy-tailed prior is far from their estimate, with that estimate."""
        estimates = {"mu": regression.solve(self._views[0].reduced, {})[0]}
        for dpar in self._priors.keys() - {"mu"}:
            estimates[dpar] = self._dispersion_fit(dpar, self._residuals(estimates["mu"]), {})
        for dpar, priors in self._priors.items():
            for column, prior in priors.items():
                if isinstance(prior, StudentT | Cauchy):
                    df, estimate = getattr(prior, "df", 1), float(estimates[dpar][column])
                    distance = (estimate - prior.centre) * prior.stiffness
                    if (df + 1) / 2 * math.log1p(distance**2 / df) > _TENSION:
                        yield dpar, column, estimate

    def _reductions(self, weights: Floats) -> list[_View]:
        """Least squares on the rows as they are, and then with some components' effects free."""
        components = self._components

        def view(free: Components) -> _View:
            groups = group_fits(free, weights, _RIDGE)
            return _View(
                regression.reduce(backfit(groups, self._columns).left_over, weights), groups
            )

        pooled = regression.reduce(self._columns, weights)
        if not components:
            return [_View(pooled, [])]
        parts = [*((each,) for each in components), *by_grouping(components).values()]
        rests = [tuple(each for each in components if each not in part) for part in parts]
        views = {free: view(free) for free in dict.fromkeys([components, *parts, *rests]) if free}
        if len(components) <= _MAX_FOR_EVERY_SUBSET and _conflict(pooled, views.values()):
            for size in range(2, len(components)):
                subsets = itertools.combinations(components, size)
                views |= {free: view(free) for free in subsets if free not in views}
        return [_View(pooled, views[components].groups), *views.values()]

    def _sigma_strata(self) -> list[Bools]:
        """Sets of rows that can have a small sigma while the rest have a large one."""
        design = self._spec.design
        varying = [dpar for dpar in design.dispersions if dpar not in design.constant_dispersions]
        if not any(design.fixed[dpar].names for dpar in varying):
            return []
        matrix = np.hstack([design.fixed[dpar].matrix for dpar in varying])
        patterns, pattern = np.unique(matrix, axis=0, return_inverse=True)
        if len(patterns) <= _MAX_SIGMA_STRATA:
            return [pattern.ravel() == index for index in range(len(patterns))]
        tails = [
            side <= np.quantile(side, 0.15) for column in matrix.T for side in (column, -column)
        ]
        return [rows for rows in tails if not rows.all()]

    def _resistant_weights(self) -> Floats:
        """Those of a fit that follows the bulk of the rows, and treats the rest as outliers."""
        weights = np.ones(len(self._weights))
        for _ in range(20):
            residuals = self._residuals(
                regression.solve(regression.reduce(self._columns, weights), {})[0]
            )
            weights = 1 / (1 + (residuals / (np.median(np.abs(residuals)) or 1)) ** 2)
        return weights

    def _residuals(self, coefficients: Floats) -> Floats:
        return self._columns @ np.append(-coefficients, 1)

    def _from_fit(
        self, view: _View, priors: Priors, firmness: float = 1.0, inflation: float = 1.0
    ) -> list[Floats]:
        """Points at this fit, with its residuals shared with tau or all given to sigma."""
        coefficients = regression.solve(view.reduced, priors["mu"], firmness)[0]
        residuals = self._residuals(coefficients)
        floor = 0.1 * (_rms(residuals) or self._spec.scale.residual_sd)
        small = {each.name: floor / _rms(each.values) for each in self._components}
        unshared = self._point(coefficients, residuals, small, priors)
        if not self._components:
            return [unshared]
        backfitted, sds, correlations = backfit(view.groups, residuals[:, None]), dict(small), {}
        for group, effects in backfitted.effects.items():
            names = [each.name for each in group.components]
            covariance = inflation**2 * group.covariance(effects[:, :, 0], floor)
            sds |= dict(zip(names, np.sqrt(np.diag(covariance)), strict=True))
            for each in self._target.parameters.correlations:
                if set(each.components) <= set(names):
                    at = [names.index(name) for name in each.components]
                    correlations[each.parameter] = each.position(covariance[np.ix_(at, at)])
        shared = self._point(coefficients, backfitted.left_over[:, 0], sds, priors)
        points = [self._target.place(correlations, shared), shared]
        return points + [unshared] * bool(self._spec.design.dispersions)

    def _point(
        self, coefficients: Floats, residuals: Floats, sds: dict[str, float], priors: Priors
    ) -> Floats:
        coordinates = self._target.parameters.coordinates
        values: dict[str, Floats | float] = {"z_mu": coordinates["mu"].position(coefficients)}
        dispersions = {
            dpar: self._dispersion_fit(dpar, residuals, priors.get(dpar, {}))
            for dpar in self._spec.design.dispersions
        }
        for dpar in dispersions.keys() & coordinates.keys():
            values[f"z_{dpar}"] = coordinates[dpar].position(dispersions[dpar])
        for name, scale in self._target.parameters.scales.items():
            size = math.exp(dispersions[name][0]) if name in dispersions else sds[name]
            unit = math.exp(dispersions["sigma"][0]) if scale.prior.relative else 1
            values[scale.parameter] = scale.position_of(size / unit)
        return self._target.place(values)

    def _dispersion_fit(
        self, dpar: str, residuals: Floats, priors: Mapping[int, RealLine]
    ) -> Floats:
        fixed, dispersion = (
            self._spec.design.fixed[dpar],
            self._spec.design.family.dispersions[dpar],
        )
        floor = 0.01 * (_rms(residuals) or self._spec.scale.residual_sd)
        # The log of a normal's size has a mean 0.635 below log sigma, and a precision near 1.
        log_sds = np.log(residuals**2 + floor**2) / 2 + 0.635
        power = dispersion.variance_power
        logs = (
            2 * log_sds / power
            if power
            else np.full(len(residuals), math.log(dispersion.typical / 2))
        )
        if fixed.is_constant:
            return regression.solve(np.array([[1, logs.mean()]]) * len(logs) ** 0.5, priors)[0]
        columns = np.column_stack([fixed.matrix, logs - fixed.offset])
        return regression.solve(regression.reduce(columns, np.ones(len(columns))), priors)[0]


def _conflict(pooled: Floats, views: Iterable[_View]) -> bool:
    """Whether freeing some effects moves the coefficients far, in the pooled fit's own errors."""
    moves = (pooled @ np.append(regression.solve(view.reduced, {})[0], -1) for view in views)
    return any(np.linalg.norm(move) > _CONFLICT for move in moves)


def _rms(values: Floats) -> float:
    return math.sqrt(values @ values / len(values))
