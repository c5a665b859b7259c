"""One variational step in which each point has a weight: from its row, from a Student component, or both."""

import math
from typing import Any, NamedTuple

import numpy as np

from singular_bayes._core.checks import Array
from singular_bayes._core.compiled import helper, inlined, kernel, record, use_widest_vectors
from singular_bayes._core.compiled.softmax import (
    BLOCK,
    Workspace,
    aligned_rows,
    fill_logits,
    load_block,
    normalise,
    workspace,
)
from singular_bayes._core.compiled.special import larger, log_gamma_and_digamma, log_moderate
from singular_bayes.variational.descent._loop_kernel import Limits, Outcome, iterate
from singular_bayes.variational.descent._step_kernel import accumulate_all, set_logits


@helper
def _weigh(weights: Array, work: Workspace) -> float:
    """Multiply normalised responsibilities by the rows' weights. Returns the weighted sum of the log normalisers."""
    use_widest_vectors()
    n_components = len(work.logits)
    peak = work.responsibilities[n_components]
    inverse_total = work.responsibilities[n_components + 1]
    result = 0.0
    for i in range(len(weights)):
        result += weights[i] * (peak[i] - log_moderate(inverse_total[i]))
    for k in range(n_components):
        responsibility = work.responsibilities[k]
        for i in range(len(weights)):
            responsibility[i] *= weights[i]
    return result


@inlined
def _load(columns: Array, start: int, family: Any, work: Workspace) -> int:
    """The features and the linear logits of the block at `start`. Returns its length."""
    length = min(BLOCK, columns.shape[1] - start)
    if columns.shape[1] > BLOCK:
        load_block(columns, start, work.features)
        family.add_features(work.features, length)
    fill_logits(work, length)
    return length


@inlined
def _clear(statistics: Array) -> None:
    for k in range(statistics.shape[0]):
        for p in range(statistics.shape[1]):
            statistics[k, p] = 0.0


@record
class _WeightedPass(NamedTuple):
    columns: Array
    weights: Array
    concentration: float
    family: Any
    work: Workspace

    def step(self, old: Array, new: Array) -> float:
        work = self.work
        energy = set_logits(old, self.concentration, self.family, work.logits)
        _clear(new)
        for start in range(0, len(self.weights), BLOCK):
            length = _load(self.columns, start, self.family, work)
            normalise(work, length)
            energy -= _weigh(self.weights[start : start + length], work)
            accumulate_all(work.responsibilities, work.features, length, new)
        return energy


@kernel
def iterate_weighted(
    weights: Array, columns: Array, concentration: float, family: Any, limits: Limits, trace: Array, states: Array
) -> Outcome:
    """`iterate_compiled`, where column i stands for `weights[i]` points."""
    _, n_components, n_features = states.shape
    work = workspace(columns, n_components, n_features)
    family.add_features(work.features, min(BLOCK, len(weights)))
    return iterate(_WeightedPass(columns, weights, concentration, family, work), weights.sum(), limits, trace, states)


@helper
def _to_student(tail_index: float, size: int, heights: Array, length: int, logits: Array, scales: Array) -> None:
    """From minus half the squared distances to Student's logits, and each point's expected scale of the precision."""
    use_widest_vectors()
    total = tail_index + size
    for k in range(len(heights)):
        logit, scale, height = logits[k], scales[k], heights[k]
        for i in range(length):
            stretch = 1 + larger(-2 * logit[i], 0.0) / tail_index
            logit[i] = height - total / 2 * log_moderate(stretch)
            scale[i] = total / tail_index / stretch


@helper
def _scale(scales: Array, length: int, responsibilities: Array, new: Array) -> None:
    """Add up the counts, and then multiply the responsibilities by the scales."""
    use_widest_vectors()
    for k in range(len(new)):
        responsibility, scale = responsibilities[k], scales[k]
        count = 0.0
        for i in range(length):
            count += responsibility[i]
            responsibility[i] *= scale[i]
        new[k, 0] += count


@record
class _ScaledPass(NamedTuple):
    """For Gaussian or Student components. The statistics of the latter are the count, and then Gaussian ones."""

    columns: Array
    weights: Array  # empty if all are one
    tail_index: float
    concentration: float
    family: Any
    work: Workspace
    heights: Array  # scratch, as are the next two
    scales: Array
    gaussian: Array  # the statistics without a Student's count

    def step(self, old: Array, new: Array) -> float:
        work, sums = self.work, self.gaussian
        is_student = self.tail_index < math.inf
        first = old.shape[1] - sums.shape[1]
        for k in range(len(old)):
            new[k, 0] = 0.0
            for p in range(sums.shape[1]):
                sums[k, p] = old[k, first + p]
        energy = self.family.set_shared(sums)
        for k in range(len(old)):
            count = old[k, 0]
            log_gamma, log_weight = log_gamma_and_digamma(count + self.concentration)
            divergence, height = self.family.set_scaled(k, count, sums[k], work.logits[k])
            energy += count * log_weight - log_gamma + divergence
            self.heights[k] = height + log_weight
            if not is_student:
                work.logits[k, 0] += self.heights[k]

        _clear(sums)
        for start in range(0, self.columns.shape[1], BLOCK):
            length = _load(self.columns, start, self.family, work)
            if is_student:
                size = len(self.family.mean)
                _to_student(self.tail_index, size, self.heights, length, work.responsibilities, self.scales)
            log_normaliser = normalise(work, length)
            energy -= _weigh(self.weights[start : start + length], work) if len(self.weights) else log_normaliser
            if is_student:
                _scale(self.scales, length, work.responsibilities, new)
            accumulate_all(work.responsibilities, work.features, length, sums)
        for k in range(len(old)):
            for p in range(sums.shape[1]):
                new[k, first + p] = sums[k, p]
        return energy


@kernel
def iterate_scaled(
    weights: Array,
    tail_index: float,
    columns: Array,
    concentration: float,
    family: Any,
    limits: Limits,
    trace: Array,
    states: Array,
) -> Outcome:
    """`iterate_compiled` for components that learn their widths. An infinite `tail_index` makes them Gaussian.

    `family.set_scaled(k, count, statistics, logit)` fills in minus half the expected squared distance. It returns the
    component's divergence, and the rest of its expected log density.
    """
    n = columns.shape[1]
    _, n_components, n_statistics = states.shape
    n_features = n_statistics - 1 if tail_index < math.inf else n_statistics
    work = workspace(columns, n_components, n_features)
    family.add_features(work.features, min(BLOCK, n))
    scratch = np.empty(n_components), aligned_rows(n_components), np.empty((n_components, n_features))
    one_pass = _ScaledPass(columns, weights, tail_index, concentration, family, work, *scratch)
    return iterate(one_pass, weights.sum() if len(weights) else float(n), limits, trace, states)
