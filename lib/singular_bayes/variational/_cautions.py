"""Signs that a fit describes something other than clusters."""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import logsumexp

from singular_bayes._core.checks import Array
from singular_bayes._core.findings import Finding
from singular_bayes._core.formatting import listed
from singular_bayes.variational._rows import Rows
from singular_bayes.variational.search._starts import typical_rows

NARROW_LEAD = 3.0  # nats
_FEW_POINTS = 5
_SMALL_SHARE = 0.1
_HEAP = 0.9  # of a component's points
_COARSE = 1.2  # a step, in standard deviations of its column
_MOST_LOOKED_AT = 5000  # points
_DISPERSIONS = 2.0 ** np.arange(-6, 14, 0.1)[:, None]  # shapes of a negative binomial, equally likely beforehand


def about_fit(fit: Any, rows: Rows, index: pd.Index, names: Sequence[Any], most: int) -> Iterator[Finding]:
    """For an estimator that could use at `most` so many components. They are numbered from 1, heaviest first."""
    weights = np.ones(len(rows.points)) if rows.weights is None else rows.weights
    # Under another prior, the free energies would differ for that reason alone.
    if fit.family_ == "poisson" and fit.mean_prior is None and fit.mean_precision_prior is None:
        yield from _about_counts(fit, rows.points, weights)
    if fit.covariance_type_ in (None, "identity") or most == 1:
        return
    typical = rows.points[typical_rows(weights, _MOST_LOOKED_AT)]
    table = pd.DataFrame(typical)
    if fit.occupied_.sum() > 1:
        yield from _about_outliers(fit, rows, index)
        yield from _about_heaps(fit, table, fit._responsibilities(typical).argmax(axis=1), names)
    if isinstance(fit.resolution, str):
        yield from _about_steps(fit.resolution_, table, names)


def _about_steps(steps: Array, table: pd.DataFrame, names: Sequence[Any]) -> Iterator[Finding]:
    n_values = table.nunique()
    is_coarse = (steps > _COARSE * table.std()) & n_values.between(2, len(table) / _FEW_POINTS)
    if is_coarse.any():
        yield Finding(
            "few_values",
            f"the column(s) {listed(compress(names, is_coarse))} have so few values that they are taken for coarsely "
            'rounded, and can hardly separate components; for answers try family="categorical", for counts '
            'family="poisson", and for measurements give their true step as resolution',
        )


def _about_outliers(fit: Any, rows: Rows, index: pd.Index) -> Iterator[Finding]:
    is_small = fit.counts_ < min(_FEW_POINTS - 0.5, _SMALL_SHARE * rows.n_points)
    if not (is_small & fit.occupied_).any():
        return
    places = index[is_small[fit._responsibilities(rows.points).argmax(axis=1)]]
    if len(places):
        where = f"on {index.name}(s)" if index.name == "line" else "with the index"
        yield Finding(
            "outliers",
            f"{(is_small & fit.occupied_).sum()} component(s) hold only the row(s) {where} {listed(places, 10)}; "
            "check for a typing slip or a placeholder",
        )


def _about_heaps(fit: Any, table: pd.DataFrame, labels: np.ndarray, names: Sequence[Any]) -> Iterator[Finding]:
    def is_heap(rows: pd.DataFrame) -> pd.Series:
        return rows.eq(rows.median()).sum() >= np.maximum(_HEAP * rows.count(), _FEW_POINTS)

    heaps = np.array([is_heap(table[labels == k]) & ~is_heap(table) for k in fit.occupied_by_weight_])
    if heaps.any():
        numbers = listed(1 + np.flatnonzero(heaps.any(axis=1)))
        columns = listed(compress(names, heaps.sum(axis=0)))
        yield Finding(
            "one_value",
            f"component(s) {numbers}, counted from the heaviest, sit on one value of the column(s) {columns}; "
            "codes, limits, coarse rounding and placeholders such as -999 make components that are no clusters",
        )


def _about_counts(fit: Any, counts: Array, weights: Array) -> Iterator[Finding]:
    """A Poisson mixture can fit overdispersed counts only by adding components, which then divide a single cluster."""
    overdispersed, poisson = np.sum([_one_population(column, weights) for column in counts.T], axis=0)
    lead = fit.free_energy_ - overdispersed
    if lead > 0 and poisson - overdispersed > NARROW_LEAD:
        yield Finding(
            "family_misfit",
            f"one overdispersed population, a negative binomial, fits these counts {lead:.1f} nats better; they are "
            "spread more widely than Poisson counts, so the components may be no clusters",
        )


def _one_population(column: Array, weights: Array) -> tuple[float, float]:
    """The free energies of a negative binomial and of its least dispersed case, which is nearly Poisson.

    They take Laplace's approximation in the mean, under the exponential prior that a Poisson rate has by default.
    """
    seen = ~np.isnan(column)
    values, which = np.unique(column[seen], return_inverse=True)
    frequencies = np.bincount(which, weights[seen])
    n = frequencies.sum()
    mean = max(frequencies @ values, 1) / n
    log_likelihoods = stats.nbinom.logpmf(values, _DISPERSIONS, _DISPERSIONS / (_DISPERSIONS + mean)) @ frequencies
    variances = (mean + mean**2 / _DISPERSIONS.ravel()) / n  # of the mean's posterior
    log_evidences = log_likelihoods + np.log(2 * np.pi * variances) / 2 - np.log(mean) - 1
    return float(np.log(len(_DISPERSIONS)) - logsumexp(log_evidences)), float(-log_evidences[-1])


def about_choice(table: pd.DataFrame, best: Any) -> Iterator[Finding]:
    # A larger K whose redundant components are empty is the same answer, not a rival.
    rivals = table[table.n_occupied != best.occupied_.sum()]
    lead = rivals.free_energy.min() - best.free_energy_
    if lead < NARROW_LEAD:
        rival = rivals.loc[rivals.free_energy.idxmin()]
        structure = f" ({rival.covariance_type})" if "covariance_type" in rival else ""
        message = f"a fit with {rival.n_occupied:.0f} component(s){structure} is only {lead:.1f} nats behind"
        yield Finding("close_choice", f"the choice is close: {message}")
