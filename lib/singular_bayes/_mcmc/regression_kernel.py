"""Compiled parts of the regression samplers: the built-in models' chain, and anyone's misfit."""

import math
from typing import NamedTuple

import numpy as np

from singular_bayes._checks import Array
from singular_bayes._compiled import helper, kernel, use_widest_vectors
from singular_bayes._compiled.special import tanh

AX, A3X, ABX, A_TANH_BX = range(4)


class Target(NamedTuple):
    """The posterior of the last parameter u. In a product a h(u, x), the factor a is integrated out."""

    kind: int
    x: Array
    precision: Array  # of each point
    pull: Array  # precision * y
    xx: float
    xy: float
    prior_mean: Array
    prior_std: Array


@helper
def _evaluate(target: Target, u: float) -> tuple[float, float, float]:
    """The log density of u, and the precision-weighted sums of h^2 and h y."""
    use_widest_vectors()
    if target.kind == A_TANH_BX:
        x, precision, pull, hh, hy = target.x, target.precision, target.pull, 0.0, 0.0
        for i in range(len(x)):
            h = tanh(u * x[i])
            hh += precision[i] * h * h
            hy += pull[i] * h
    else:
        slope = u * u * u if target.kind == A3X else u
        hh, hy = slope * slope * target.xx, slope * target.xy
    log_prior = -0.5 * ((u - target.prior_mean[-1]) / target.prior_std[-1]) ** 2
    if target.kind < ABX:
        return log_prior + hy - hh / 2, hh, hy
    stiffness = target.prior_std[0] ** -2
    lever = hy + stiffness * target.prior_mean[0]
    return log_prior + (lever * lever / (hh + stiffness) - math.log(hh + stiffness)) / 2, hh, hy


@helper
def _bin_width(edges: Array, u: float) -> float:
    """Of the bin that holds u; infinite outside them all."""
    below = 0
    for j in range(len(edges)):
        below += edges[j] <= u
    return edges[below] - edges[below - 1] if 0 < below < len(edges) else math.inf


@kernel
def run_chain(
    target: Target, u: float, scales: tuple[float, float], edges: Array, n_draws: int, rng: np.random.Generator
) -> Array:
    """Rows of (a, u, log-likelihood above that of f = 0); a is 1 in a model without it.

    A draw takes two independent proposals from equally likely bins between `edges`, or one sign
    change if there are no edges, and then one step whose log scale is uniform between `scales`.
    """
    draws = np.empty((n_draws, 3))
    density, hh, hy = _evaluate(target, u)
    for draw in draws:
        for move in range(0 if len(edges) else 1, 3):
            correction = 0.0
            if move == 2:
                scale = math.exp(scales[0] + (scales[1] - scales[0]) * rng.random())
                proposal = u + scale * rng.standard_normal()
            elif len(edges):
                place = rng.random() * (len(edges) - 1)
                width = edges[int(place) + 1] - edges[int(place)]
                proposal = edges[int(place)] + (place - int(place)) * width
                correction = math.log(width / _bin_width(edges, u))
            else:
                proposal = -u if rng.random() < 0.5 else u
            new_density, new_hh, new_hy = _evaluate(target, proposal)
            if new_density - density + correction > -rng.standard_exponential():
                u, density, hh, hy = proposal, new_density, new_hh, new_hy
        a = 1.0
        if target.kind >= ABX:
            stiffness = target.prior_std[0] ** -2
            a = (hy + stiffness * target.prior_mean[0]) / (hh + stiffness)
            a += rng.standard_normal() / math.sqrt(hh + stiffness)
        draw[0], draw[1], draw[2] = a, u, a * hy - a * a * hh / 2
    return draws


@kernel
def weighted_squares(predictions: Array, y: Array, weights: Array) -> Array:
    use_widest_vectors()
    result = np.empty(len(predictions))
    for b in range(len(predictions)):
        row, total = predictions[b], 0.0
        for i in range(len(y)):
            total += weights[i] * (row[i] - y[i]) ** 2
        result[b] = total
    return result
