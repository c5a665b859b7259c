"""Log densities of large Gaussian mixtures, which is what every predictive distribution here is.

A running sum is held as exp(peak) * total (the online log-sum-exp). Each innermost loop is a helper, so that it
vectorises.
"""

import math

import numpy as np

from singular_bayes._core.checks import Array
from singular_bayes._core.compiled import helper, kernel, use_widest_vectors
from singular_bayes._core.compiled.special import add_exp, log_moderate

_LARGEST = np.finfo(float).max


@helper
def _add_squares(values: Array, centre: float, total: Array) -> None:
    for i in range(len(values)):
        total[i] += (values[i] - centre) ** 2


@helper
def _add_component(distance: Array, log_height: float, curvature: float, peak: Array, total: Array) -> None:
    use_widest_vectors()
    for i in range(len(distance)):
        peak[i], total[i] = add_exp(peak[i], total[i], log_height - curvature * distance[i])


@helper
def _first_component(distance: Array, log_height: float, curvature: float, peak: Array, total: Array) -> None:
    for i in range(len(distance)):
        peak[i] = log_height - curvature * distance[i]
        total[i] = 1.0


@helper
def _add_logs(total: Array, peak: Array) -> None:
    use_widest_vectors()
    for i in range(len(total)):
        peak[i] += log_moderate(total[i])


@helper
def _add_draw(prediction: Array, log_height: float, target: Array, curvature: float, peak: Array, total: Array) -> None:
    use_widest_vectors()
    for i in range(len(target)):
        peak[i], total[i] = add_exp(peak[i], total[i], log_height - curvature * (target[i] - prediction[i]) ** 2)


@helper
def _add_normal(mean: Array, log_height: Array, curvature: Array, target: Array, peak: Array, total: Array) -> None:
    use_widest_vectors()
    for i in range(len(target)):
        peak[i], total[i] = add_exp(peak[i], total[i], log_height[i] - curvature[i] * (target[i] - mean[i]) ** 2)


@helper
def _add_term(log_height: float, log_density: Array, peak: Array, total: Array) -> None:
    use_widest_vectors()
    for i in range(len(log_density)):
        peak[i], total[i] = add_exp(peak[i], total[i], log_height + log_density[i])


@kernel
def mixture_log_density(log_weights: Array, log_densities: Array) -> Array:
    """For a batch of mixtures, from `log_weights` (B, K) and their components' `log_densities` (B, K, n)."""
    n_mixtures, n_components, n = log_densities.shape
    result = np.full((n_mixtures, n), -_LARGEST)
    total = np.empty(n)
    for b in range(n_mixtures):
        total.fill(1.0)
        for k in range(n_components):
            _add_term(log_weights[b, k], log_densities[b, k], result[b], total)
        _add_logs(total, result[b])
        for i in range(n):
            result[b, i] += 0 * total[i]  # the quick logarithm would lose a NaN
    return result


@kernel
def spherical_log_density(columns: Array, weights: Array, means: Array, variances: Array) -> Array:
    """At `columns` (M, n), for a batch of mixtures: weights and variances (B, J), means (B, J, M)."""
    dimension, n = columns.shape
    result = np.empty((len(weights), n))
    use_widest_vectors()
    distance = np.empty(n)
    total = np.empty(n)
    for b in range(len(weights)):
        peak = result[b]
        begun = False
        for j in range(weights.shape[1]):
            if weights[b, j] == 0:
                continue
            distance.fill(0.0)
            for m in range(dimension):
                _add_squares(columns[m], means[b, j, m], distance)
            log_height = math.log(weights[b, j]) - dimension / 2 * math.log(2 * math.pi * variances[b, j])
            if begun:
                _add_component(distance, log_height, 0.5 / variances[b, j], peak, total)
            else:
                _first_component(distance, log_height, 0.5 / variances[b, j], peak, total)
            begun = True
        _add_logs(total, peak)
    return result


@kernel
def add_draws(
    predictions: Array, log_heights: Array, targets: Array, curvature: float, peak: Array, total: Array
) -> None:
    """Add exp(log_height - curvature (target - prediction)^2) for each draw to the running sums.

    `predictions` is (draws, n); `targets`, `peak` and `total` are (outcomes, n).
    """
    use_widest_vectors()
    for draw in range(len(predictions)):
        for j in range(len(targets)):
            _add_draw(predictions[draw], log_heights[draw], targets[j], curvature, peak[j], total[j])


@kernel
def add_vector_draws(
    predictions: Array, log_heights: Array, targets: Array, curvature: float, peak: Array, total: Array
) -> None:
    """As `add_draws`, where `predictions` and `targets` have a last axis of outputs."""
    use_widest_vectors()
    distance = np.empty(targets.shape[1])
    for draw in range(len(predictions)):
        for j in range(len(targets)):
            distance.fill(0.0)
            for i in range(len(distance)):
                for output in range(targets.shape[2]):
                    distance[i] += (targets[j, i, output] - predictions[draw, i, output]) ** 2
            _add_component(distance, log_heights[draw], curvature, peak[j], total[j])


@kernel
def _add_normals(
    means: Array, log_heights: Array, curvatures: Array, targets: Array, peak: Array, total: Array
) -> None:
    use_widest_vectors()
    for term in range(len(means)):
        for j in range(len(targets)):
            _add_normal(means[term], log_heights[term], curvatures[term], targets[j], peak[j], total[j])


def normal_mixture_log_density(y: Array, log_weights: Array, means: Array, variances: Array) -> Array:
    """At `y` (outcomes, n). Each column has its own mixture: `means` and `variances` are (components, n)."""
    log_heights = log_weights[:, None] - np.log(2 * np.pi * variances) / 2
    peak = np.full(y.shape, -np.inf)
    total = np.full(y.shape, 1e-300)  # with no component, the log density is -inf and NumPy does not warn
    _add_normals(*map(np.ascontiguousarray, (means, log_heights, 0.5 / variances, y)), peak, total)
    return peak + np.log(total)
