"""Sampling a regression posterior: the choice of sampler, and the result."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from singular_bayes import _checks as check
from singular_bayes._checks import Array, Seed
from singular_bayes._estimates import Estimate
from singular_bayes._mcmc import built_in, reduced_rank, tempering
from singular_bayes._mcmc.density import Density
from singular_bayes._mcmc.diagnostics import (
    Diagnostics,
    chain_mean,
    diagnose,
    draws_per_chain,
    r_hat_and_ess,
    warn_if_unmixed,
)
from singular_bayes._models.inputs import effective_size, warn_if_collapsed
from singular_bayes._models.regression import Observations, ReducedRank, RegressionModel, as_model, observations

N_CHAINS = 8


@dataclass(frozen=True)
class Posterior:
    """Draws from a regression posterior.

    Attributes
    ----------
    draws : array (chains, draws per chain, n_parameters)
    log_likelihood : array (chains, draws per chain)
        Of all the data, with sample weights but without tempering.
    parameter_names : tuple of str
    diagnostics : Diagnostics
        Over the log-likelihood, the log prior and f at two of the inputs. Chains in modes that differ
        only by labels or signs agree on these; `summary` shows the parameters themselves.
    """

    draws: Array
    log_likelihood: Array
    parameter_names: tuple[str, ...]
    diagnostics: Diagnostics

    def to_dict(self) -> dict[str, Array]:
        """A (chains, draws) array for each parameter, as ArviZ takes them."""
        return {name: self.draws[..., j] for j, name in enumerate(self.parameter_names)}

    def mean(self, values: Array) -> Estimate:
        """The posterior mean of a quantity given at each draw, (chains, draws), with its Monte Carlo error."""
        return chain_mean(values, self.log_likelihood.shape)

    def summary(self) -> pd.DataFrame:
        """A row for each parameter: mean, std, r_hat, ess."""
        rows = [(values.mean(), values.std(), *r_hat_and_ess(values)) for values in self.to_dict().values()]
        names = pd.Index(self.parameter_names, name="parameter")
        return pd.DataFrame(rows, index=names, columns=["mean", "std", "r_hat", "ess"])


def sample_posterior(
    model: RegressionModel | str,
    x: ArrayLike,
    y: ArrayLike,
    *,
    n_draws: int = 10_000,
    n_chains: int = N_CHAINS,
    thin: int | None = None,
    inverse_temperature: float = 1.0,
    sample_weight: ArrayLike | None = None,
    seed: Seed = 0,
) -> Posterior:
    """Draw from the posterior by MCMC, with nothing to tune. A warning says when the chains have not mixed.

    A plain function is sampled by replica exchange, which suits up to about ten parameters. Built-in
    models use their structure.

    Parameters
    ----------
    model : RegressionModel or str
    x, y : array
        Inputs (n,) or (n, inputs), and outputs (n,) or (n, outputs).
    n_draws : int
        Kept over all chains, rounded up to a multiple of `n_chains`. The warm-up is extra.
    n_chains : int
    thin : int, optional
        Sweeps for each kept draw. By default 2 a parameter for a plain function, and otherwise 1.
    inverse_temperature : float
        The power of the likelihood.
    sample_weight : array (n,), optional
        A further power for each point.
    seed : int or Generator

    Examples
    --------
    >>> x, y = np.random.default_rng(0).normal(size=(2, 500))
    >>> posterior = sb.sample_posterior("abx", x, y)
    >>> posterior.draws.shape, posterior.diagnostics.mixed
    ((8, 1250, 2), True)
    """
    model = as_model(model)
    data = observations(model, x, y, sample_weight, inverse_temperature)
    warn_if_collapsed(effective_size(data.weights), len(data.y))
    posterior = draw(model, data, n_draws, check.generator(seed), n_chains, thin)
    warn_if_unmixed(posterior.diagnostics)
    return posterior


def draw(
    model: RegressionModel,
    data: Observations,
    n_draws: int,
    rng: np.random.Generator,
    n_chains: int = N_CHAINS,
    thin: int | None = None,
) -> Posterior:
    """`sample_posterior` without its warnings, for callers that count them instead."""
    length, density = draws_per_chain(n_draws, n_chains), Density(model, data)
    thin = None if thin is None else check.whole("thin", thin)
    if model._built_in:
        chains = built_in.sample(model, data, n_chains, length, thin or 1, rng)
    elif isinstance(model.function, ReducedRank):
        chains = reduced_rank.sample(model, data, n_chains, length, thin or 1, rng)
    else:
        chains = tempering.sample(density, n_chains, length, thin or 2 * model.n_parameters, rng)
    return diagnosed(density, *chains)


def diagnosed(density: Density, draws: Array, log_likelihood: Array) -> Posterior:
    model, x = density.model, density.data.x
    order = np.argsort(x.reshape(len(x), -1)[:, 0])
    fitted = model.predict(x[order[[len(x) // 20, 3 * len(x) // 4]]], draws).reshape(*draws.shape[:2], 2, -1)
    quantities = [log_likelihood, density.log_prior(draws), fitted[..., 0, 0], fitted[..., 1, -1]]
    return Posterior(draws, log_likelihood, model.parameter_names, diagnose(quantities))
