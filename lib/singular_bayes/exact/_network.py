"""A tanh network's posterior for the true function zero, at any sample size.

The network is a sum of a tanh(b x). The output weights a are integrated out exactly, and the input weights b are summed
on a lattice.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax

from singular_bayes._core import checks as check
from singular_bayes._core.checks import Array, Seed
from singular_bayes._core.quadrature import gauss_hermite, shared_lattice
from singular_bayes._core.stored import public_in

_STEP = 0.5  # in the logarithms of the gaps between input weights
_PRIOR_REACH = 5.0  # standard deviations
_MOST_NODES = 1000  # against all nodes, this moves a mean error by about 1%
_FAVOUR = 5.0  # nats, in thinning, for a node whose weakest direction the data can see
_MOST_SAMPLES = 10**20
_N_NOISE_NODES = 8
_HIGHEST_DEGREE = 7  # higher polynomials reach past the bins
_INPUTS_AT_ONCE = 64
# The functions are odd, so the points at -x can join those at x.
_BIN_CENTRES = np.arange(0.125, 7, 0.25)
_BIN_FRACTIONS = softmax(-(_BIN_CENTRES**2) / 2)


class _Nodes(NamedTuple):
    """Given its input weights, each node is a linear model. These are its principal directions on the bins."""

    input_weights: Array  # (nodes, units)
    log_mass: Array  # before the data's noise is seen
    directions: Array  # (nodes, units, bins), orthonormal
    lengths: Array  # (nodes, units): the prior's standard deviation along each, where the noise has 1
    output_weights: Array  # (nodes, units, units): those that make each direction


def _lattice(n_units: int, n: float) -> tuple[Array, Array]:
    """Sorted input weights and their log prior masses. Gaps of every size are resolved, as close units can cancel."""
    width = 0.3 / np.sqrt(n)
    axis = _STEP * np.arange(0.5, np.arcsinh(_PRIOR_REACH / width) / _STEP)
    places = axis[np.indices(n_units * axis.shape).reshape(n_units, -1).T]
    input_weights = np.cumsum(width * np.sinh(places), axis=1)
    return input_weights, (np.log(np.cosh(places)) - input_weights**2 / 2).sum(axis=1)


def _thinned(log_mass: Array, last_length: Array) -> tuple[NDArray[np.intp], Array]:
    """Systematic sampling that keeps every heavy node. Returns indices, and the log of the count each stands for."""
    if len(log_mass) <= _MOST_NODES:
        return np.arange(len(log_mass)), np.zeros(len(log_mass))
    # Nodes whose last direction is visible are light, but on a rare data set they decide the error far from the data.
    order = np.argsort(last_length, kind="stable")
    chance = np.exp(log_mass - log_mass.max() + _FAVOUR * last_length**2 / (1 + last_length**2))[order]
    for _ in range(50):
        chance = np.minimum(1, chance * _MOST_NODES / chance.sum())
    kept = np.flatnonzero(np.diff(np.floor(0.5 + np.cumsum(chance)), prepend=0))
    return order[kept], -np.log(chance[kept])


@lru_cache(maxsize=2)
def _nodes(n_units: int, n: int, beta: float) -> _Nodes:
    input_weights, log_prior = _lattice(n_units, max(n * beta, 1.0))
    units = np.tanh(input_weights[..., None] * _BIN_CENTRES) * np.sqrt(n * _BIN_FRACTIONS)
    tempered = np.sqrt(beta) * np.linalg.svd(units, compute_uv=False)
    log_mass = log_prior - np.log1p(tempered**2).sum(axis=1) / 2
    kept, log_count = _thinned(log_mass, tempered[:, -1])
    output_weights, lengths, directions = np.linalg.svd(units[kept], full_matrices=False)
    return _Nodes(input_weights[kept], log_mass[kept] + log_count, directions, lengths, output_weights.mT)


@lru_cache(maxsize=4)
def _curves(weights: tuple[bytes, bytes], n_units: int, x: bytes) -> Array:
    """Each node's directions at the inputs `x`. They are the same for every data set, and are most of the work."""
    input_weights, output_weights = (np.frombuffer(each) for each in weights)
    units = np.tanh(input_weights.reshape(-1, n_units, 1) * np.frombuffer(x))
    return output_weights.reshape(-1, n_units, n_units) @ units


def _hermite_direction(degree: int) -> Array:
    if check.whole("degree", degree, most=_HIGHEST_DEGREE) % 2 == 0:
        raise ValueError(f"degree must be odd, not {degree}")
    direction = np.sqrt(_BIN_FRACTIONS) * np.polynomial.HermiteE.basis(degree)(_BIN_CENTRES)
    return direction / np.linalg.norm(direction)


@public_in("singular_bayes.exact")
class PooledPosterior:
    """The result of `pooled_network`: a posterior on binned data. Its errors are in nats.

    Attributes
    ----------
    training_error : float
        The mean log loss of the posterior mean function on the training data, less that of the true function.
    functional_variance : float
        The posterior variance of f, summed over the training inputs. For large n it is WAIC's correction.
    """

    def __init__(self, nodes: _Nodes, n: int, beta: float, noise: Array) -> None:
        self._nodes = nodes
        self._noise = noise
        lengths = nodes.lengths
        directions = nodes.directions.reshape(-1, len(noise))
        observed = (directions @ noise).reshape(lengths.shape)
        # Given a node, the coefficients along its directions are independent and normal.
        self._variances = 1 / (1 + beta * lengths**2)
        self._means = beta * lengths * observed * self._variances
        self._mass = softmax(nodes.log_mass + beta * (lengths * observed * self._means).sum(axis=1) / 2)
        fit = (self._mass[:, None] * lengths * self._means).ravel() @ directions
        squares = (lengths**2 * (self._means**2 + self._variances)).sum(axis=1)
        self.training_error = float(fit @ (fit / 2 - noise)) / n
        self.functional_variance = float(self._mass @ squares - fit @ fit)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_nodes": tuple(self._nodes)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _nodes=_Nodes(*state["_nodes"]))

    def __repr__(self) -> str:
        return f"PooledPosterior(n_units={self._means.shape[1]}, training_error={self.training_error:.3g})"

    def accident(self, degree: int) -> float:
        """The coefficient of the empirical process along the Hermite polynomial of this odd `degree`, up to 7.

        It is this data set's sampling fluctuation in that direction, and is standard normal over data sets.
        """
        return float(_hermite_direction(degree) @ self._noise)

    def _given_input_weights(self, x: Array) -> tuple[Array, Array]:
        """The mean and variance of f under each node, (nodes, inputs)."""
        weights = self._nodes.input_weights.tobytes(), self._nodes.output_weights.tobytes()
        curves = _curves(weights, self._means.shape[1], x.tobytes())
        return np.einsum("nj,nji->ni", self._means, curves), np.einsum("nj,nji->ni", self._variances, curves**2)

    def mean_and_std(self, x: ArrayLike) -> tuple[Array, Array]:
        """The posterior mean and standard deviation of f at each of the inputs `x`, (n,)."""
        means, variances = self._given_input_weights(check.finite("x", x, 1))
        mean = self._mass @ means
        return mean, np.sqrt(self._mass @ ((means - mean) ** 2 + variances))

    def pointwise_error(self, x: ArrayLike) -> Array:
        """The Kullback-Leibler divergence from the true to the predictive distribution at each input in `x`, (n,)."""
        inputs = check.finite("x", x, 1)
        parts = np.array_split(inputs, 1 + len(inputs) // _INPUTS_AT_ONCE)
        return np.concatenate([self._error(part) for part in parts])

    def _error(self, x: Array) -> Array:
        means, variances = self._given_input_weights(x)
        # Under each node, the log ratio of predictive to true density is a quadratic in the outcome y.
        precision = 1 / (1 + variances)
        constant = -(np.log1p(variances) + means**2 * precision) / 2
        linear = means * precision
        square = variances * precision / 2
        outcomes, weights = gauss_hermite(_N_NOISE_NODES)
        # The ratio less one, since at large n the ratio itself would round to one.
        excess = [self._mass @ np.expm1(constant + y * (linear + y * square)) for y in outcomes[:, 0]]
        return -weights @ np.log1p(excess)

    def errors(self, test_inputs: ArrayLike) -> Array:
        """The generalization error for each test distribution in `test_inputs`, a (mean, standard deviation)."""
        lattice = shared_lattice(check.shifts(test_inputs), 1 / 4)
        sizes, places = np.unique(np.abs(lattice.nodes), return_inverse=True)
        return lattice.weights @ self.pointwise_error(sizes)[places]


def pooled_network(
    n_units: int,
    n_samples: int,
    *,
    seed: Seed,
    inverse_temperature: float = 1.0,
    accidents: Mapping[int, float] | None = None,
) -> PooledPosterior:
    """The posterior of `RegressionModel.tanh_network(n_units)` on one random data set, binned as in `tanh_error`.

    The true function is zero, and the training inputs, the prior and the noise are standard normal. Average over data
    sets with `replicate`. The lattice over the input weights is good to a few percent in an average error.

    Parameters
    ----------
    n_units : int
        The number of hidden units: 1, 2 or 3.
    n_samples : int
        The sample size n, from 50 to 10**20. One seed gives the same standardised noise at every n.
    seed : int or Generator
        It draws the data set, so there is no default.
    inverse_temperature : float
        The power of the likelihood. Times `n_samples`, it may be at most 10**21.
    accidents : mapping from degree to value, optional
        Fixed values for coefficients of the empirical process (the result's `accident`), to study rare data sets. The
        rest of the noise stays random.

    Examples
    --------
    >>> errors = sb.replicate(lambda rng: sb.exact.pooled_network(2, 500, seed=rng).errors([(0, 1), (10, 1)]), 100)
    >>> 10 < sb.Estimate.of_ratio(errors[:, 1], errors[:, 0]).value < 20
    True
    """
    units = check.whole("n_units", n_units, most=3)
    n = check.whole("n_samples", n_samples, 50, _MOST_SAMPLES)
    beta = check.positive("inverse_temperature", inverse_temperature)
    if n * beta > 10 * _MOST_SAMPLES:
        raise ValueError(f"n_samples times inverse_temperature must be at most {10 * _MOST_SAMPLES:.0e}")
    noise = check.generator(seed).standard_normal(len(_BIN_CENTRES))
    for degree, value in (accidents or {}).items():
        direction = _hermite_direction(degree)
        noise += (check.finite("each of accidents", value, 0) - direction @ noise) * direction
    return PooledPosterior(_nodes(units, n, beta), n, beta, noise)
