"""A mixture of multivariate t distributions."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from pystanslab.arrays import Floats, log_sum_exp
from pystanslab.numerics.proposal import choose

# A share of every component is wide and heavy-tailed, to guard against large importance weights.
_WIDE_SHARE, _WIDE_DF, _WIDE_SCALE = 0.1, 4.0, 1.1
# Densities are computed in blocks to limit memory, but tiny blocks make matrix products slow.
_VALUES_IN_A_BLOCK, _LEAST_BLOCK = 100_000, 64


@dataclass(frozen=True)
class Mixture:
    means: Floats  # component, parameter
    roots: Floats  # component, parameter, parameter: root @ root.T is the scale matrix
    weights: Floats

    @property
    def dimension(self) -> int:
        return self.means.shape[1]

    @property
    def _shapes(self) -> Floats:
        """The share, degrees of freedom and scale of the narrow part, then of the wide part."""
        narrow = (1 - _WIDE_SHARE, 20.0 + 4 * self.dimension, 1.0)
        return np.array([narrow, (_WIDE_SHARE, _WIDE_DF, _WIDE_SCALE)])

    @property
    def covariance(self) -> Floats:
        """The covariance that the mixture would have if its components were normal."""
        centred = self.means - self.weights @ self.means
        within = np.einsum("k,kij,klj->il", self.weights, self.roots, self.roots)
        return within + (centred.T * self.weights) @ centred

    def at(self, uniforms: Floats) -> Floats:
        shares, dfs, scales = self._shapes.T
        component = choose(uniforms[:, 0], self.weights)[0]
        shape, within = choose(uniforms[:, 1], shares)
        normal = special.ndtri(uniforms[:, 2:])
        scaling = scales[shape] * np.sqrt(dfs[shape] / special.chdtri(dfs[shape], within))
        points = normal * scaling[:, None]
        for index in np.unique(component):
            chosen = component == index
            points[chosen] = self.means[index] + points[chosen] @ self.roots[index].T
        return points

    @functools.cached_property
    def _inverses(self) -> Floats:
        return np.linalg.inv(self.roots).astype(float)

    @functools.cached_property
    def log_heights(self) -> Floats:
        """The log of each component's weight divided by the determinant of its root."""
        return np.log(self.weights) - np.linalg.slogdet(self.roots)[1]

    def squared_distances(self, points: Floats) -> Floats:
        """Squared Mahalanobis distances from each component (rows) to each point (columns)."""
        standard = self._inverses @ (np.ascontiguousarray(points.T) - self.means[:, :, None])
        return np.einsum("kin,kin->kn", standard, standard)

    def log_density(self, points: Floats) -> Floats:
        size = max(_VALUES_IN_A_BLOCK // max(self.means.size, 1), _LEAST_BLOCK)
        blocks = np.array_split(points, len(points) // size + 1)
        return np.concatenate([self._log_density(block) for block in blocks])

    def _log_density(self, points: Floats) -> Floats:
        distances, size = self.squared_distances(points), self.dimension
        by_shape = [
            np.log(share)
            + special.gammaln((df + size) / 2)
            - special.gammaln(df / 2)
            - size / 2 * np.log(df * np.pi * scale**2)
            - (df + size) / 2 * np.log1p(distances / (df * scale**2))
            for share, df, scale in self._shapes
        ]
        return log_sum_exp(np.concatenate([each + self.log_heights[:, None] for each in by_shape]))

    def refit(self, points: Floats, weights: Floats) -> "Mixture":
        """The same shape, moved and rescaled towards the moments of these weighted points."""
        mean, centre = weights @ points, self.weights @ self.means
        root = np.linalg.cholesky(self.covariance)
        standard = np.linalg.solve(root, (points - mean).T)
        # A covariance needs many effective points; with few, stay near the present one.
        trust = 1 / (1 + self.dimension**2 * (weights @ weights))
        spread = trust * (standard * weights) @ standard.T + (1 - trust) * np.eye(self.dimension)
        levels, axes = np.linalg.eigh(spread)
        scaling = root @ (axes * np.sqrt(levels)) @ axes.T @ np.linalg.inv(root)
        return Mixture(mean + (self.means - centre) @ scaling.T, scaling @ self.roots, self.weights)


def blend(mixtures: Sequence[Mixture], shares: Sequence[float] | Floats) -> Mixture:
    weights = np.concatenate([s * m.weights for m, s in zip(mixtures, shares, strict=True)])
    kept = weights > 1e-12 * weights.sum()
    return Mixture(
        np.concatenate([mixture.means for mixture in mixtures])[kept],
        np.concatenate([mixture.roots for mixture in mixtures])[kept],
        weights[kept] / weights[kept].sum(),
    )
