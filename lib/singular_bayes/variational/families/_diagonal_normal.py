"""Gaussian components that learn a variance for each column, under normal-gamma priors."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import digamma, gammaln

from singular_bayes._core import checks as check
from singular_bayes._core.checks import Array
from singular_bayes._core.compiled import record
from singular_bayes._core.compiled.special import log_gamma_and_digamma
from singular_bayes.variational.families._centred import MAX_FEATURES, as_matrices
from singular_bayes.variational.families._family import Kernel
from singular_bayes.variational.families._hyperprior import Blocks
from singular_bayes.variational.families._normal import (
    GUARD,
    LearnedNormal,
    NormalComponents,
    Terms,
    gaussian,
    narrowing_divergence,
)


@dataclass(frozen=True)
class DiagonalComponents(NormalComponents):
    """The posterior's fields are (K, M), since columns with missing values have fewer points."""

    variances: Array  # inverses of the expected precisions

    reported_as = gaussian("Gaussian components with uncorrelated columns (diag)")

    def terms(self, X: Array) -> Terms:
        halves = self.degrees_of_freedom / 2
        log_variances = np.log(self.variances * halves) - digamma(halves)  # expected
        terms = self._terms(X, self.variances, log_variances, 1 / self.mean_precision)
        return terms._replace(distances=terms.distances + self._rounding_distances(X))

    def widened_terms(self, X: Array) -> Terms:
        """Of the Gaussian with the scales of the predictive."""
        variances = self._widths() / self.degrees_of_freedom
        return self._terms(X, variances, np.log(variances), np.zeros_like(variances))

    def widened_noise(self, k: int, n_samples: int, rng: np.random.Generator) -> Array:
        """Draws from that Gaussian, less its mean."""
        scales = np.sqrt(self._widths()[k] / self.degrees_of_freedom[k])
        return scales * rng.standard_normal((n_samples, len(scales)))

    def _terms(self, X: Array, variances: Array, log_variances: Array, doubts: Array) -> Terms:
        distances = [squares @ (1 / each) for squares, each in zip(self._squares(X), variances, strict=True)]
        seen = ~np.isnan(X) if np.isnan(X.min()) else np.ones((1, X.shape[1]), bool)
        heights = -(seen @ (log_variances.T + np.log(2 * np.pi))) / 2
        return Terms(heights, np.transpose(distances) + seen @ doubts.T, seen.sum(axis=1, keepdims=True))

    def variances_and_precisions(self) -> tuple[Array, Array]:
        return self.variances, 1 / self.variances

    def predictive_log_density(self, X: Array) -> Array:
        """A Student's t for each column."""
        tails = self.degrees_of_freedom
        widths = self._widths()
        heights = gammaln((tails + 1) / 2) - gammaln(tails / 2) - np.log(np.pi * widths) / 2
        falls = [np.log1p(squares / widths[k]) @ (tails[k] + 1) for k, squares in enumerate(self._squares(X))]
        return ~np.isnan(X) @ heights.T - np.transpose(falls) / 2

    def sample(self, k: int, n_samples: int, rng: np.random.Generator) -> Array:
        tails = self.degrees_of_freedom[k]
        return self.means[k] + np.sqrt(self._widths()[k] / tails) * rng.standard_t(tails, (n_samples, len(tails)))

    def _widths(self) -> Array:
        """The predictive's squared scales, times its degrees of freedom."""
        return (1 + 1 / self.mean_precision) * self.variances * self.degrees_of_freedom

    def _squares(self, X: Array) -> Iterator[Array]:
        """Of the distances to each mean in turn, (n, M), and zero where a value is missing."""
        return (np.fmax(np.square(X - mean), 0) for mean in self.means)

    def derive_attributes(self) -> dict[str, Any]:
        return super().derive_attributes() | {"covariances": as_matrices(self.variances)}


class _ColumnBlocks(Blocks):
    """A group of K numbers for each column; or one group, if a component's columns share one variance."""

    def __init__(self, family: "DiagonalNormal", statistics: Array, counts: Array) -> None:
        self._family = family
        self._sums = statistics[:, 1 : 1 + family.size]
        self._squares = GUARD * statistics[:, 1 + family.size : 1 + 2 * family.size]
        self.seen = family._seen(statistics).clip(0)
        self.counts = self._grouped(counts)

    def _grouped(self, values: Array) -> Array:
        return (values.sum(axis=1, keepdims=True) if self._family.is_spherical else values).T

    def given(self, mean_precision: Array) -> tuple[Array, Array]:
        prior_mean = self._family.scaled_mean
        scale = self._family.scale
        precision = self.seen + mean_precision[:, None]
        means = (self._sums + mean_precision[:, None] * prior_mean) / precision
        scatters = self._squares + mean_precision[:, None] * prior_mean**2 - precision * means**2
        return scale * (means - prior_mean), self._grouped(scatters * scale**2)[..., None, None]

    def squared_lengths(self, offsets: Array, precisions: Array) -> Array:
        return (offsets**2 * precisions[..., 0, 0].T).sum(axis=1)


class DiagonalNormal(LearnedNormal):
    """Its statistics are the count, the sums and the sums of squares."""

    components_type = DiagonalComponents
    most_features = MAX_FEATURES
    is_spherical = False  # whether a component's columns share one variance

    def _by_group(self, values: Array) -> Array:
        return values.mean(keepdims=True) if self.is_spherical else values

    def spread(self) -> Array:
        return self._by_group(self.scale**2)[:, None]

    def _checked_scatter(self, given: Any) -> Array:
        """From one number, a vector or a matrix's diagonal."""
        values = check.finite("covariance_prior", given, 0, 1, 2)
        values = np.diag(values) if values.shape == (self.size, self.size) else values
        scatter = check.vector("covariance_prior", check.positive_array("covariance_prior", values, 0, 1), self.size)
        return self._by_group(scatter)[:, None, None]

    def _bind(self) -> None:
        super()._bind()
        self.n_tallies = 1 if self.absent is None else 1 + self.size

    def _scaled_kernel(self, mean_precision: Array, has_scales: bool) -> Kernel:
        units = self.scale**2
        freedom = self.prior.freedom
        scatter = self.prior.scatter.ravel()
        prior = mean_precision, self.scaled_mean, freedom, scatter / units
        logits = _DiagonalLogits(*prior, units, self._kernel_blur, self.is_spherical)
        of_variances = gammaln(freedom / 2) - freedom / 2 * np.log(scatter)
        of_data = self.n * self.size / 2 * math.log(math.pi)
        return Kernel(self._columns_and_blurs, logits, of_data, of_variances.sum() - self.size / 2)

    @property
    def n_parameters(self) -> int:
        return 2 * self.size

    def _sums(self, weights: Array) -> Array:
        squares = (self.columns**2 @ weights).T + self._blurs(weights)
        return self._with_seen(np.hstack([super()._sums(weights), squares]), weights)

    def scaled_sums(self, weights: Array, scales: Array, components: Any) -> Array:
        return self._sums(weights * scales)

    def tally(self, weights: Array) -> Array:
        return self._with_seen(super().tally(weights), weights)

    def _own_tally(self, statistics: Array) -> Array:
        return statistics  # it begins and ends as a tally does

    def blocks(self, statistics: Array, tally: Array) -> Blocks:
        return _ColumnBlocks(self, statistics, self._seen(tally))

    def posterior(self, statistics: Array, tally: Array) -> DiagonalComponents:
        blocks = self.blocks(statistics, tally)
        offsets, scatters = blocks.given(self.prior.mean_precision)
        freedom = np.full(offsets.shape, self.prior.freedom + blocks.counts.T)
        return self.components_type(
            means=self.mean + offsets,
            mean_precision=self._seen(statistics) + self.prior.mean_precision[:, None],
            degrees_of_freedom=freedom,
            resolution=self.resolution,
            uneven_steps=self.uneven_steps,
            variances=(self.prior.scatter.ravel() + scatters[..., 0, 0].T) / freedom,
        )

    def divergence(self, components: DiagonalComponents) -> float:
        prior = self.prior
        mean_precision = prior.mean_precision[:, None]
        freedom = components.degrees_of_freedom
        variances = components.variances
        of_means = (mean_precision * (components.means - self.mean) ** 2 / variances).sum() / 2
        of_means += narrowing_divergence(mean_precision, components.mean_precision)
        relative = prior.scatter.ravel() / (freedom * variances)  # the prior's scatter over the posterior's
        of_precisions = (freedom * (relative - 1) - prior.freedom * np.log(relative)) / 2
        of_precisions += gammaln(prior.freedom / 2) - gammaln(freedom / 2)
        of_precisions += (freedom - prior.freedom) / 2 * digamma(freedom / 2)
        distinct = of_precisions[:, 0] if self.is_spherical else of_precisions
        return float(of_means + distinct.sum()) + prior.cost


@record
class _DiagonalLogits(NamedTuple):
    """It serves spherical components too, since each further kernel costs its users seconds of compiling."""

    mean_precision: Array
    mean: Array
    degrees_of_freedom: float
    scatter: Array
    units: Array  # each column's variance before it was scaled
    blur: Array  # empty if the values' own are loaded in the place of their squares
    is_spherical: bool

    def add_features(self, features: Array, length: int) -> None:
        for m in range(len(self.mean)):
            square = features[1 + len(self.mean) + m]
            column = features[1 + m]
            if len(self.blur):
                blur = self.blur[m]
                for i in range(length):
                    square[i] = column[i] * column[i] + blur
            else:
                for i in range(length):
                    square[i] += column[i] * column[i]

    def set_shared(self, statistics: Array) -> float:
        return 0.0

    def set_scaled(self, k: int, count: float, statistics: Array, logit: Array) -> tuple[float, float]:
        size = len(self.mean)
        prior_precision = self.mean_precision[k]
        precision = statistics[0] + prior_precision
        width = size if self.is_spherical else 1  # of a run of columns with one variance
        freedom = self.degrees_of_freedom + width * count
        log_gamma, expected_log = log_gamma_and_digamma(freedom / 2)
        divergence = size / 2 * (math.log(precision / prior_precision) + prior_precision / precision)
        height = size / 2 * expected_log
        logit[0] = -size / (2 * precision)
        for first in range(0, size, width):
            prior = scatter = self.scatter[first] * self.units[first]
            for m in range(first, first + width):
                logit[1 + m] = mean = (statistics[1 + m] + prior_precision * self.mean[m]) / precision
                added = GUARD * statistics[1 + size + m] + prior_precision * self.mean[m] ** 2 - precision * mean**2
                scatter += self.units[m] * added
            divergence += (self.degrees_of_freedom * math.log(scatter) + freedom * (prior / scatter - 1)) / 2
            divergence += width * count / 2 * expected_log - log_gamma
            height -= width / 2 * math.log(scatter)
            for m in range(first, first + width):
                mean = logit[1 + m]
                expected = freedom * self.units[m] / scatter
                divergence += prior_precision / 2 * expected * (mean - self.mean[m]) ** 2
                logit[0] -= expected * mean**2 / 2
                logit[1 + m] = expected * mean
                logit[1 + size + m] = -expected / 2
        return divergence, height
