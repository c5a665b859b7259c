"""The mixture that a `VariationalMixture` fits, as a `Target`."""

from typing import Any

import numpy as np

from singular_bayes import variational
from singular_bayes._core.checks import Array
from singular_bayes.mcmc import Target
from singular_bayes.models import mixture_log_density

_MOST_PARAMETERS = 50
_MOST_ROWS = 2000
_VALUES_AT_ONCE = 2**17  # of (batch, K, n), so that they stay in the processor's cache


class FittedMixtureTarget(Target):
    """The parameters are logs of gamma variables, which give the weights, and then those of the components."""

    has_normalised_prior = True

    def __init__(self, estimator: Any, X: Any) -> None:
        self._weights, self._components, row_weights = variational.exact_mixture(estimator, X)
        size = self._weights.size + self._components.size
        if size > _MOST_PARAMETERS or len(row_weights) > _MOST_ROWS:
            raise ValueError(
                f"the exact free energy of a mixture takes up to {_MOST_PARAMETERS} parameters and {_MOST_ROWS:,} "
                f"distinct rows, not {size} and {len(row_weights):,}"
            )
        super().__init__([f"w[{j}]" for j in range(size)], len(row_weights))
        self.weights = row_weights

    def draw_prior(self, count: int, rng: np.random.Generator) -> Array:
        return np.hstack([self._weights.draw(count, rng), self._components.draw(count, rng)])

    def log_prior(self, w: Array) -> Array:
        of_weights, of_components = np.hsplit(w, [self._weights.size])
        with np.errstate(all="ignore"):
            total = self._weights.log_prior(of_weights) + self._components.log_prior(of_components)
        return np.where(total < np.inf, total, -np.inf)

    def pointwise_log_likelihood(self, w: Array) -> Array:
        step = max(1, _VALUES_AT_ONCE // (self._weights.size * len(self.weights)))
        with np.errstate(all="ignore"):
            return np.concatenate([self._of_batch(w[start : start + step]) for start in range(0, len(w) or 1, step)])

    def _of_batch(self, w: Array) -> Array:
        log_gammas, of_components = np.hsplit(w, [self._weights.size])
        log_weights = log_gammas - np.logaddexp.reduce(log_gammas, axis=1, keepdims=True)
        return mixture_log_density(log_weights, np.ascontiguousarray(self._components.log_densities(of_components)))
