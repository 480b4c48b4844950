"""Independent answers, from SciPy and brute force. Nothing here uses pystanslab."""

import numpy as np
from scipy import special, stats

INVERSE_LINKS = {
    "logit": special.expit,
    "probit": special.ndtr,
    "cloglog": lambda eta: -np.expm1(-np.exp(np.minimum(eta, 50))),
}
EFFECT_GRID = np.linspace(-9, 9, 3601)


def dense_normal(y, mean, sigma, tau, groups):
    same_group = np.equal.outer(np.asarray(groups), np.asarray(groups))
    covariance = np.diag(np.broadcast_to(sigma**2, len(y))) + tau**2 * same_group
    return stats.multivariate_normal(mean, covariance).logpdf(y)


def count_log_pmf(link, trials=1):
    """As a function of y and eta."""
    if link == "log":
        return lambda y, eta: stats.poisson.logpmf(y, np.exp(np.minimum(eta, 50)))
    return lambda y, eta: stats.binom.logpmf(y, trials, INVERSE_LINKS[link](eta))


def effect_log_weights(log_pmf, y, eta, tau, grid=EFFECT_GRID):
    """One group's joint density with each standardised effect on the grid, times the spacing."""
    given = log_pmf(np.asarray(y)[:, None], np.asarray(eta)[:, None] + tau * grid).sum(axis=0)
    return given + stats.norm.logpdf(grid) + np.log(grid[1] - grid[0])


def marginal_log_lik(log_pmf, y, eta, tau, groups, grid=EFFECT_GRID):
    y, eta, groups = np.asarray(y), np.asarray(eta), np.asarray(groups)
    return sum(
        special.logsumexp(effect_log_weights(log_pmf, y[groups == g], eta[groups == g], tau, grid))
        for g in np.unique(groups)
    )


def log_scale_grid(dist, power=1, points=400):
    """SDs and their log weights, for a SciPy distribution of SD ** power.

    Each cell gets its exact probability, and the first takes in all that lies below it.
    """
    with np.errstate(divide="ignore"):
        lowest, highest = np.clip([dist.ppf(1e-12), dist.isf(1e-12)], 1e-3**power, 1e5**power)
    edges = np.geomspace(lowest, highest, points + 1)
    masses = np.where(dist.cdf(edges[1:]) < 0.5, np.diff(dist.cdf(edges)), -np.diff(dist.sf(edges)))
    masses[0] += dist.cdf(lowest)
    with np.errstate(divide="ignore"):
        return np.sqrt(edges[1:] * edges[:-1]) ** (1 / power), np.log(masses)


NO_COMPONENT = np.zeros(1), np.zeros(1)


def gaussian_evidence(y, x, groups, mean, covariance, sigmas, taus, relative=False):
    """Coefficients in closed form, and sigma and tau on grids of (values, log weights)."""
    same_group = np.equal.outer(np.asarray(groups), np.asarray(groups)).astype(float)
    levels, axes = np.linalg.eigh(same_group)
    residual, loading = axes.T @ (y - x @ mean), axes.T @ x @ np.linalg.cholesky(covariance)
    terms = []
    for sigma, log_weight in zip(*sigmas, strict=True):
        tau = taus[0] * (sigma if relative else 1)
        precision = 1 / (sigma**2 + np.outer(tau**2, levels.round()))
        inner = np.eye(len(mean)) + np.einsum("tn,ni,nj->tij", precision, loading, loading)
        pull = (precision * residual) @ loading
        explained = np.sum(pull * np.linalg.solve(inner, pull[..., None])[..., 0], axis=1)
        log_det = np.linalg.slogdet(inner)[1] - np.log(precision / (2 * np.pi)).sum(axis=1)
        log_lik = -0.5 * (log_det + precision @ residual**2 - explained)
        terms.append(log_weight + special.logsumexp(log_lik + taus[1]))
    return special.logsumexp(terms)


def intercept_only_evidence(log_pmf, y, offset, groups, intercept, taus):
    """`intercept` is a SciPy distribution."""
    values, grid = np.linspace(-6, 6, 49), np.linspace(-6, 6, 81)
    terms = [
        log_weight
        + intercept.logpdf(b)
        + marginal_log_lik(log_pmf, y, offset + b, tau, groups, grid)
        for b in values
        for tau, log_weight in zip(*taus, strict=True)
    ]
    return special.logsumexp(terms) + np.log(values[1] - values[0])


def effects_root(data, terms, sds, correlations):
    """A dense B such that the rows' group effects are B @ v, with v standard normal.

    Each term is its grouping columns, and the name and values of each correlated column.
    """
    parts = []
    for group, columns in terms:
        names = [f"{name}|{':'.join(group)}" for name in columns]
        matrix = np.array(
            [[correlations.get((a, b), correlations.get((b, a), 1)) for a in names] for b in names]
        )
        levels, axes = np.linalg.eigh(np.nan_to_num(matrix))
        root = np.array([sds[name] for name in names])[:, None] * axes * np.sqrt(levels.clip(0))
        values = np.column_stack([np.broadcast_to(v, len(data)) for v in columns.values()]) @ root
        codes = data.groupby(list(group)).ngroup().to_numpy()
        parts += [np.eye(codes.max() + 1)[codes] * column[:, None] for column in values.T]
    return np.hstack(parts)


def conditional_mode(log_pmf, y, eta, root):
    """The mode of v, the log joint density there, and minus its Hessian."""

    def expansion(v, step=1e-4):
        low, middle, high = (log_pmf(y, eta + root @ v + shift) for shift in (-step, 0, step))
        curvature = (root.T * (2 * middle - low - high)) @ root / step**2 + np.eye(len(v))
        return middle.sum() - v @ v / 2, root.T @ (high - low) / (2 * step) - v, curvature

    v = np.zeros(root.shape[1])
    for _ in range(60):
        value, slope, curvature = expansion(v)
        move = np.linalg.solve(curvature, slope)
        v += move / max(1, np.abs(root @ move).max())
    return v, value, curvature


def laplace(log_pmf, y, eta, root):
    _, value, curvature = conditional_mode(log_pmf, y, eta, root)
    return value - np.linalg.slogdet(curvature)[1] / 2


def by_importance(log_pmf, y, eta, root, draws=100_000):
    """The exact marginal log-likelihood and its standard error, from a wide t proposal."""
    mode, _, curvature = conditional_mode(log_pmf, y, eta, root)
    proposal = stats.multivariate_t(mode, np.linalg.inv(curvature), df=20, seed=1)
    v = proposal.rvs(draws)
    logs = log_pmf(y, eta + v @ root.T).sum(axis=1) + stats.norm.logpdf(v).sum(axis=1)
    logs -= proposal.logpdf(v)
    weights = special.softmax(logs)
    return special.logsumexp(logs) - np.log(draws), np.sqrt(weights @ weights), weights, v


def nested_log_lik(log_pmf, y, eta, sds, factors, reach=12.0, points=321):
    """For intercepts of nested factors, finest first, by convolutions on one grid of shifts."""
    shifts = np.linspace(-reach, reach, points)
    logs = log_pmf(np.asarray(y)[:, None], np.asarray(eta)[:, None] + shifts)
    firsts = np.arange(len(logs))
    for sd, codes in zip(sds, factors, strict=True):
        _, first, group = np.unique(np.asarray(codes)[firsts], True, True)
        logs, firsts = np.eye(len(first))[group].T @ logs.clip(-1e6), firsts[first]
        kernel = special.softmax(-0.5 * ((shifts[:, None] - shifts) / max(sd, 1e-9)) ** 2, axis=0)
        top = logs.max(axis=1, keepdims=True)
        logs = top + np.log(np.exp(logs - top) @ kernel + 1e-300)
    return logs[:, points // 2].sum()


def product_log_lik(log_pmf, y, eta, columns, root, groups, nodes=40):
    """For effects `root @ v` on these columns of one factor, by a Gauss-Hermite product rule."""
    x, weights = np.polynomial.hermite_e.hermegauss(nodes)
    at = np.indices([nodes] * len(root)).reshape(len(root), -1)
    rows = log_pmf(np.asarray(y)[:, None], np.asarray(eta)[:, None] + columns @ root @ x[at])
    totals = np.eye(np.max(groups) + 1)[groups].T @ rows.clip(-1e6)
    return special.logsumexp(totals + np.log(weights[at] / weights.sum()).sum(axis=0), axis=1).sum()


# Each family's first dispersion, a value for it, and its distribution given eta.
WITH_DISPERSION = {
    "negative_binomial": ("shape", 2, lambda eta, r: stats.nbinom(r, r / (r + np.exp(eta)))),
    "gamma": ("shape", 4, lambda eta, a: stats.gamma(a, scale=np.exp(eta) / a)),
    "lognormal": ("sigma", 0.6, lambda eta, s: stats.lognorm(s, scale=np.exp(eta))),
    "beta": ("phi", 9, lambda eta, p: stats.beta(p * special.expit(eta), p * special.expit(-eta))),
    "student_t": ("sigma", 0.6, lambda eta, s: stats.t(3, eta, s)),
}
