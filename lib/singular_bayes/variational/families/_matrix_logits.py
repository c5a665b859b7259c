"""The compiled twins of the updates for full and for tied covariances."""

import math
from typing import Any, NamedTuple

from singular_bayes._core.checks import Array
from singular_bayes._core.compiled import helper, inlined, record
from singular_bayes._core.compiled.special import log_gamma_and_digamma
from singular_bayes.variational.families._normal import GUARD


@helper
def _invert(matrix: Array, factor: Array) -> float:
    """Invert in place, from the lower triangle. Returns the log determinant: NaN unless it is definite."""
    size = len(matrix)
    log_determinant = 0.0
    # Row by row, `matrix` becomes its Cholesky factor, and `factor` the inverse of that.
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


@inlined
def _add_products(size: int, blur: Array, features: Array, length: int) -> None:
    """If `blur` is empty, the values' own are loaded after the coordinates. Going backwards reads each in time."""
    p = len(features)
    for a in range(size - 1, -1, -1):
        for b in range(a, -1, -1):
            p -= 1
            product = features[p]
            first, second = features[1 + a], features[1 + b]
            if a == b and not len(blur):
                own_blurs = features[1 + size + a]
                for i in range(length):
                    product[i] = first[i] * second[i] + own_blurs[i]
            else:
                added = blur[a] if a == b else 0.0
                for i in range(length):
                    product[i] = first[i] * second[i] + added


@inlined
def _set_quadratic(freedom: float, inverse: Array, logit: Array) -> None:
    """The coefficients of those products, for the expected precision `freedom * inverse`."""
    p = 1 + len(inverse)
    for a in range(len(inverse)):
        for b in range(a + 1):
            logit[p] = -freedom * inverse[a, b] * (0.5 if a == b else 1.0)
            p += 1


@inlined
def _set_linear(family: Any, k: int, freedom: float, statistics: Array, logit: Array) -> float:
    """The other coefficients, for the expected precision `freedom * family.inverse`. Returns the mean's divergence."""
    size = len(family.mean)
    prior_precision = family.mean_precision[k]
    precision = prior_precision + statistics[0]
    mean = family.vector
    for a in range(size):
        mean[a] = (statistics[1 + a] + prior_precision * family.mean[a]) / precision
    divergence = size / 2 * (math.log(precision / prior_precision) + prior_precision / precision)
    logit[0] = -size / (2 * precision)
    for a in range(size):
        logit[1 + a] = 0.0
        for b in range(size):
            expected = freedom * family.inverse[a, b]
            logit[1 + a] += expected * mean[b]
            divergence += prior_precision / 2 * expected * (mean[a] - family.mean[a]) * (mean[b] - family.mean[b])
        logit[0] -= logit[1 + a] * mean[a] / 2
    return divergence


@inlined
def _add_scatter(family: Any, k: int, statistics: Array) -> None:
    """Add a component's part of the posterior's scatter to the lower triangle of `family.inverse`."""
    size = len(family.mean)
    prior_precision = family.mean_precision[k]
    sums = family.vector  # of the component's points and the prior's pseudo-observations
    p = 1 + size
    for a in range(size):
        sums[a] = statistics[1 + a] + prior_precision * family.mean[a]
        for b in range(a + 1):
            product = statistics[p] * (GUARD if a == b else 1.0) if p < len(statistics) else 0.0
            explained = sums[a] * sums[b] / (statistics[0] + prior_precision)
            family.inverse[a, b] += product + prior_precision * family.mean[a] * family.mean[b] - explained
            p += 1


@inlined
def _copy_into(source: Array, target: Array) -> None:
    for a in range(len(source)):
        for b in range(len(source)):
            target[a, b] = source[a, b]


@inlined
def _trace_of_product(first: Array, second: Array) -> float:
    total = 0.0
    for a in range(len(first)):
        for b in range(len(first)):
            total += first[a, b] * second[a, b]
    return total


@record
class FullLogits(NamedTuple):
    mean_precision: Array
    mean: Array
    degrees_of_freedom: float
    scatter: Array  # the Wishart's inverse scale
    blur: Array
    inverse: Array  # scratch, as are the next two
    factor: Array
    vector: Array

    def add_features(self, features: Array, length: int) -> None:
        _add_products(len(self.mean), self.blur, features, length)

    def set_shared(self, statistics: Array) -> float:
        return 0.0

    def set_scaled(self, k: int, count: float, statistics: Array, logit: Array) -> tuple[float, float]:
        size = len(self.mean)
        freedom = self.degrees_of_freedom + count
        _copy_into(self.scatter, self.inverse)
        _add_scatter(self, k, statistics)
        log_determinant = _invert(self.inverse, self.factor)
        height = (size * math.log(2) - log_determinant) / 2
        divergence = self.degrees_of_freedom * log_determinant / 2
        divergence += freedom * (_trace_of_product(self.inverse, self.scatter) - size) / 2
        for a in range(size):
            log_gamma, expected_log = log_gamma_and_digamma((freedom - a) / 2)
            divergence += count / 2 * expected_log - log_gamma
            height += expected_log / 2
        _set_quadratic(freedom, self.inverse, logit)
        return divergence + _set_linear(self, k, freedom, statistics, logit), height


@record
class TiedLogits(NamedTuple):
    """Gaussian components have the same quadratic term in every logit, so it is summed over the points beforehand.

    Student components weigh the points, so their statistics hold the products too.
    """

    mean_precision: Array
    mean: Array
    degrees_of_freedom: float  # the posterior's
    scatter: Array  # the prior's, plus any products that were summed beforehand
    blur: Array
    inverse: Array  # `set_shared` leaves the inverse of the posterior's scatter here
    factor: Array  # scratch
    vector: Array  # scratch

    def add_features(self, features: Array, length: int) -> None:
        if len(features) > 1 + len(self.mean):
            _add_products(len(self.mean), self.blur, features, length)

    def set_shared(self, statistics: Array) -> float:
        _copy_into(self.scatter, self.inverse)
        for k in range(len(statistics)):
            _add_scatter(self, k, statistics[k])
        log_determinant = _invert(self.inverse, self.factor)
        return self.degrees_of_freedom * (log_determinant + _trace_of_product(self.inverse, self.scatter)) / 2

    def set_scaled(self, k: int, count: float, statistics: Array, logit: Array) -> tuple[float, float]:
        if len(logit) > 1 + len(self.mean):
            _set_quadratic(self.degrees_of_freedom, self.inverse, logit)
        return _set_linear(self, k, self.degrees_of_freedom, statistics, logit), 0.0
