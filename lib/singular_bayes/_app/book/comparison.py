"""Whether two CSV files of one figure or table agree, within Monte Carlo error."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtri

from singular_bayes._core.checks import Array, Mask
from singular_bayes.page import STANDARD_ERROR

FALSE_ALARMS = 0.01  # the most that a correct run is called different, over all of its comparisons together
# Exact numbers may differ by this much from one machine to another.
_RELATIVE_ROUNDING = 1e-6
_ROUNDING_NEAR_ZERO = 1e-9  # of the largest number in the column


@dataclass(frozen=True)
class Comparison:
    n_estimates: int = 0  # numbers with a standard error
    largest_gap: float = 0.0  # among those, in standard errors of the difference
    where: str = ""  # of that gap, with the two values
    mismatch: str = ""  # a difference that Monte Carlo error cannot explain
    noise_ratio: float = 1.0  # the median of the run's standard errors over the published ones
    is_partial: bool = False  # whether an example's other numbers were left out


def allowed_gap(n_estimates: int) -> float:
    """In standard errors, by Bonferroni's inequality, which holds however the estimates are correlated."""
    return float(-ndtri(FALSE_ALARMS / 2 / max(n_estimates, 1)))


def compare(published_file: Path, file: Path, example: bool) -> Comparison | None:
    """Row by row. None for an example that was drawn anew, and has no estimate to compare."""
    published = pd.read_csv(published_file)
    try:
        run = pd.read_csv(file)
    except (OSError, ValueError) as error:
        return Comparison(mismatch=f"its file cannot be read: {error}")
    if list(run) != list(published):
        return Comparison(mismatch="its columns are not the published ones; a spreadsheet may have changed the file")
    if run.empty:
        return Comparison(mismatch="it has no rows")
    whole = _compare_rows(published, run)
    if not (example and whole.mismatch):
        return whole
    published, run = _estimates_only(published), _estimates_only(run)
    return None if published.empty else replace(_compare_rows(published, run), is_partial=True)


def _estimates_only(table: pd.DataFrame) -> pd.DataFrame:
    errors = [name for name in table if name.endswith(STANDARD_ERROR)]
    values = [name.removesuffix(STANDARD_ERROR) for name in errors]
    return table[values + errors].dropna(how="all", subset=errors)


def _compare_rows(published: pd.DataFrame, run: pd.DataFrame) -> Comparison:
    if len(run) != len(published):
        return Comparison(mismatch=f"it has {len(run)} rows, and the published one {len(published)}")
    measured = [name for name in published if not name.endswith(STANDARD_ERROR)]
    columns = [_gaps(published, run, name) for name in measured]
    gaps = np.column_stack([column_gaps for column_gaps, _ in columns])
    n_estimates = int(sum(is_estimate.sum() for _, is_estimate in columns))
    row, column = np.unravel_index(gaps.argmax(), gaps.shape)
    name = measured[column]
    values = f"{_shown(run[name].iloc[row])} here, and {_shown(published[name].iloc[row])} as published"
    where = f"line {run.index[row] + 2}, {name!r}: {values}"
    if np.isinf(gaps.max()):
        return Comparison(n_estimates, mismatch=where)
    return Comparison(n_estimates, float(gaps.max()), where, noise_ratio=_noise_ratio(published, run, measured))


def _noise_ratio(published: pd.DataFrame, run: pd.DataFrame, names: list[str]) -> float:
    old, new = (np.concatenate([_standard_errors(table, name) for name in names]) for table in (published, run))
    return float(np.median(new[old > 0] / old[old > 0])) if old.any() else 1.0


def _gaps(published: pd.DataFrame, run: pd.DataFrame, name: str) -> tuple[Array, Mask]:
    """A column's differences in standard errors, which are infinite where exact values differ; and its estimates."""
    old, new = published[name].to_numpy(), run[name].to_numpy()
    is_same = (old == new) | (pd.isna(old) & pd.isna(new))
    noise = np.hypot(_standard_errors(published, name), _standard_errors(run, name))
    if old.dtype.kind not in "if":
        return np.where(is_same, 0.0, np.inf), noise > 0
    largest = np.abs(old[np.isfinite(old)]).max(initial=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        distance = np.abs(_numbers(run[name]) - old)
        is_same |= distance < _ROUNDING_NEAR_ZERO * largest + _RELATIVE_ROUNDING * np.abs(old)
        gaps = np.nan_to_num(distance / noise, nan=np.inf, posinf=np.inf)
    return np.where(is_same, 0.0, gaps), noise > 0


def _standard_errors(table: pd.DataFrame, name: str) -> Array:
    """Zero where there is none. An infinite one counts as none, or it would excuse any value."""
    if name + STANDARD_ERROR not in table:
        return np.zeros(len(table))
    return np.nan_to_num(_numbers(table[name + STANDARD_ERROR]), posinf=0, neginf=0)


def _numbers(column: pd.Series) -> Array:
    return pd.to_numeric(column, errors="coerce").to_numpy(float)


def _shown(cell: object) -> str:
    return f"{cell:.6g}" if isinstance(cell, float) else str(cell)
