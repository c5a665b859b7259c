"""The steps to which measurements were rounded.

A Gaussian component can gain without limit by shrinking onto a value that many rows share. But a rounded value only
says that the true one lies within half a step. Averaging the log density over that interval adds a twelfth of the
squared step to each squared distance, and by Jensen's inequality the free energy is still an upper bound.
"""

from typing import Any

import numpy as np
from scipy.ndimage import binary_dilation, median_filter

from singular_bayes._core import checks as check
from singular_bayes._core.checks import Array, Mask

Tally = tuple[Array, np.ndarray]  # a column's distinct values in order, and the weight of each
UnevenSteps = dict[int, Array]  # by column: a row of values in order, and a row of the steps at them

_ENDS = [0, -1]
_PILE = 0.05  # of a column's points
_LEAST_PILE = 10  # points
_HEAP = 3.0  # times the points of either neighbouring value
_LEAST_HEAPS = 3
_SAME_GAP = 0.01  # gaps that differ by less than this fraction count as equal
_JUMP = 3.5  # times the neighbouring gap; among 1, 1/2, 1/3 and so on the ratio is at most 3
_LEAST_STRETCH = 5  # gaps with no jump between them
_END_STEP = np.log(3) / np.log(2)  # gaps; in logarithms 1 stands for 0.5 to 1.5, and the next value is 2
_LOST_TO_JENSEN = np.log(2 * np.pi * np.e / 12) / 2  # nats a point, by a component that sits on one value


def steps_of(tallies: list[Tally], resolution: Any) -> tuple[Array, UnevenSteps]:
    """Each column's step, and any values that have wider ones. `resolution` is the estimator's."""
    if not isinstance(resolution, str):
        steps = check.vector("resolution", resolution, len(tallies))
        if (steps < 0).any():
            raise ValueError("resolution must not be negative")
        return steps, {}
    check.one_of("a resolution that is not a number", resolution, ("auto",))
    steps = np.array([_step(*each) for each in tallies])
    tables = [_wider_steps(*each, step) for each, step in zip(tallies, steps, strict=True)]
    return steps, {column: table for column, table in enumerate(tables) if table is not None}


def blurs(X: Array, resolution: Array, uneven_steps: UnevenSteps) -> Array:
    """The variance of each value within its step, (n, M), and zero where it is missing."""
    steps = np.tile(resolution, (len(X), 1))
    for column, table in uneven_steps.items():
        steps[:, column] = np.interp(X[:, column], *table)
    return np.where(np.isnan(X), 0, steps**2 / 12)


def _step(values: Array, weights: Array) -> float:
    """Zero if no value repeats, since then no component can shrink onto one."""
    if len(values) == 1 or weights.max() < 2:
        return 0.0
    step = max(_commonest(np.diff(values)), _step_of_heaps(values, weights))
    return 2 * step if _piles_at_ends(weights).any() else step


def _piles_at_ends(weights: Array) -> Mask:
    """Values pile up at the end of a rating scale, since it stands for anything beyond."""
    return weights[_ENDS] >= max(_PILE * weights.sum(), _LEAST_PILE)


def _commonest(gaps: Array) -> float:
    """Among the smaller half, since a larger gap may lie between clusters; and the least of those on a tie.

    The smallest gap would not do, since one value with more digits, such as an imputed mean, makes it tiny.
    """
    gaps = np.sort(gaps)
    n_alike = np.searchsorted(gaps, gaps * (1 + _SAME_GAP), side="right") - np.arange(len(gaps))
    return float(gaps[n_alike[: (len(gaps) + 1) // 2].argmax()])


def _step_of_heaps(values: Array, weights: Array) -> float:
    """Where only some values were rounded coarsely, they stand out as heaps, with finer values all the way between."""
    neighbours = np.maximum(np.append(weights[1:], 0), np.append(0, weights[:-1]))
    heaps = np.flatnonzero(weights >= np.maximum(_HEAP * neighbours, _LEAST_PILE))
    if len(heaps) < _LEAST_HEAPS:
        return 0.0
    spacings = np.diff(values[heaps])
    widest_gaps = np.maximum.reduceat(np.diff(values)[: heaps[-1]], heaps[:-1])
    filled = spacings[_HEAP * widest_gaps < spacings]
    return _commonest(filled) if len(filled) >= _LEAST_HEAPS - 1 else 0.0


def _wider_steps(values: Array, weights: Array, step: float) -> Array | None:
    """A grid may widen along a column, as that of whole numbers does under a logarithm.

    None unless, with the same `step` for all, a component could gain more than it costs by sitting on a value.
    """
    if len(values) < 4 or step == 0:
        return None
    log_gaps = _smoothed(np.log(np.diff(values)))
    repeats = weights >= 2  # beside a value that was seen once, the grid may well have some that were not seen at all
    is_step = repeats[:-1] & repeats[1:] & _is_gradual(log_gaps)
    gaps = np.where(is_step, np.maximum(np.exp(log_gaps), step), step)
    own_steps = np.maximum(np.append(step, gaps), np.append(gaps, step))
    gains = weights * (np.log(own_steps) - np.log(step) - _LOST_TO_JENSEN)
    cost = np.log(weights.sum())  # of a weight and a mean, by BIC
    if gains.max() < cost:
        return None
    is_wider = own_steps > step * (1 + _SAME_GAP)
    own_steps[_ENDS] *= np.where(is_wider[_ENDS] & _piles_at_ends(weights), _END_STEP, 1)
    is_needed = binary_dilation(is_wider)  # to interpolate
    return np.array([values[is_needed], own_steps[is_needed]])


def _is_gradual(log_gaps: Array) -> Mask:
    """A grid widens gradually, or goes on at its new width. A few wide gaps in a row lie between clusters."""
    is_jump = np.abs(np.diff(log_gaps)) > np.log(_JUMP)
    stretches = np.append(0, is_jump.cumsum())
    return np.bincount(stretches)[stretches] >= min(_LEAST_STRETCH, len(log_gaps))


def _smoothed(log_gaps: Array) -> Array:
    """A running median keeps a trend, and drops a lone gap between clusters or before a placeholder.

    Each end is compared with the trend of the next two gaps, which is Tukey's rule.
    """
    before, after = 3 * log_gaps[[1, -2]] - 2 * log_gaps[[2, -3]]
    return median_filter(np.concatenate([[before], log_gaps, [after]]), 3)[1:-1]
