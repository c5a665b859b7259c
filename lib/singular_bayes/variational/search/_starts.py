"""Ways to choose the first responsibilities, each (n, K) for points (n, M)."""

import math
import warnings
from collections.abc import Callable
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster.vq import kmeans2, vq

from singular_bayes._core import checks as check
from singular_bayes._core.checks import Array
from singular_bayes._core.findings import report
from singular_bayes.variational.families._family import Family

_LLOYD_STEPS = 10
_LLOYD_ROWS = 200  # for each centre: a start needs no more precision


def random_responsibilities(points: Array, n_components: int, rng: np.random.Generator) -> Array:
    return rng.dirichlet(np.ones(n_components), size=len(points))


def one_empty(points: Array, n_components: int, rng: np.random.Generator) -> Array:
    return padded(random_responsibilities(points, max(n_components - 1, 1), rng), n_components)


def data_points(points: Array, n_components: int, rng: np.random.Generator) -> Array:
    centres = points[rng.choice(len(points), n_components, replace=len(points) < n_components)]
    distances = [((points - centre) ** 2).sum(axis=1) for centre in centres]
    return np.eye(n_components)[np.argmin(distances, axis=0)]


def spread_points(points: Array, n_components: int, rng: np.random.Generator) -> Array:
    """k-means++: each centre is a point drawn in proportion to its squared distance from the earlier ones."""
    # scikit-learn's version validates its input at a cost above that of a whole small fit.
    nearest = np.full(len(points), np.inf)
    labels = np.zeros(len(points), dtype=int)
    for k in range(n_components):
        if not nearest.any():
            break
        centre = points[rng.choice(len(points), p=nearest / nearest.sum() if k else None)]
        distance = ((points - centre) ** 2).sum(axis=1)
        labels[distance < nearest] = k
        nearest = np.minimum(nearest, distance)
    return np.eye(n_components)[labels]


def typical_rows(weights: Array, most: int) -> np.ndarray:
    """Up to `most` indices, evenly spaced among the points that the rows stand for. A heavy row may come twice."""
    ends = weights.cumsum()
    count = min(most, math.ceil(ends[-1]))
    return np.searchsorted(ends, (np.arange(count) + 0.5) * ends[-1] / count)


def k_means(points: Array, n_components: int, rng: np.random.Generator, weights: Array | None = None) -> Array:
    """Lloyd's iteration, from centres that are each the best of a few k-means++ draws."""
    from sklearn import config_context
    from sklearn.cluster import kmeans_plusplus

    points = np.ascontiguousarray(points)
    weights = np.ones(len(points)) if weights is None else weights
    sample = points[typical_rows(weights, _LLOYD_ROWS * n_components)]
    k = min(n_components, len(sample))
    with config_context(assume_finite=True, skip_parameter_validation=True):
        centres, _ = kmeans_plusplus(sample, k, random_state=rng.integers(2**31))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # an empty cluster is a fair start
        centres, _ = kmeans2(sample, centres, _LLOYD_STEPS, minit="matrix", check_finite=False)
    labels, _ = vq(points, centres, check_finite=False)
    return np.eye(n_components)[labels]


class KMeansStarts:
    """Shared between covariance structures. Start number j of K components depends only on the seed, K and j."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        # The keys hold the number of rows, which tells a pilot's sample from the whole.
        self._points: dict[tuple[int, bool], Array] = {}
        self._labels: dict[tuple[int, int, int], np.ndarray] = {}

    def responsibilities(self, family: Family, k: int, number: int) -> Array:
        points = family.points
        key = len(points), k, number
        if key not in self._labels:
            rng = np.random.default_rng([self.seed, k, number])
            scaled = self._scaled(points, by_deviation=number % 2 == 1)
            self._labels[key] = k_means(scaled, k, rng, family.weigh_rows(np.ones(len(points)))).argmax(axis=1)
        return np.eye(k)[self._labels[key]]

    def _scaled(self, points: Array, by_deviation: bool) -> Array:
        """The range keeps a column of rare values from ruling the distances; the standard deviation keeps an outlier
        from silencing its column."""
        key = len(points), by_deviation
        if key not in self._points:
            spread = points.std(axis=0) if by_deviation else np.ptp(points, axis=0)
            self._points[key] = np.ascontiguousarray(points / np.where(spread > 0, spread, 1))
        return self._points[key]


def padded(responsibilities: Array, n_components: int) -> Array:
    """With empty components added up to `n_components`."""
    n_points, n_given = responsibilities.shape
    return np.hstack([responsibilities, np.zeros((n_points, n_components - n_given))])


def checked_start(responsibilities: ArrayLike, n: int, n_components: int) -> Array:
    values = check.finite("init_params", responsibilities, 2)
    if values.shape != (n, n_components):
        raise ValueError(f"init_params must have shape {(n, n_components)}, not {values.shape}")
    if (values < 0).any() or not np.allclose(values.sum(axis=1), 1):
        raise ValueError("each row of init_params must be non-negative and sum to 1")
    used = values[:, values.any(axis=0)]
    if any(np.array_equal(first, second) for first, second in combinations(used.T, 2)):
        report(
            "symmetric_start", "init_params gives components equal responsibilities: this start cannot separate them"
        )
    return values / values.sum(axis=1, keepdims=True)


STARTS: dict[str, Callable[[Array, int, np.random.Generator], Array]] = {
    "kmeans": k_means,
    "k-means++": spread_points,
    "random": random_responsibilities,
    "random_from_data": data_points,
    "one_empty": one_empty,
}
