"""One variational step: a single pass over the data."""

from singular_bayes._checks import Array
from singular_bayes._compiled import helper, inlined
from singular_bayes._compiled.softmax import BLOCK, Workspace, share_block
from singular_bayes.variational._factor_kernel import Hyperparameters, set_logits


@inlined
def _accumulate(share: Array, features: Array, length: int, statistics: Array) -> None:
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


@helper
def step(columns: Array, prior: Hyperparameters, old: Array, new: Array, work: Workspace) -> float:
    """Update statistics `old` into `new`. Returns the free energy at `old`, less its constant."""
    (n_components, n_features), n, logits = old.shape, columns.shape[1], work.logits
    energy = set_logits(old, prior, logits, work.matrices)
    # An empty component's logit is huge, and would cost digits as the base.
    base = 1 if n_components == 2 and old[1, 0] > old[0, 0] else 0
    for p in range(n_features):
        for k in range(n_components):
            new[k, p] = 0.0
        if n_components == 2:
            logits[1 - base, p] -= logits[base, p]
    for start in range(0, n, BLOCK):
        energy -= share_block(columns, start, base, work)
        for k in range(n_components):
            _accumulate(work.shares[k], work.features, min(BLOCK, n - start), new[k])
    if n_components == 2:
        for p in range(n_features):
            energy -= logits[base, p] * (new[0, p] + new[1, p])
    return energy
