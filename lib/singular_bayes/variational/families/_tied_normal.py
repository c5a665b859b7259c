"""Gaussian components that learn one covariance between them, under a normal-Wishart prior."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from singular_bayes._core.checks import Array
from singular_bayes.variational.families._centred import Centred
from singular_bayes.variational.families._family import Kernel
from singular_bayes.variational.families._full_normal import MOST_COMPILED, FullComponents, FullNormal, MatrixBlocks
from singular_bayes.variational.families._hyperprior import Blocks
from singular_bayes.variational.families._matrix_logits import TiedLogits
from singular_bayes.variational.families._normal import GUARD, gaussian
from singular_bayes.variational.families._wishart import halves_of


@dataclass(frozen=True)
class TiedComponents(FullComponents):
    reported_as = gaussian("Gaussian components that share one covariance (tied)")


class TiedNormal(FullNormal):
    """Only the sum of all the products matters. For whole Gaussian points that is fixed, and needs no statistic."""

    components_type = TiedComponents
    _is_correlated = False

    def _bind(self) -> None:
        super()._bind()
        weights = self.weigh_rows(np.ones(len(self.X)))
        self._total = self.columns @ self.weigh_rows(self.points) + np.diag(self._blurs(weights))

    def _scaled_kernel(self, mean_precision: Array, has_scales: bool) -> Kernel | None:
        if has_scales and self.size > MOST_COMPILED:
            return None
        freedom = self.prior.freedom + self.n
        scatter = self._scaled_scatter()
        if not has_scales:
            scatter += self._total * np.where(np.eye(self.size), GUARD, 1)
        logits = TiedLogits(mean_precision, self.scaled_mean, freedom, scatter, self._kernel_blur, *self._scratch())
        of_data = self.n * np.log(self.scale).sum() + self.n * self.size / 2 * math.log(math.pi)
        of_precision = self._wishart_term() - gammaln(halves_of(freedom, self.size)).sum() - freedom * self.size / 2
        columns = self._columns_and_blurs if has_scales else self.columns
        return Kernel(columns, logits, of_data + of_precision, -self.size / 2)

    @property
    def n_parameters(self) -> int:
        return self.size

    def _sums(self, weights: Array) -> Array:
        return Centred._sums(self, weights) if self.absent is None else super()._sums(weights)

    def blocks(self, statistics: Array, tally: Array) -> Blocks:
        has_products = statistics.shape[1] > 1 + self.size
        products = self._unpacked_products(statistics).sum(axis=0) if has_products else self._total
        return MatrixBlocks(self, statistics, products[None], np.array([self.n]))

    def divergence(self, components: FullComponents) -> float:
        of_means, of_precisions = self._divergences(components)
        return of_means + float(of_precisions[0]) + self.prior.cost
