"""Gaussian components that learn their covariances, under a normal-Wishart prior."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg.lapack import dtrtri
from scipy.special import digamma, gammaln

from singular_bayes._core import checks as check
from singular_bayes._core.checks import Array
from singular_bayes.variational.families._centred import Centred
from singular_bayes.variational.families._family import Kernel
from singular_bayes.variational.families._gaps import Gaps
from singular_bayes.variational.families._hyperprior import Blocks
from singular_bayes.variational.families._matrix_logits import FullLogits
from singular_bayes.variational.families._normal import (
    GUARD,
    LearnedNormal,
    NormalComponents,
    Terms,
    gaussian,
    narrowing_divergence,
)
from singular_bayes.variational.families._wishart import halves_of

MAX_FULL_FEATURES = 200
MOST_COMPILED = 24  # features; with more, their products overflow the cache, and matrix products are faster
_NEGLIGIBLE = 1e-30  # a point's weight


@dataclass(frozen=True)
class FullComponents(NormalComponents):
    covariances: Array  # inverses of the expected precisions

    reported_as = gaussian("Gaussian components, each with its own covariance (full)")

    def terms(self, X: Array, gaps: Gaps | None = None) -> Terms:
        size = X.shape[1]
        freedom = self.degrees_of_freedom
        distances, log_determinant, n_seen = self._whitened(X, gaps)
        distances += size / self.mean_precision + self._rounding_distances(X)
        # What the doubt about the precision takes from the density at its expected value.
        doubt = size * np.log(freedom / 2) - digamma(halves_of(freedom, size)).sum(axis=1)
        return Terms(-(log_determinant + doubt + n_seen * np.log(2 * np.pi)) / 2, distances, n_seen)

    def variances_and_precisions(self) -> tuple[Array, Array]:
        variances = self.covariances.diagonal(axis1=1, axis2=2)
        precisions: np.ndarray = np.linalg.inv(self.covariances)
        return variances, precisions.diagonal(axis1=1, axis2=2)

    def widened_terms(self, X: Array) -> Terms:
        """Of the Gaussian with the scale matrix of the predictive."""
        _, widening = self._predictive_shape()
        distances, log_determinant, n_seen = self._whitened(X)
        return Terms(-(log_determinant + n_seen * np.log(2 * np.pi * widening)) / 2, distances / widening, n_seen)

    def widened_noise(self, k: int, n_samples: int, rng: np.random.Generator) -> Array:
        """Draws from that Gaussian, less its mean."""
        _, widening = self._predictive_shape()
        factor = np.linalg.cholesky(widening[k] * self.covariances[k])
        return rng.standard_normal((n_samples, len(factor))) @ factor.T

    def predictive_log_density(self, X: Array) -> Array:
        """Student's t."""
        tails, widening = self._predictive_shape()
        distance, log_determinant, size = self._whitened(X)
        height = gammaln((tails + size) / 2) - gammaln(tails / 2) - size / 2 * np.log(widening * tails * np.pi)
        return height - log_determinant / 2 - (tails + size) / 2 * np.log1p(distance / (widening * tails))

    def sample(self, k: int, n_samples: int, rng: np.random.Generator) -> Array:
        tails, _ = self._predictive_shape()
        noise = self.widened_noise(k, n_samples, rng)
        return self.means[k] + noise * np.sqrt(tails[k] / rng.chisquare(tails[k], (n_samples, 1)))

    def _predictive_shape(self) -> tuple[Array, Array]:
        """The degrees of freedom, and the factor by which the scale matrix exceeds the covariance."""
        tails = self.degrees_of_freedom + 1 - self.means.shape[1]
        return tails, (1 + 1 / self.mean_precision) * self.degrees_of_freedom / tails

    def impute_from_component(self, X: Array, k: int) -> Array:
        return self.means[k] + Gaps(X).completed(X, self.means[k], np.linalg.inv(self.covariances[k]))

    def _whitened(self, X: Array, gaps: Gaps | None = None) -> tuple[Array, Array, Array | int]:
        """Of the values present: squared distances (n, K) in each covariance's units, log determinants, and counts."""
        factors = np.linalg.cholesky(self.covariances)
        log_determinants = 2 * np.log(factors.diagonal(axis1=1, axis2=2)).sum(axis=1)
        if gaps is None and np.isnan(X.min()):
            gaps = Gaps(X)
        distances = np.empty((len(factors), len(X)))
        of_gaps = []
        for factor, mean, row in zip(factors, self.means, distances, strict=True):
            inverse, _ = dtrtri(factor, lower=True)
            if gaps is None:
                offsets = X - mean
            else:
                precision = inverse.T @ inverse
                offsets = gaps.completed(X, mean, precision)
                of_gaps.append(gaps.log_determinants(precision))
            white = offsets @ inverse.T
            np.einsum("im,im->i", white, white, out=row)
        if gaps is None:
            return distances.T, log_determinants, X.shape[1]
        return distances.T, log_determinants + np.transpose(of_gaps), X.shape[1] - gaps.n_absent[:, None]


class MatrixBlocks(Blocks):
    """One group of whole matrices: a member for each component, or one that they share."""

    def __init__(self, family: "FullNormal", statistics: Array, products: Array, counts: Array) -> None:
        """`products` are the members' sums of outer products, in the family's coordinates."""
        self.counts = counts[None]
        self.seen = statistics[:, :1].clip(0).repeat(family.size, axis=1)
        self._family = family
        self._sums = statistics[:, 1 : 1 + family.size]
        self._products = products * np.where(np.eye(family.size), GUARD, 1)

    def given(self, mean_precision: Array) -> tuple[Array, Array]:
        prior_mean = self._family.scaled_mean
        scale = self._family.scale
        precision = self.seen + mean_precision[:, None]
        means = (self._sums + mean_precision[:, None] * prior_mean) / precision
        explained = (precision * means)[:, :, None] * means[:, None, :]
        explained -= mean_precision[:, None, None] * np.outer(prior_mean, prior_mean)
        if len(self._products) < len(explained):
            explained = explained.sum(axis=0)
        return scale * (means - prior_mean), ((self._products - explained) * np.outer(scale, scale))[None]

    def squared_lengths(self, offsets: Array, precisions: Array) -> Array:
        return (offsets[:, None, :] @ precisions[0] @ offsets[:, :, None]).ravel()


class FullNormal(LearnedNormal):
    """Its statistics are the count, the sums, and the sums of products in `numpy.tril_indices` order."""

    components_type = FullComponents
    most_features = MAX_FULL_FEATURES
    _is_correlated = True

    def spread(self) -> Array:
        return self.scale[None] ** 2

    def _checked_scatter(self, given: Any) -> Array:
        size = self.size
        matrix = check.finite("covariance_prior", given, 2)
        if matrix.shape != (size, size) or not np.allclose(matrix, matrix.T) or np.linalg.eigvalsh(matrix)[0] <= 0:
            raise ValueError(f"covariance_prior must be a symmetric positive definite {size} x {size} matrix")
        return matrix[None]

    def _bind(self) -> None:
        super()._bind()
        self._lower = np.tril_indices(self.size)
        self._gaps = None if self.absent is None else Gaps(self.X)

    def _scaled_scatter(self) -> Array:
        return self.prior.scatter[0] / np.outer(self.scale, self.scale)

    def _wishart_term(self) -> float:
        """The log of the prior's normalising constant, less its power of two."""
        _, log_determinant = np.linalg.slogdet(self._scaled_scatter())
        return gammaln(halves_of(self.prior.freedom, self.size)).sum() - self.prior.freedom / 2 * log_determinant

    def _scratch(self) -> tuple[Array, Array, Array]:
        """Two matrices and a vector, since a kernel's methods may not allocate."""
        return np.empty((self.size, self.size)), np.empty((self.size, self.size)), np.empty(self.size)

    def _scaled_kernel(self, mean_precision: Array, has_scales: bool) -> Kernel | None:
        if self.size > MOST_COMPILED:
            return None
        prior = mean_precision, self.scaled_mean, self.prior.freedom, self._scaled_scatter()
        logits = FullLogits(*prior, self._kernel_blur, *self._scratch())
        of_data = self.n * np.log(self.scale).sum() + self.n * self.size / 2 * math.log(2 * math.pi)
        return Kernel(self._columns_and_blurs, logits, of_data, self._wishart_term() - self.size / 2)

    @property
    def n_parameters(self) -> int:
        return self.size + self.size * (self.size + 1) // 2

    def _sums(self, weights: Array) -> Array:
        return self.scaled_sums(weights, None, None)

    def completed_statistics(self, responsibilities: Array, components: FullComponents) -> Array:
        if self._gaps is None:
            return self.statistics(responsibilities)
        return self.scaled_sums(self.weigh_rows(responsibilities), None, components)

    def scaled_sums(self, weights: Array, scales: Array | None, components: FullComponents | None) -> Array:
        scaled = weights if scales is None else weights * scales
        if self._gaps is None or components is None:
            packed = [self._products(self.points, each)[self._lower] for each in scaled.T]
            return np.hstack([Centred._sums(self, scaled), packed])
        precisions = np.linalg.inv(components.covariances / np.outer(self.scale, self.scale))
        means = (components.means - self.centre) / self.scale
        rows = []
        for k, (mean, precision) in enumerate(zip(means, precisions, strict=True)):
            points = mean + self._gaps.completed(self.points, mean, precision)
            # A scale narrows a missing value's doubt just as much as it raises its weight.
            products = self._products(points, scaled[:, k]) + self._gaps.hidden_scatter(precision, weights[:, k])
            rows.append(np.concatenate([[scaled[:, k].sum()], scaled[:, k] @ points, products[self._lower]]))
        return np.array(rows)

    def _products(self, points: Array, weights: Array) -> Array:
        """The weighted sum of outer products."""
        used = np.flatnonzero(weights > _NEGLIGIBLE)
        weighted = points.T[:, used] * np.sqrt(weights[used])
        return weighted @ weighted.T + np.diag(self._blurs(weights))

    def _unpacked_products(self, statistics: Array) -> Array:
        row, column = self._lower
        products = np.empty((len(statistics), self.size, self.size))
        products[:, row, column] = products[:, column, row] = statistics[:, 1 + self.size :]
        return products

    def terms_of_data(self, components: Any) -> Terms:
        return components.terms(self.X, self._gaps)

    def blocks(self, statistics: Array, tally: Array) -> Blocks:
        return MatrixBlocks(self, statistics, self._unpacked_products(statistics), tally[:, 0])

    def posterior(self, statistics: Array, tally: Array) -> FullComponents:
        blocks = self.blocks(statistics, tally)
        offsets, scatters = blocks.given(self.prior.mean_precision)
        freedom = self.prior.freedom + blocks.counts[0]
        covariances = (self.prior.scatter + scatters[0]) / freedom[:, None, None]
        n_sharing = len(statistics) // len(covariances)
        return self.components_type(
            means=self.mean + offsets,
            mean_precision=statistics[:, 0] + self.prior.mean_precision,
            degrees_of_freedom=freedom.repeat(n_sharing),
            resolution=self.resolution,
            uneven_steps=self.uneven_steps,
            covariances=covariances.repeat(n_sharing, axis=0),
        )

    def divergence(self, components: FullComponents) -> float:
        of_means, of_precisions = self._divergences(components)
        return of_means + float(of_precisions.sum()) + self.prior.cost

    def _divergences(self, components: FullComponents) -> tuple[float, Array]:
        """Of all the means given their precisions, and of each precision."""
        prior = self.prior
        units = np.outer(self.scale, self.scale)
        precisions = np.linalg.inv(components.covariances / units)
        offsets = (components.means - self.mean) / self.scale
        of_means = self.size * narrowing_divergence(prior.mean_precision, components.mean_precision)
        of_means += float((prior.mean_precision * np.einsum("ka,kab,kb->k", offsets, precisions, offsets)).sum() / 2)

        freedom = components.degrees_of_freedom
        halves = halves_of(freedom, self.size)
        # The prior's scatter over the posterior's.
        relative = precisions @ self._scaled_scatter() / freedom[:, None, None]
        _, log_determinants = np.linalg.slogdet(relative)
        traces = np.trace(relative, axis1=1, axis2=2)
        of_precisions = (freedom * (traces - self.size) - prior.freedom * log_determinants) / 2
        of_precisions += (gammaln(halves_of(prior.freedom, self.size)) - gammaln(halves)).sum(axis=1)
        of_precisions += (freedom - prior.freedom) / 2 * digamma(halves).sum(axis=1)
        return of_means, of_precisions
