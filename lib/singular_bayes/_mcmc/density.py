"""A regression posterior's two factors, for batches of parameters."""

import numpy as np

from singular_bayes._checks import Array
from singular_bayes._mcmc.regression_kernel import weighted_squares
from singular_bayes._models.regression import Observations, RegressionModel


class Density:
    def __init__(self, model: RegressionModel, data: Observations) -> None:
        self.model, self.data = model, data
        self._y = data.y.ravel()
        self._weights = np.repeat(data.weights, data.n_outputs) / (2 * model.noise_std**2)
        self._normaliser = data.log_normaliser(model.noise_std)

    def log_likelihood(self, w: Array) -> Array:
        """Weighted but not tempered; minus infinity where the function overflows."""
        blocks = self.model._blocks(self.data.x, w, scan=False)
        misfit = np.concatenate([weighted_squares(f.reshape(len(f), -1), self._y, self._weights) for f in blocks])
        if np.isnan(misfit.sum()):
            # Raises if the function made the NaN. If not, it is an overflow at a point of weight zero.
            self.model.predict(self.data.x, w[np.isnan(misfit)])
            misfit[np.isnan(misfit)] = np.inf
        return self._normaliser - misfit

    def log_prior(self, w: Array) -> Array:
        """Up to a constant."""
        z = (w - self.model.prior_mean) / self.model.prior_std
        return -0.5 * np.einsum("...j,...j->...", z, z)
