"""From sufficient statistics to r(w): the coefficients of each logit, and r's divergence from the prior.

A component's statistics are sums of features weighted by its responsibilities. The features are
1, the coordinates and, for learned covariances, their products in the order of `numpy.tril_indices`.
Its logit is linear in the same features, so both models share one pass over the data.
"""

import math
from typing import NamedTuple

from singular_bayes._checks import Array
from singular_bayes._compiled import helper, inlined
from singular_bayes._compiled.special import log_gamma_and_digamma


class Hyperparameters(NamedTuple):
    concentration: float
    mean_precision: float
    mean: Array
    degrees_of_freedom: float
    scatter: Array  # the Wishart's inverse scale; (0, 0) for identity covariance


@helper
def _invert(matrix: Array, factor: Array) -> float:
    """Invert in place, from the lower triangle. Returns the log determinant: NaN unless it is definite."""
    size, log_determinant = len(matrix), 0.0
    for a in range(size):
        for b in range(a + 1):
            rest = matrix[a, b]
            for c in range(b):
                rest -= matrix[a, c] * matrix[b, c]
            matrix[a, b] = math.sqrt(rest) if a == b else rest / matrix[b, b]
        log_determinant += 2 * math.log(matrix[a, a])
        for b in range(a + 1):
            rest = 1.0 if a == b else 0.0
            for c in range(b, a):
                rest -= matrix[a, c] * factor[c, b]
            factor[a, b] = rest / matrix[a, a]
    for a in range(size):
        for b in range(a + 1):
            total = 0.0
            for c in range(a, size):
                total += factor[c, a] * factor[c, b]
            matrix[a, b] = matrix[b, a] = total
    return log_determinant


@helper
def _learned_covariance(statistics: Array, prior: Hyperparameters, logit: Array, work: Array) -> float:
    """One normal-Wishart component. On entry `logit[1 : 1 + M]` holds its mean."""
    size, count = len(prior.mean), statistics[0]
    freedom, precision = prior.degrees_of_freedom + count, prior.mean_precision + count
    inverse, mean = work[0], work[2, 0]
    for a in range(size):
        mean[a] = logit[1 + a]
    p = 1 + size
    for a in range(size):
        for b in range(a + 1):
            from_prior = prior.scatter[a, b] + prior.mean_precision * prior.mean[a] * prior.mean[b]
            inverse[a, b] = from_prior + statistics[p] - precision * mean[a] * mean[b]
            p += 1
    log_determinant = _invert(inverse, work[1])
    logit[0] += (size * math.log(2) - log_determinant) / 2
    divergence = (prior.degrees_of_freedom * log_determinant - freedom * size) / 2
    p = 1 + size
    for a in range(size):
        log_gamma, expected_log = log_gamma_and_digamma((freedom - a) / 2)
        divergence += count / 2 * expected_log - log_gamma
        logit[1 + a] = 0.0
        for b in range(size):
            expected = freedom * inverse[a, b]
            offset = prior.mean_precision * (mean[a] - prior.mean[a]) * (mean[b] - prior.mean[b])
            divergence += expected * (prior.scatter[a, b] + offset) / 2
            logit[1 + a] += expected * mean[b]
            if b <= a:
                logit[p] = -expected / 2 if a == b else -expected
                p += 1
        logit[0] += (expected_log - logit[1 + a] * mean[a]) / 2
    return divergence


@inlined
def set_logits(statistics: Array, prior: Hyperparameters, logits: Array, work: Array) -> float:
    """Fill `logits` (K, P). Returns KL(r || prior) less the terms that no update changes."""
    size, divergence = len(prior.mean), 0.0
    for k in range(len(statistics)):
        count = statistics[k, 0]
        share, precision = count + prior.concentration, count + prior.mean_precision
        log_gamma, log_weight = log_gamma_and_digamma(share)
        divergence += count * log_weight - log_gamma
        divergence += size / 2 * (math.log(precision) + prior.mean_precision / precision)
        logits[k, 0] = log_weight - size / (2 * precision)
        for m in range(size):
            logits[k, 1 + m] = (statistics[k, 1 + m] + prior.mean_precision * prior.mean[m]) / precision
        if len(prior.scatter):
            divergence += _learned_covariance(statistics[k], prior, logits[k], work)
        else:
            for m in range(size):
                logits[k, 0] -= logits[k, 1 + m] ** 2 / 2
                divergence += prior.mean_precision / 2 * (logits[k, 1 + m] - prior.mean[m]) ** 2
    return divergence
