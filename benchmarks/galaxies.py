"""Gaussian mixtures on the galaxies data, under the priors of Chib (1995) and Neal (1999)."""

import numpy as np
from scipy import stats
from scipy.special import logsumexp

import singular_bayes as sb
from singular_bayes._core.checks import Array

VELOCITIES = sb.datasets.galaxies()
_N_BATCHES = 15
_BATCH_SIZE = 10**6
_N_STAGES = 16


def _log_density(x: Array, w: Array) -> Array:
    """Independent gamma variables, divided by their sum, are Dirichlet weights."""
    gammas, means, variances = w.reshape(len(w), 3, -1, 1).swapaxes(0, 1)
    heights = gammas / gammas.sum(axis=1, keepdims=True) / np.sqrt(2 * np.pi * variances)
    return np.log((heights * np.exp(-((x - means) ** 2) / (2 * variances))).sum(axis=1))


def model(n_components: int) -> sb.Model:
    ones = np.ones(n_components)
    prior = {
        "gamma": stats.gamma(ones),
        "mean": stats.norm(20 * ones, 10),
        "variance": stats.invgamma(3 * ones, scale=20),
    }
    return sb.Model(_log_density, prior)


def by_prior_draws(n_components: int) -> sb.Estimate:
    """The free energy by simple Monte Carlo: the likelihood averaged over draws from the prior, with no Markov chain.

    The data are added a few points at a time, with rejection control: a draw of low weight survives only at random, and
    its weight is then raised so that the average stays unbiased.
    """
    rng, logs, shape = np.random.default_rng(n_components), [], (_BATCH_SIZE, n_components)
    for _ in range(_N_BATCHES):
        w = np.hstack([rng.standard_exponential(shape), rng.normal(20, 10, shape), 20 / rng.gamma(3, size=shape)])
        weights = np.zeros(_BATCH_SIZE)
        for stage in range(_N_STAGES):
            with np.errstate(divide="ignore"):
                weights = weights + _log_density(VELOCITIES[stage::_N_STAGES], w).sum(axis=1)
            floor = logsumexp(weights) - np.log(_BATCH_SIZE / 4)
            kept = weights - floor > -rng.standard_exponential(len(weights))
            w, weights = w[kept], np.maximum(weights[kept], floor)
        logs.append(logsumexp(weights) - np.log(_BATCH_SIZE))
    mean = sb.Estimate.of(np.exp(np.array(logs) - max(logs)))
    return sb.Estimate(-max(logs) - np.log(mean.value), mean.standard_error / mean.value)
