"""Paper B's lines through the origin, whose slope is a power of one parameter or the product of two."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from singular_bayes._core.checks import Array
from singular_bayes._core.compiled import record
from singular_bayes.models.regression._limit import LimitProblem, Split, odd_powers
from singular_bayes.models.regression._structure import Factorisation, Structure

_BIN = 0.03  # of the slopes' spread or of the noise; merging within it loses under 1e-4 of a variance
_SLOPES_AT_ONCE = 32


@record
class _LineKernel(NamedTuple):
    """For h = u^power x, which needs only two sums of the data."""

    power: int
    xx: float
    xy: float

    def sums(self, u: float) -> tuple[float, float]:
        slope = u
        for _ in range(1, self.power):
            slope *= u
        return slope * slope * self.xx, slope * self.xy


@dataclass(frozen=True)
class Line(Structure):
    """f(x, w) = a^power x, or a b x if it `is_product`."""

    power: int = 1
    is_product: bool = False
    is_linear_in_x = True

    def __call__(self, x: Array, w: Array) -> Array:
        slope = w[:, :1] * w[:, 1:] if self.is_product else w**self.power
        return slope * x

    @property
    def n_parameters(self) -> int:
        return 2 if self.is_product else 1

    @property
    def input_shape(self) -> tuple[int, ...]:
        return ()

    @property
    def factorisation(self) -> Factorisation:
        return Factorisation(self._basis, self._kernel, linear_in_u=self.power == 1)

    def _basis(self, u: Array, x: Array) -> Array:
        return reduce(np.multiply, self.power * [u])[:, None] * x  # far faster than a cube by `**`

    def _kernel(self, x: Array, precision: Array, weighted_y: Array) -> _LineKernel:
        return _LineKernel(self.power, float(precision @ x**2), float(weighted_y @ x))

    def coefficient(self) -> tuple[float, int]:
        return 1 / (2 * self.power), self.n_parameters

    def split(self, problem: LimitProblem) -> Split:
        problem.true_coefficients(odd_powers(1), "a line through the origin")
        coefficient, _ = self.coefficient()
        share = coefficient if problem.truth_is_zero else 1 / 2  # any other slope is regular
        return Split(problem.orthonormal(odd_powers(1)), [share])

    def merged_blocks(self, x: Array, w: Array, noise_std: float) -> Iterator[tuple[Array, Array]]:
        """Rows differ only by their slopes, so close ones are binned."""
        slopes = self(np.ones(1), w)[:, 0]
        width = _BIN * min(slopes.std(), noise_std / (np.abs(x).max() or 1.0))
        rounded = np.round(slopes / width) if width else slopes
        _, bins, counts = np.unique(rounded, return_inverse=True, return_counts=True)
        means = np.bincount(bins, slopes) / counts
        for start in range(0, len(means), _SLOPES_AT_ONCE):
            block = slice(start, start + _SLOPES_AT_ONCE)
            yield np.outer(means[block], x), counts[block].astype(float)
