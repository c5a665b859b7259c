"""Data and prior in the kernel's coordinates: the one way into the loop, for both covariance types."""

import math
from typing import NamedTuple

import numpy as np

from singular_bayes._checks import Array
from singular_bayes.variational._factor_kernel import Hyperparameters
from singular_bayes.variational._loop_kernel import converge

TOLERANCE = 5e-10  # a point; 1e-7 in all at paper A's 200 points
MAX_STEPS = 200_000
OCCUPIED = 0.5  # points that a component needs to count as in use
_NO_TRACE = np.empty(0)


class Stopping(NamedTuple):
    tolerance: float = TOLERANCE
    max_steps: int = MAX_STEPS
    extrapolate: bool = True


class Run(NamedTuple):
    statistics: Array
    free_energy: float
    n_steps: int
    converged: bool
    trace: Array


class Problem:
    """Centred data, so that sums of squares keep their digits; rescaled too if covariances are learned."""

    def __init__(
        self, X: Array, mean_precision: float, mean: Array, wishart: tuple[float, Array] | None = None
    ) -> None:
        self.n, self.size = X.shape
        self.columns = np.array(X.T, order="C")
        # Measured from the first point, a constant column centres to exactly zero.
        self.columns -= X[0][:, None]
        offset = self.columns.mean(axis=1)
        self.centre = X[0] + offset
        self.columns -= offset[:, None]
        squares = np.einsum("mi,mi->m", self.columns, self.columns)
        self.full = wishart is not None
        if wishart is None:
            self.scale, freedom, scatter = np.ones(self.size), 0.0, np.empty((0, 0))
            self._unit = max(1.0, math.sqrt(squares.mean() / self.n))
            self._data_term = squares.sum() / 2
            self._component_term = 0.0
        else:
            freedom, scatter = wishart
            self.scale = np.sqrt(np.where(squares > 0, squares / self.n, np.diag(scatter)))
            self.columns /= self.scale[:, None]
            scatter = np.ascontiguousarray(scatter / np.outer(self.scale, self.scale))
            self._unit = 1.0
            self._data_term = self.n * np.log(self.scale).sum()
            gammas = sum(math.lgamma((freedom - m) / 2) for m in range(self.size))
            self._component_term = gammas - freedom / 2 * np.linalg.slogdet(scatter)[1]
        self._data_term += self.n * self.size / 2 * math.log(2 * math.pi)
        self._component_term -= self.size / 2 * (math.log(mean_precision) + 1)
        self._prior = (mean_precision, (mean - self.centre) / self.scale, freedom, scatter)

    def statistics(self, responsibilities: Array) -> Array:
        """(K, P), from responsibilities (n, K)."""
        parts = [responsibilities.sum(axis=0)[:, None], (self.columns @ responsibilities).T]
        if self.full:
            lower = np.tril_indices(self.size)
            parts.append(np.array([((self.columns * r) @ self.columns.T)[lower] for r in responsibilities.T]))
        return np.ascontiguousarray(np.hstack(parts))

    def solve(self, starts: list[Array], concentration: float, stopping: Stopping, trace: bool = False) -> Run:
        """The run of lowest free energy among those from `starts`, which are statistics."""
        k, prior = len(starts[0]), Hyperparameters(concentration, *self._prior)
        constant = self._data_term + k * (self._component_term + math.lgamma(concentration))
        constant += math.lgamma(self.n + k * concentration) - math.lgamma(k * concentration)
        threshold = stopping.tolerance * self.n * self._unit
        best = None
        for start in starts:
            energies = np.empty(min(stopping.max_steps, MAX_STEPS)) if trace else _NO_TRACE
            statistics, energy, steps, converged, recorded = converge(
                self.columns, start, prior, threshold, stopping.max_steps, stopping.extrapolate, energies
            )
            if not math.isfinite(energy + constant):
                raise ValueError("the free energy is not finite: X or a prior is too extreme in scale")
            if best is None or energy + constant < best.free_energy:
                path = energies[:recorded] + constant if trace else energies
                best = Run(statistics, float(energy + constant), steps, converged, path)
        assert best is not None
        return best

    def means(self, statistics: Array) -> Array:
        """U in the data's own coordinates. Leading axes of `statistics` carry over."""
        return self.centre + self.scale * self._local_means(statistics)

    def scatters(self, statistics: Array) -> Array:
        """Each Wishart's inverse scale matrix, (K, M, M), in the data's own coordinates."""
        precision, mean, _, scatter = self._prior
        means, (row, column) = self._local_means(statistics), np.tril_indices(self.size)
        products = np.empty((len(statistics), self.size, self.size))
        products[:, row, column] = products[:, column, row] = statistics[:, 1 + self.size :]
        products -= (statistics[:, 0] + precision)[:, None, None] * means[:, :, None] * means[:, None, :]
        return (scatter + precision * np.outer(mean, mean) + products) * np.outer(self.scale, self.scale)

    def _local_means(self, statistics: Array) -> Array:
        precision, mean = self._prior[:2]
        return (statistics[..., 1 : 1 + self.size] + precision * mean) / (statistics[..., :1] + precision)
