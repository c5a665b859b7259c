"""The textbook sampler, kept to show what goes wrong with it."""

import numpy as np
from numpy.typing import ArrayLike

from singular_bayes import _checks as check
from singular_bayes._checks import Seed
from singular_bayes._mcmc.density import Density
from singular_bayes._mcmc.diagnostics import draws_per_chain, warn_if_unmixed
from singular_bayes._mcmc.posterior import Posterior, diagnosed
from singular_bayes._mcmc.tempering import Walkers
from singular_bayes._models.regression import RegressionModel, as_model, observations


def random_walk(
    model: RegressionModel | str,
    x: ArrayLike,
    y: ArrayLike,
    *,
    step: float,
    n_draws: int = 10_000,
    n_chains: int = 4,
    seed: Seed = 0,
) -> Posterior:
    """Metropolis with normal steps of one fixed size, from the prior mean, after a burn-in of a tenth.

    It is here for comparison: on singular posteriors use `sample_posterior`, whose other arguments it shares.
    """
    model, rng = as_model(model), check.generator(seed)
    density, length = Density(model, observations(model, x, y)), draws_per_chain(n_draws, n_chains)
    step = check.positive("step", step)
    walkers = Walkers.at(np.tile(model.prior_mean, (n_chains, 1)), density)
    states = np.empty((n_chains, length + length // 10, model.n_parameters + 2))
    for sweep in range(states.shape[1]):
        proposal = rng.normal(walkers.state[:, :-2], step)
        walkers.try_move(proposal, 1.0, -rng.standard_exponential(n_chains))
        states[:, sweep] = walkers.state
    posterior = diagnosed(density, states[:, -length:, :-2], states[:, -length:, -2])
    warn_if_unmixed(posterior.diagnostics)
    return posterior
