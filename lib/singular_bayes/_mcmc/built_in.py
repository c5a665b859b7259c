"""The built-in models' sampler: a chain in one parameter, with proposals learned in a warm-up."""

import math

import numpy as np

from singular_bayes._checks import Array
from singular_bayes._mcmc import regression_kernel as compiled
from singular_bayes._models.regression import Observations, RegressionModel

_KINDS = {"ax": compiled.AX, "a3x": compiled.A3X, "abx": compiled.ABX, "a_tanh_bx": compiled.A_TANH_BX}
_WARM_UP = 600
_N_BINS = 24


def sample(
    model: RegressionModel, data: Observations, n_chains: int, length: int, thin: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Draws (chains, length, n_parameters), and their weighted log-likelihoods."""
    precision = data.inverse_temperature * data.weights / model.noise_std**2
    xx, xy = float(precision @ data.x**2), float(precision @ (data.x * data.y))
    kind, mean, std = _KINDS[str(model._built_in)], model.prior_mean, model.prior_std
    target = compiled.Target(kind, data.x, precision, precision * data.y, xx, xy, mean, std)
    # From well below the narrowest width that the data allow, to past the prior and the data's own slope.
    slope = abs(xy) / xx if xx else 0.0
    scales = (math.log(0.1 / math.sqrt(std[-1] ** -2 + xx * max(1.0, slope))), math.log(3 * std[-1] + slope))
    starts = rng.normal(mean[-1], std[-1], n_chains)
    warm = np.array([compiled.run_chain(target, u, scales, np.empty(0), _WARM_UP, rng)[:, 1] for u in starts])
    edges = np.quantile(warm[:, _WARM_UP // 3 :], np.linspace(0, 1, _N_BINS + 1))
    edges = np.unique([2 * edges[0] - edges[1], *edges, 2 * edges[-1] - edges[-2]])
    edges = edges if len(edges) > 1 else np.empty(0)
    chains = np.array([compiled.run_chain(target, u, scales, edges, length * thin, rng)[::thin] for u in warm[:, -1]])
    at_zero = data.log_normaliser(model.noise_std) - data.weights @ data.y**2 / (2 * model.noise_std**2)
    draws = np.ascontiguousarray(chains[..., 2 - model.n_parameters : 2])
    return draws, at_zero + chains[..., 2] / data.inverse_temperature
