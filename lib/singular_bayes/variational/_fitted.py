"""What a fitted r(w) says about new points."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import digamma, gammaln

from singular_bayes._checks import Array


@dataclass(frozen=True)
class Component:
    """One factor of r(w). `freedom` is infinite, and `covariance` the identity, in paper A's model."""

    mean: Array
    mean_precision: float
    freedom: float
    covariance: Array  # the inverse of the expected precision

    def expected_log_density(self, X: Array) -> Array:
        """E log N(x | mean, covariance) under r, which sets the responsibilities."""
        size = len(self.mean)
        distance, log_determinant = self._whitened(X)
        if np.isfinite(self.freedom):
            halves = (self.freedom - np.arange(size)) / 2
            log_determinant -= (digamma(halves) - np.log(self.freedom / 2)).sum()
        return -(distance + log_determinant + size * (np.log(2 * np.pi) + 1 / self.mean_precision)) / 2

    def predictive_log_density(self, X: Array) -> Array:
        """log E N(x | mean, covariance) under r: normal, or Student's t if the covariance is learned."""
        size, (tails, widening) = len(self.mean), self._predictive_shape()
        distance, log_determinant = self._whitened(X)
        distance, log_determinant = distance / widening, log_determinant + size * np.log(widening)
        if np.isinf(tails):
            return -(distance + log_determinant + size * np.log(2 * np.pi)) / 2
        height = gammaln((tails + size) / 2) - gammaln(tails / 2) - size / 2 * np.log(tails * np.pi)
        return height - log_determinant / 2 - (tails + size) / 2 * np.log1p(distance / tails)

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        tails, widening = self._predictive_shape()
        noise = rng.standard_normal((n_samples, len(self.mean))) @ np.linalg.cholesky(self.covariance).T
        if np.isfinite(tails):
            noise *= np.sqrt(tails / rng.chisquare(tails, (n_samples, 1)))
        return self.mean + np.sqrt(widening) * noise

    def _predictive_shape(self) -> tuple[float, float]:
        tails = self.freedom + 1 - len(self.mean)
        return tails, (1 + 1 / self.mean_precision) * (self.freedom / tails if np.isfinite(tails) else 1)

    def _whitened(self, X: Array) -> tuple[Array, float]:
        factor = np.linalg.cholesky(self.covariance)
        white = solve_triangular(factor, (X - self.mean).T, lower=True)
        return np.einsum("mi,mi->i", white, white), 2 * float(np.log(np.diag(factor)).sum())
