"""One variational step: a single pass over the data."""

import math

from singular_bayes._checks import Array
from singular_bayes._compiled import helper, inlined, use_widest_vectors
from singular_bayes._compiled.softmax import BLOCK, Workspace, share_block
from singular_bayes._compiled.special import EXP_REACH, exp_as_ratio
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
def _overlapping_pair(columns: Array, logits: Array, base: int, new: Array) -> float:
    """The whole pass in one loop, for two unit components in one or two dimensions; NaN if they are too far apart.

    Fits are slow only while components overlap. Then no exponential needs guarding, and the larger
    component's sums can be had by subtraction, since the data are centred.
    """
    use_widest_vectors()
    (size, n), other = columns.shape, 1 - base
    offset, u = logits[other, 0] - logits[base, 0], logits[other, 1] - logits[base, 1]
    v = logits[other, 2] - logits[base, 2] if size == 2 else 0.0
    log_normaliser, count, sum_x, sum_y = n * logits[base, 0], 0.0, 0.0, 0.0
    for start in range(0, n, BLOCK):
        x, y = columns[0, start : start + BLOCK], columns[size - 1, start : start + BLOCK]
        squares, totals, denominators = 0.0, 1.0, 1.0
        for i in range(len(x)):
            lead = offset + u * x[i] + v * y[i]
            numerator, denominator = exp_as_ratio(lead)
            share = numerator / (numerator + denominator)
            squares += lead * lead
            totals *= numerator + denominator
            denominators *= denominator
            count += share
            sum_x += share * x[i]
            sum_y += share * y[i]
        if not (squares < EXP_REACH**2 and totals < 1e280):
            return math.nan
        log_normaliser += math.log(totals / denominators)
    new[other, 0], new[other, size], new[other, 1] = count, sum_y, sum_x
    new[base, 0], new[base, size], new[base, 1] = n - count, -sum_y, -sum_x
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
def step(columns: Array, prior: Hyperparameters, old: Array, new: Array, work: Workspace) -> float:
    """Update statistics `old` into `new`. Returns the free energy at `old`, less its constant."""
    logits = work.logits
    divergence = set_logits(old, prior, logits, work.matrices)
    # An empty component's logit is huge, and would cost digits as the base.
    base = 1 if len(old) == 2 and old[1, 0] > old[0, 0] else 0
    if len(old) == 2 and len(columns) <= 2 and not len(prior.scatter):
        log_normaliser = _overlapping_pair(columns, logits, base, new)
        if not math.isnan(log_normaliser):
            return divergence - log_normaliser
    if len(old) == 2:
        for p in range(old.shape[1]):
            logits[1 - base, p] -= logits[base, p]
    return divergence - _any_components(columns, base, new, work)
