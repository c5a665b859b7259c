"""Columns of measurements: their centres, their scales, and the steps to which they were rounded."""

from typing import Any, NamedTuple

import numpy as np

from singular_bayes._core.checks import Array
from singular_bayes.variational.families._centred import Columns, require_values
from singular_bayes.variational.families._rounding import Tally, UnevenSteps, steps_of

_MOST_LOOKED_AT = 20_000  # values of a column, for its median and its step


class Measurements(NamedTuple):
    """What all the covariance structures share."""

    X: Array
    sample_weight: Array | None
    columns: Columns  # measured from their medians, in units of `scale`
    scale: Array  # the root mean square distance from the median
    resolution: Array
    uneven_steps: UnevenSteps


def measured(X: Array, sample_weight: Array | None, resolution: Any) -> Measurements:
    """An outlier would drag a mean far from the other values, whose squares would then lose their digits."""
    values = np.array(X.T, order="C")
    absent = np.isnan(values) if np.isnan(values.min()) else None
    require_values(absent)
    weights = np.ones(len(X)) if sample_weight is None else sample_weight
    tallies = [_tally(column, weights) for column in values]
    centre = np.array([_median(*each) for each in tallies])
    with np.errstate(over="ignore", invalid="ignore"):
        values -= centre[:, None]
        if absent is not None:
            values[absent] = 0
        n_seen = weights.sum() if absent is None else ~absent @ weights
        scale = np.sqrt(np.einsum("mi,mi,i->m", values, values, weights) / n_seen)
    if not np.isfinite(scale).all():
        raise ValueError("X is too large to square in double precision; rescale it")

    steps, uneven_steps = steps_of(tallies, resolution)
    is_constant = scale == 0
    # A constant column shows neither a scale nor a step. Any will do, since all components then learn the same width.
    scale[is_constant] = 1.0 if is_constant.all() else scale[~is_constant].min()
    steps = np.where(is_constant & (steps == 0), scale, steps)
    values /= scale[:, None]
    return Measurements(X, sample_weight, Columns(values, absent, centre), scale, steps, uneven_steps)


def _tally(column: Array, weights: Array) -> Tally:
    rows = np.flatnonzero(~np.isnan(column))
    if len(rows) > _MOST_LOOKED_AT:
        rows = np.random.default_rng(0).choice(rows, _MOST_LOOKED_AT, replace=False)
    values, which = np.unique(column[rows], return_inverse=True)
    return values, np.bincount(which, weights[rows])


def _median(values: Array, weights: Array) -> float:
    below = weights.cumsum()
    lower = values[np.searchsorted(below, below[-1] / 2, side="left")]
    upper = values[np.searchsorted(below, below[-1] / 2, side="right")]
    return lower / 2 + upper / 2
