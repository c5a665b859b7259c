"""A built-in model's posterior on one data set, by adaptive quadrature in one parameter."""

from collections.abc import Callable
from dataclasses import astuple
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from singular_bayes._core import checks as check
from singular_bayes._core.checks import Array
from singular_bayes._core.findings import HasFindings, report, reporting
from singular_bayes._core.quadrature import OFF_CENTRE
from singular_bayes._core.stored import public_in
from singular_bayes.exact._marginal import Marginal, Nodes, log_normal
from singular_bayes.exact._predictive import grid_predictive
from singular_bayes.models import Observations, RegressionModel, as_model, observations

_MOST_HALVINGS = 3  # of the grid, for a function that varies faster than the posterior
Factorised = SimpleNamespace  # format version 2 stored the model in a class of this name


@public_in("singular_bayes.exact")
class GridPosterior(HasFindings):
    """The result of `regression_posterior`.

    Attributes
    ----------
    free_energy : float
        Minus the log of the marginal likelihood (the evidence), with any weights and tempering.
    mean_log_likelihood : float
        The posterior mean of the weighted log-likelihood.
    """

    def __init__(self, marginal: Marginal) -> None:
        self._marginal = marginal
        self._model = marginal.model
        self.free_energy = marginal.free_energy
        self.mean_log_likelihood = marginal.mean_log_likelihood()

    def __getstate__(self) -> dict[str, Any]:
        """The grid is left out, and computed again on loading."""
        return {"model": self._model, "data": astuple(self._marginal.data), "findings": self.findings}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_form" in state:  # format version 2
            state = {"model": state["_form"].model, "data": astuple(state["_data"]), "findings": ()}
        GridPosterior.__init__(self, Marginal(state["model"], Observations(*state["data"])))
        self.findings = state["findings"]

    def __repr__(self) -> str:
        return f"GridPosterior({len(self._marginal.data.y)} points, free_energy={self.free_energy:.6g})"

    @reporting
    def mean(self, function: Callable[[Array], Array]) -> float:
        """The posterior mean of a smooth `function` of w, which is given (batch, n_parameters)."""
        for halvings in range(_MOST_HALVINGS + 1):
            nodes = self._marginal.refined_nodes(extra_halvings=halvings) if halvings else self._marginal.nodes
            value, settled = self._mean_over(nodes, function)
            if settled:
                return value
        report(
            "imprecise", "function is not smooth enough or not finite where the posterior lies, so its mean is rough"
        )
        return value

    def _mean_over(self, nodes: Nodes, function: Callable[[Array], Array]) -> tuple[float, bool]:
        """The mean, and whether the odd and the even nodes agree on it."""
        has_factor = self._model.n_parameters == 2
        given_u = self._marginal.given_u(nodes.fit)
        z = (np.arange(-200, 200) + OFF_CENTRE) / 20 if has_factor else np.zeros(1)
        a = given_u.mean + np.sqrt(given_u.variance) * z[:, None]
        w = np.column_stack([a.ravel(), np.tile(nodes.u, len(z))])[:, -self._model.n_parameters :]
        values = check.real("the result of function", function(w))
        if values.size != a.size:
            raise ValueError(f"function must return a number for each of the {a.size} rows of w, not {values.shape}")
        terms = softmax(-(z**2) / 2)[:, None] * values.reshape(a.shape) * softmax(nodes.log_mass)
        gap_in_a = terms[::2].sum() - terms[1::2].sum() if has_factor else 0.0
        gap_in_u = terms.sum(axis=0) @ np.where(nodes.odd, -1, 1)
        return float(terms.sum()), bool(abs(gap_in_u) + abs(gap_in_a) <= 1e-3 * np.abs(terms).sum())

    def log_density(self, w: ArrayLike) -> Array:
        """The log of the normalised posterior density at each row of `w`."""
        rows = check.parameter_rows(w, self._model.n_parameters)
        u = rows[:, -1]
        a = rows[:, 0] if self._model.n_parameters == 2 else 1.0
        log_prior = log_normal(rows, self._model.prior_mean, self._model.prior_std).sum(axis=1)
        return log_prior - self._marginal.fit(u).misfit(a) / 2 - self._marginal.log_total_mass

    def predictive_log_density(self, x: ArrayLike, y: ArrayLike) -> Array:
        """log p(y | x, data), for `x` (n,) and `y` (n,) or (outcomes, n). The grid refines itself for far points."""
        inputs = check.finite("x", x, 1)
        outputs = check.finite("y", y, 1, 2)
        if outputs.shape[-1] != len(inputs):
            raise ValueError(f"the last axis of y must have length {len(inputs)}, not {outputs.shape[-1]}")
        outcomes = np.atleast_2d(outputs)
        return grid_predictive(self._marginal, inputs, outcomes, np.ones(outcomes.shape, bool)).reshape(outputs.shape)


@reporting
def regression_posterior(
    model: RegressionModel | str,
    x: ArrayLike,
    y: ArrayLike,
    *,
    inverse_temperature: float = 1.0,
    sample_weight: ArrayLike | None = None,
) -> GridPosterior:
    """A built-in model's posterior to about eight digits, or an error where double precision cannot give it.

    `model`, its data `x` and `y`, `inverse_temperature`, `sample_weight` and the warnings about noise and prior are
    those of `sample_posterior`. The model's `noise_std` must be a number.

    Examples
    --------
    >>> posterior = sb.exact.regression_posterior("ax", x=[1, 1], y=[1, 2])
    >>> round(posterior.mean(lambda w: w[:, 0]), 6)
    1.0
    """
    model = as_model(model)
    marginal = Marginal(model, observations(model, x, y, sample_weight, inverse_temperature))
    marginal.warn_if_misfit()
    return GridPosterior(marginal)
