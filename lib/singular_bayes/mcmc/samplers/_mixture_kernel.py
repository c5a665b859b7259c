"""The exact mixture posterior's chain: Gibbs sweeps, and Metropolis moves with the labels summed out.

A state is (K, 1 + M): each component's weight, then its mean. The data are centred.
"""

import math
from typing import NamedTuple

import numpy as np

from singular_bayes._core.checks import Array
from singular_bayes._core.compiled import allocating, helper, kernel
from singular_bayes._core.compiled.softmax import BLOCK, Workspace, block_responsibilities, workspace

_WEIGHT = _COUNT = 0  # the first column of a state, and of its statistics
_TINY = 1e-300
_N_REFILLS = 2
_N_RIDGE_MOVES = 3
_REFILL_WIDTHS = (0.15, 0.5, 2.0)


class MixtureData(NamedTuple):
    columns: Array
    concentration: float
    mean_precision: float
    mean: Array


@helper
def _set_logits(state: Array, logits: Array) -> int:
    """Of two components, the larger is the base from which the other's logit is measured. Returns it."""
    for k in range(len(state)):
        logits[k, 0] = math.log(state[k, _WEIGHT])
        for m in range(1, state.shape[1]):
            logits[k, m] = state[k, m]
            logits[k, 0] -= state[k, m] ** 2 / 2
    if len(state) != 2:
        return 0
    base = 1 if logits[1, 0] > logits[0, 0] else 0
    for p in range(state.shape[1]):
        logits[1 - base, p] -= logits[base, p]
    return base


@helper
def _log_likelihood(columns: Array, state: Array, work: Workspace) -> float:
    """Above that of a single standard normal at the origin."""
    base = _set_logits(state, work.logits)
    total = columns.shape[1] * work.logits[base, 0] if len(state) == 2 else 0.0
    for start in range(0, columns.shape[1], BLOCK):
        total += block_responsibilities(columns, start, base, work)
    return total


@helper
def _log_normal(state: Array, k: int, centre: Array, variance: float) -> float:
    distance = 0.0
    for m in range(len(centre)):
        distance += (state[k, 1 + m] - centre[m]) ** 2
    return -(distance / variance + len(centre) * math.log(variance)) / 2


@helper
def _copy(source: Array, out: Array) -> None:
    for k in range(source.shape[0]):
        for p in range(source.shape[1]):
            out[k, p] = source[k, p]


@helper
def _others_weight(state: Array, k: int) -> float:
    """1 - a_k, without the cancellation."""
    total = 0.0
    for j in range(len(state)):
        total += 0.0 if j == k else state[j, _WEIGHT]
    return total


@allocating
def _gibbs(data: MixtureData, state: Array, statistics: Array, work: Workspace, rng: np.random.Generator) -> None:
    """Draw labels, leaving their counts and sums in `statistics`; then draw the state given them."""
    size, n = data.columns.shape
    base = _set_logits(state, work.logits)
    statistics.fill(0.0)
    for start in range(0, n, BLOCK):
        block_responsibilities(data.columns, start, base, work)
        for i in range(min(BLOCK, n - start)):
            k = 0
            left = rng.random()
            for j in range(len(state) - 1):
                left -= work.responsibilities[j, i]
                k += left >= 0
            statistics[k, _COUNT] += 1
            for m in range(1, size + 1):
                statistics[k, m] += work.features[m, i]
    total = 0.0
    for k in range(len(state)):
        state[k, _WEIGHT] = max(rng.standard_gamma(statistics[k, _COUNT] + data.concentration), _TINY)
        total += state[k, _WEIGHT]
        precision = statistics[k, _COUNT] + data.mean_precision
        for m in range(size):
            centre = (statistics[k, 1 + m] + data.mean_precision * data.mean[m]) / precision
            state[k, 1 + m] = centre + rng.standard_normal() / math.sqrt(precision)
    for k in range(len(state)):
        state[k, _WEIGHT] /= total


@helper
def _refill_log_ratio(data: MixtureData, state: Array, k: int) -> float:
    """log(proposal / prior) of component k under `_refill`, up to a constant."""
    n = data.columns.shape[1]
    own = data.concentration
    rest = (len(state) - 1) * own
    emptying = math.lgamma(own + rest + n) - math.lgamma(rest + n) - math.lgamma(own + rest) + math.lgamma(rest)
    emptying += n * math.log(_others_weight(state, k))
    near = _TINY
    for j in range(len(state)):
        for width in _REFILL_WIDTHS:
            near += 0.0 if j == k else math.exp(_log_normal(state, k, state[j, 1:], width**2))
    filling = math.log(near / (len(_REFILL_WIDTHS) * (len(state) - 1)))
    filling -= _log_normal(state, k, data.mean, 1 / data.mean_precision)
    return np.logaddexp(emptying, filling if near > _TINY else -math.inf)


@allocating
def _refill(data: MixtureData, state: Array, new: Array, k: int, j: int, rng: np.random.Generator) -> float:
    """Redraw component k, as if empty or else beside component j. Returns the log ratio but for the likelihood."""
    emptied = rng.random() < 0.5
    own = max(rng.standard_gamma(data.concentration), _TINY)
    rest = max(rng.standard_gamma((len(state) - 1) * data.concentration + emptied * data.columns.shape[1]), _TINY)
    rescale = rest / (own + rest) / _others_weight(state, k)
    for other in range(len(state)):
        new[other, _WEIGHT] = own / (own + rest) if other == k else state[other, _WEIGHT] * rescale
    width = data.mean_precision**-0.5 if emptied else _REFILL_WIDTHS[int(rng.random() * len(_REFILL_WIDTHS))]
    for m in range(len(data.mean)):
        new[k, 1 + m] = (data.mean[m] if emptied else state[j, 1 + m]) + width * rng.standard_normal()
    return _refill_log_ratio(data, state, k) - _refill_log_ratio(data, new, k)


@allocating
def _ridge(data: MixtureData, state: Array, new: Array, k: int, j: int, rng: np.random.Generator) -> float:
    """Shift weight between two components, holding their joint mean and about holding their joint spread.

    The step is symmetric in the log odds and in sqrt(p (1 - p)) (b_k - b_j), p being k's part of the pair.
    """
    size = len(data.mean)
    pair = state[k, _WEIGHT] + state[j, _WEIGHT]
    p = state[k, _WEIGHT] / pair
    q = state[j, _WEIGHT] / pair
    odds = p / q * math.exp(rng.standard_normal() * math.exp(2 * rng.random() - 1.2))
    new_p = odds / (1 + odds)
    new_q = 1 / (1 + odds)
    new[k, _WEIGHT] = pair * new_p
    new[j, _WEIGHT] = pair * new_q
    jitter = data.columns.shape[1] ** -0.25 * math.exp(-3 * rng.random())
    for m in range(1, size + 1):
        centre = p * state[k, m] + q * state[j, m]
        spread = math.sqrt(p * q) * (state[k, m] - state[j, m]) + jitter * rng.standard_normal()
        gap = spread / math.sqrt(new_p * new_q)
        new[k, m] = centre + new_q * gap
        new[j, m] = centre - new_p * gap
    ratio = (data.concentration - size / 2) * math.log(new_p * new_q / (p * q))
    for moved in (k, j):
        ratio += _log_normal(new, moved, data.mean, 1 / data.mean_precision)
        ratio -= _log_normal(state, moved, data.mean, 1 / data.mean_precision)
    return ratio


@kernel
def run_chain(data: MixtureData, state: Array, n_draws: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """At each Gibbs sweep: the state, the statistics of its labels, and its log-likelihood."""
    n_components, width = state.shape
    work = workspace(data.columns, n_components, width)
    state = state.copy()
    new = state.copy()
    states = np.empty((n_draws, n_components, width))
    statistics = np.empty((n_draws, n_components, width))
    log_likelihoods = np.empty(n_draws)
    for draw in range(n_draws):
        _gibbs(data, state, statistics[draw], work, rng)
        _copy(state, states[draw])
        log_likelihoods[draw] = current = _log_likelihood(data.columns, state, work)
        for move in range(_N_REFILLS + _N_RIDGE_MOVES if n_components > 1 else 0):
            k = int(rng.random() * n_components)
            j = (k + 1 + int(rng.random() * (n_components - 1))) % n_components
            _copy(state, new)
            ratio = _refill(data, state, new, k, j, rng) if move < _N_REFILLS else _ridge(data, state, new, k, j, rng)
            proposed = _log_likelihood(data.columns, new, work)
            if ratio + proposed - current > -rng.standard_exponential():
                state, new = new, state
                current = proposed
    return states, statistics, log_likelihoods
