"""One variational step: a single pass over the data."""

import math

from singular_bayes._checks import Array
from singular_bayes._compiled import helper, inlined, use_widest_vectors
from singular_bayes._compiled.softmax import BLOCK, Workspace, share_block
from singular_bayes._compiled.special import EXP2_REACH, LOG2_E, exp2_as_ratio
from singular_bayes.variational._factor_kernel import Hyperparameters, set_logits


@inlined
def _accumulate(share: Array, features: Array, length: int, statistics: Array) -> None:
    use_widest_vectors()
    last = len(statistics) - 1
    for p in range(1, last + 1, 2):
        first, second = features[p], features[min(p + 1, last)]
        count = u = v = 0.0
        for i in range(length):
            count += share[i]
            u += share[i] * first[i]
            v += share[i] * second[i]
        if p == 1:
            statistics[0] += count
        statistics[p] += u
        if p < last:
            statistics[p + 1] += v


@inlined
def _overlapping_pair(columns: Array, extent: float, logits: Array, base: int, new: Array) -> float:
    """The whole pass in one loop, for two unit components in the plane; NaN if they are too far apart.

    Fits are slow only while components overlap. Then no exponential needs guarding, and the larger
    component's sums can be had by subtraction, since the data are centred.
    """
    use_widest_vectors()
    n, other = columns.shape[1], 1 - base
    offset = LOG2_E * (logits[other, 0] - logits[base, 0])
    u, v = LOG2_E * (logits[other, 1] - logits[base, 1]), LOG2_E * (logits[other, 2] - logits[base, 2])
    if not abs(offset) + (abs(u) + abs(v)) * extent < EXP2_REACH:
        return math.nan
    log_normaliser, count, sum_x, sum_y = n * logits[base, 0], 0.0, 0.0, 0.0
    for start in range(0, n, BLOCK):
        x, y = columns[0, start : start + BLOCK], columns[1, start : start + BLOCK]
        totals, denominators = 1.0, 1.0
        for i in range(len(x)):
            numerator, denominator = exp2_as_ratio(offset + u * x[i] + v * y[i])
            share = numerator / (numerator + denominator)
            totals *= numerator + denominator
            denominators *= denominator
            count += share
            sum_x += share * x[i]
            sum_y += share * y[i]
        if not totals < 1e280:
            return math.nan
        log_normaliser += math.log(totals / denominators)
    new[other, 0], new[other, 1], new[other, 2] = count, sum_x, sum_y
    new[base, 0], new[base, 1], new[base, 2] = n - count, -sum_x, -sum_y
    return log_normaliser if count < 0.9 * n else math.nan


@helper
def _any_components(columns: Array, base: int, new: Array, work: Workspace) -> float:
    """The pass for every other case. Like `_overlapping_pair`, it returns the sum of the log normalisers."""
    (n_components, n_features), n, log_normaliser = new.shape, columns.shape[1], 0.0
    for k in range(n_components):
        for p in range(n_features):
            new[k, p] = 0.0
    for start in range(0, n, BLOCK):
        log_normaliser += share_block(columns, start, base, work)
        for k in range(n_components):
            _accumulate(work.shares[k], work.features, min(BLOCK, n - start), new[k])
    if n_components == 2:
        for p in range(n_features):
            log_normaliser += work.logits[base, p] * (new[0, p] + new[1, p])
    return log_normaliser


@inlined
def step(columns: Array, extent: float, prior: Hyperparameters, old: Array, new: Array, work: Workspace) -> float:
    """Update statistics `old` into `new`. Returns the free energy at `old`, less its constant.

    `extent` is the largest coordinate in absolute value.
    """
    logits = work.logits
    # An empty component's logit is huge, and would cost digits as the base.
    base = 1 if len(old) == 2 and old[1, 0] > old[0, 0] else 0
    if len(old) == 2 and len(prior.mean) == 2 and not len(prior.scatter):
        # Inlined here, where the sizes are known, its loops unroll.
        energy = set_logits(old, prior, logits, work.matrices) - _overlapping_pair(columns, extent, logits, base, new)
        if not math.isnan(energy):
            return energy
    divergence = set_logits(old, prior, logits, work.matrices)
    if len(old) == 2:
        for p in range(old.shape[1]):
            logits[1 - base, p] -= logits[base, p]
    return divergence - _any_components(columns, base, new, work)
