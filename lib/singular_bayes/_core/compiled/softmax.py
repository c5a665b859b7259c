"""Responsibilities from logits linear in features, in blocks that stay in the processor's first cache."""

import math
from typing import NamedTuple

import numpy as np

from singular_bayes._core.checks import Array
from singular_bayes._core.compiled import allocating, helper, inlined, use_widest_vectors
from singular_bayes._core.compiled.special import exp_negative, larger, logistic_pair

BLOCK = 256  # points
_CACHE_LINE = 64  # bytes
MANY_FEATURES = 8  # from here on, loops take several at once
_RUN = 64  # normalisers are at most K, so this many multiply without overflow and share one logarithm


class Workspace(NamedTuple):
    features: Array  # (P, BLOCK); row 0 is the constant feature and is never read
    responsibilities: Array  # (K + 2, BLOCK): responsibilities, then two rows for the softmax
    logits: Array  # (K, P)


@helper
def load_block(columns: Array, start: int, features: Array) -> None:
    """The coordinates are the first features after the constant."""
    length = min(BLOCK, columns.shape[1] - start)
    for m in range(len(columns)):
        source = columns[m, start : start + length]
        for i in range(length):
            features[1 + m, i] = source[i]


@inlined
def _or_zero(values: Array, place: int) -> float:
    return values[place] if place < len(values) else 0.0


@inlined
def _linear(logit: Array, features: Array, length: int, out: Array) -> None:
    # Two features a pass halve the traffic through `out`. An odd last one is paired with a zero.
    use_widest_vectors()
    last = len(logit) - 1
    for p in range(1, last + 1, 2):
        first, second = features[p], features[min(p + 1, last)]
        offset = logit[0]
        u, v = logit[p], logit[p + 1] if p < last else 0.0
        if p == 1:
            for i in range(length):
                out[i] = offset + u * first[i] + v * second[i]
        else:
            for i in range(length):
                out[i] += u * first[i] + v * second[i]


@helper
def _all_linear(logits: Array, features: Array, length: int, out: Array) -> None:
    """`_linear` for every component. Six features stay in the first cache while all the components use them."""
    use_widest_vectors()
    last = logits.shape[1] - 1
    for k in range(len(logits)):
        row = out[k]
        offset = logits[k, 0]
        for i in range(length):
            row[i] = offset
    for p in range(1, last + 1, 6):
        a, b, c = features[p], features[min(p + 1, last)], features[min(p + 2, last)]
        d, e, f = features[min(p + 3, last)], features[min(p + 4, last)], features[min(p + 5, last)]
        for k in range(len(logits)):
            row = out[k]
            logit = logits[k]
            r, s, t = logit[p], _or_zero(logit, p + 1), _or_zero(logit, p + 2)
            u, v, w = _or_zero(logit, p + 3), _or_zero(logit, p + 4), _or_zero(logit, p + 5)
            for i in range(length):
                row[i] += r * a[i] + s * b[i] + t * c[i] + u * d[i] + v * e[i] + w * f[i]


@helper
def fill_logits(work: Workspace, length: int) -> None:
    """Of each point, in the place of its responsibilities."""
    if len(work.features) >= MANY_FEATURES:
        _all_linear(work.logits, work.features, length, work.responsibilities)
        return
    for k in range(len(work.logits)):
        _linear(work.logits[k], work.features, length, work.responsibilities[k])


@helper
def normalise(work: Workspace, length: int) -> float:
    """Turn those logits into responsibilities, and return the sum of the log normalisers.

    The two rows after the responsibilities are left with each point's largest logit, and one over its total.
    """
    use_widest_vectors()
    n_components = len(work.logits)
    peak = work.responsibilities[n_components]
    total = work.responsibilities[n_components + 1]
    for i in range(length):
        peak[i] = -math.inf
        total[i] = 0.0
    for k in range(n_components):
        responsibility = work.responsibilities[k]
        for i in range(length):
            peak[i] = larger(responsibility[i], peak[i])
    for k in range(n_components):
        responsibility = work.responsibilities[k]
        for i in range(length):
            responsibility[i] = exp_negative(responsibility[i] - peak[i])
            total[i] += responsibility[i]
    result = 0.0
    for start in range(0, length, _RUN):
        product = 1.0
        run = total[start : min(start + _RUN, length)]
        for i in range(len(run)):
            product *= run[i]
        result += math.log(product)
    for i in range(length):
        result += peak[i]
        total[i] = 1 / total[i]
    for k in range(n_components):
        responsibility = work.responsibilities[k]
        for i in range(length):
            responsibility[i] *= total[i]
    return result


@inlined
def _logistic(work: Workspace, length: int, base: int) -> float:
    """The softmax for two components, at one exp a point, with logits relative to component `base`."""
    use_widest_vectors()
    own = work.responsibilities[base]
    other = work.responsibilities[1 - base]
    _linear(work.logits[1 - base], work.features, length, other)
    # A log normaliser is max(lead, 0) - log(major), so a whole block needs one logarithm.
    result = 0.0
    product = 1.0
    for i in range(length):
        lead = other[i]
        major, minor = logistic_pair(lead)
        result += lead + abs(lead)
        product *= major
        own[i] = minor if lead > 0 else major
        other[i] = major if lead > 0 else minor
    return result / 2 - math.log(product)


@allocating
def aligned_rows(count: int) -> Array:
    """A wide load that straddles two cache lines costs twice as much."""
    buffer = np.empty(count * BLOCK + _CACHE_LINE // 8)
    bytes_to_next_line = -np.int64(buffer.ctypes.data) % _CACHE_LINE
    first = bytes_to_next_line // 8
    return buffer[first : first + count * BLOCK].reshape(count, BLOCK)


@allocating
def workspace(columns: Array, n_components: int, n_features: int) -> Workspace:
    """For data `columns` (M, n), with their first block loaded."""
    work = Workspace(
        aligned_rows(n_features),
        aligned_rows(n_components + 2),
        np.empty((n_components, n_features)),
    )
    load_block(columns, np.int64(0), work.features)
    return work


@inlined
def fill_responsibilities(work: Workspace, length: int, base: int) -> float:
    """Fill the responsibilities of the loaded block, and return the sum of its log normalisers.

    With two components, the other's logits must be given relative to those of `base`, and so is the sum.
    """
    if len(work.logits) == 2:
        return _logistic(work, length, base)
    fill_logits(work, length)
    return normalise(work, length)


@inlined
def block_responsibilities(columns: Array, start: int, base: int, work: Workspace) -> float:
    """`fill_responsibilities` for the block at `start`, when the coordinates are the only features."""
    if columns.shape[1] > BLOCK:
        load_block(columns, start, work.features)
    return fill_responsibilities(work, min(BLOCK, columns.shape[1] - start), base)
