"""The parameters of components that learn their widths."""

import math
from typing import Any

import numpy as np
from scipy.special import gammaln, ndtr

from singular_bayes._core.checks import Array
from singular_bayes.variational.exact._parameters import LogGammas, Parameters
from singular_bayes.variational.families._hyperprior import MEAN_PRECISION_SHAPE, WIDTH_SHAPE
from singular_bayes.variational.families._normal import LearnedNormal
from singular_bayes.variational.families._rounding import blurs
from singular_bayes.variational.families._student import TAIL_INDICES
from singular_bayes.variational.families._wishart import log_multigamma


class _Matrices:
    """Positive definite matrices L L', of one shape. Coordinates are log L_ii, then L_ij / L_jj below the diagonal."""

    def __init__(self, shape: tuple[int, ...], side: int) -> None:
        self.shape = shape
        self.side = side
        self.size = math.prod(shape) * side * (side + 1) // 2
        self._below = np.tril_indices(side, -1)

    def factors(self, w: Array) -> Array:
        w = w.reshape(len(w), *self.shape, -1)
        unit = np.broadcast_to(np.eye(self.side), (*w.shape[:-1], self.side, self.side)).copy()
        unit[..., *self._below] = w[..., self.side :]
        return unit * np.exp(w[..., None, : self.side])

    def coordinates(self, factors: Array) -> Array:
        roots = factors.diagonal(axis1=-2, axis2=-1)
        below = (factors / roots[..., None, :])[..., *self._below]
        return np.concatenate([np.log(roots), below], axis=-1).reshape(len(factors), -1)

    def log_jacobian(self, w: Array) -> Array:
        """Of the measure |M|^(-(side + 1)/2) dM, which is the same for a matrix and its inverse."""
        log_roots = w.reshape(len(w), math.prod(self.shape), -1)[..., : self.side]
        return (log_roots * (self.side - 1 - 2 * np.arange(self.side)) + math.log(2)).sum(axis=(1, 2))


def _log_determinants(factors: Array) -> Array:
    return 2 * np.log(factors.diagonal(axis1=-2, axis2=-1)).sum(axis=-1)


def _wishart_factors(freedom: Array, side: int, rng: np.random.Generator) -> Array:
    """Bartlett's, for the identity scale: one for each entry of `freedom`."""
    roots = np.sqrt(rng.chisquare(freedom[..., None] - np.arange(side)))
    return np.tril(rng.standard_normal((*freedom.shape, side, side)), -1) + roots[..., None] * np.eye(side)


class Elliptical(Parameters):
    """Gaussian or Student components, under the priors of `families/_hyperprior.py`.

    The coordinates are the means, the precisions, the inverse of any learned width, and a normal score that picks any
    tail index. The degrees of freedom and the mean precisions are summed and integrated out.
    """

    def __init__(self, family: LearnedNormal, k: int, is_student: bool) -> None:
        if family.absent is not None:
            raise ValueError("the exact free energy of Gaussian or Student components takes no missing values")
        self._family = family
        self._k = k
        n_groups, side, _ = family.prior.width.shape
        n_members = k if family.n_parameters > family.size else 1  # tied components have only their means
        self._precisions = _Matrices((n_groups, n_members), side)
        learned_side = side if family.hyperprior.is_correlated else 1
        self._widths = _Matrices((n_groups * side // learned_side,), learned_side)
        self._log_variances = LogGammas(np.full(n_groups * side, WIDTH_SHAPE), WIDTH_SHAPE)
        self._learns_width = family.hyperprior.spread is not None
        sizes = [k * family.size, self._precisions.size, self._learns_width * self._widths.size, is_student]
        self._ends = np.cumsum(sizes)
        self.size = int(self._ends[-1])
        # In the columns' own scales, the coordinates are of order one.
        self._units = np.sqrt(family.spread())
        self._unit_of_column = np.broadcast_to(self._units.ravel(), family.size)
        self._points = (family.X - family.mean) / self._unit_of_column
        rows = family.X if family.uneven_steps else family.X[:1]  # otherwise all are alike
        self._blurs = (blurs(rows, family.resolution, family.uneven_steps) / self._unit_of_column**2).T

    def _by_component(self, factors: Array) -> Array:
        """From (batch, groups, members, side, side) to each component's factor, (batch, K, M, M)."""
        size = self._family.size
        whole = factors[:, 0] if factors.shape[-1] == size else factors[..., 0, 0].mT[..., None] * np.eye(size)
        return np.broadcast_to(whole, (len(factors), self._k, size, size))

    def _inverse_width_factors(self, learned: Array) -> Array:
        """(batch, groups, side, side), from the learned matrices, or else from the width that was given."""
        n_groups, side, _ = self._family.prior.width.shape
        if not self._learns_width:
            width = self._family.prior.width / self._units[:, :, None] / self._units[:, None, :]
            return np.broadcast_to(np.linalg.cholesky(np.linalg.inv(width)), (len(learned), n_groups, side, side))
        factors = self._widths.factors(learned)
        return factors if self._widths.side == side else factors.reshape(-1, n_groups, side, 1) * np.eye(side)

    def _draw_widths(self, count: int, rng: np.random.Generator) -> Array:
        if not self._learns_width:
            return np.empty((count, 0))
        side = self._widths.side
        shape = (count, *self._widths.shape)
        rows = _wishart_factors(np.full(shape, side + 1.0), side, rng)
        rows /= np.linalg.norm(rows, axis=-1, keepdims=True)  # their products are now uniform correlations
        deviations = np.exp(self._log_variances.draw(count, rng).reshape(*shape, side, 1) / 2)
        return self._widths.coordinates(np.linalg.cholesky(np.linalg.inv(rows @ rows.mT)) / deviations)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        family = self._family
        widths = self._draw_widths(count, rng)
        freedom = rng.choice(family.hyperprior.freedoms, (count, 1, 1)) * np.ones(self._precisions.shape)
        standard = _wishart_factors(freedom, self._precisions.side, rng) / np.sqrt(freedom)[..., None, None]
        factors = self._inverse_width_factors(widths)[:, :, None] @ standard
        mean_precision = np.full((count, self._k, 1, 1), family.prior.mean_precision[0])
        if family.hyperprior.learns_mean_precision:
            mean_precision *= rng.gamma(MEAN_PRECISION_SHAPE, 1 / MEAN_PRECISION_SHAPE, mean_precision.shape)
        noise = rng.standard_normal((count, self._k, family.size, 1)) / np.sqrt(mean_precision)
        means = np.linalg.solve(self._by_component(factors).mT, noise).reshape(count, -1)
        scores = rng.standard_normal((count, self.size - self._ends[2]))
        return np.hstack([means, self._precisions.coordinates(factors), widths, scores])

    def log_prior(self, w: Array) -> Array:
        means, precisions, widths, scores = np.split(w, self._ends[:-1], axis=1)
        factors = self._precisions.factors(precisions)
        total = self._of_means(means, self._by_component(factors)) + _radial(scores**2, 1, None).sum(axis=1)
        total += self._of_precisions(factors, self._inverse_width_factors(widths))
        total += self._precisions.log_jacobian(precisions)
        return total + self._of_widths(widths) if self._learns_width else total

    def _of_means(self, means: Array, factors: Array) -> Array:
        family = self._family
        size = family.size
        mean_precision = family.prior.mean_precision[0]
        squares = mean_precision * ((means.reshape(len(means), self._k, 1, size) @ factors) ** 2).sum(axis=(2, 3))
        tail_index = 2 * MEAN_PRECISION_SHAPE if family.hyperprior.learns_mean_precision else None
        return (
            _radial(squares, size, tail_index) + (_log_determinants(factors) + size * math.log(mean_precision)) / 2
        ).sum(1)

    def _of_precisions(self, factors: Array, inverse_widths: Array) -> Array:
        side = self._precisions.side
        relative = _solved(inverse_widths[:, :, None], factors)  # a factor of the width times the precision
        log_determinants = _log_determinants(relative).sum(axis=(1, 2))
        traces = (relative**2).sum(axis=(1, 2, 3, 4))
        halves = self._family.hyperprior.freedoms / 2
        normalisers = math.prod(self._precisions.shape) * (
            side * halves * np.log(halves) - log_multigamma(halves, side)
        )
        by_freedom = np.outer(log_determinants - traces, halves) + normalisers
        return np.logaddexp.reduce(by_freedom, axis=1) - math.log(len(halves))

    def _of_widths(self, widths: Array) -> Array:
        side = self._widths.side
        factors = self._widths.factors(widths)
        log_variances = np.log((_solved(factors, np.broadcast_to(np.eye(side), factors.shape)) ** 2).sum(axis=-2))
        of_variances = self._log_variances.log_prior(log_variances.reshape(len(widths), -1))
        half = (side + 1) / 2
        log_volume = log_multigamma(half, side) - side * gammaln(half)
        of_correlations = -half * (_log_determinants(factors) + log_variances.sum(axis=-1)) - log_volume
        return of_variances + of_correlations.sum(axis=1) + self._widths.log_jacobian(widths)

    def log_densities(self, w: Array) -> Array:
        means, precisions, _, scores = np.split(w, self._ends[:-1], axis=1)
        factors = self._by_component(self._precisions.factors(precisions))
        # One large product, since a batch of tiny ones is many times slower.
        white = np.tensordot(factors, self._points, axes=(2, 1))
        white -= (means.reshape(len(w), self._k, -1, 1) * factors).sum(axis=2)[..., None]
        squares = np.einsum("bkmn,bkmn->bkn", white, white) + (factors**2).sum(axis=3) @ self._blurs
        places = (ndtr(scores[..., None]) * len(TAIL_INDICES)).astype(int).clip(0, len(TAIL_INDICES) - 1)
        heights = _log_determinants(factors)[..., None] / 2 - np.log(self._unit_of_column).sum()
        return heights + _radial(squares, self._family.size, TAIL_INDICES[places] if scores.size else None)


def _radial(squares: Array, size: int, tail_index: Any) -> Array:
    """The log density of a standard Student vector of this squared length; or of a Gaussian one, for None."""
    if tail_index is None:
        return -(squares + size * math.log(2 * math.pi)) / 2
    height = gammaln((tail_index + size) / 2) - gammaln(tail_index / 2) - size / 2 * np.log(tail_index * np.pi)
    return height - (tail_index + size) / 2 * np.log1p(squares / tail_index)


def _solved(lower: Array, right: Array) -> Array:
    """By forward substitution. Where NumPy's solver would raise for the whole batch, this leaves a NaN."""
    result = np.zeros(right.shape)
    for i in range(right.shape[-2]):
        known = (lower[..., i : i + 1, :] @ result)[..., 0, :]
        result[..., i, :] = (right[..., i, :] - known) / lower[..., i, i, None]
    return result
