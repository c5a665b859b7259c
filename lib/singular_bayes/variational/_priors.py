"""The estimator's priors: checked if given, scaled from the data if not."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from singular_bayes import _checks as check
from singular_bayes._checks import Array

MAX_FULL_FEATURES = 200
_MEAN_PRECISION = 0.1
_WIDEST_IDENTITY = 1e5  # beyond it, squared distances cost the free energy its fifth decimal


def resolve_priors(
    X: Array,
    *,
    covariance_type: str,
    mean_precision_prior: float | None,
    mean_prior: ArrayLike | None,
    degrees_of_freedom_prior: float | None,
    covariance_prior: ArrayLike | None,
    **_others: Any,
) -> tuple[float, Array, tuple[float, Array] | None]:
    """beta_0, b_0, and the Wishart's (degrees of freedom, inverse scale) if covariances are learned."""
    full = check.one_of("covariance_type", covariance_type, ("full", "identity")) == "full"
    with np.errstate(over="ignore", invalid="ignore"):
        centre, variance = X.mean(axis=0), np.where((X[0] == X).all(axis=0), 0.0, X.var(axis=0))
    if not np.isfinite(variance).all():
        raise ValueError("X is too large to square in double precision; rescale it")
    wishart = _wishart(variance, degrees_of_freedom_prior, covariance_prior) if full else None
    if not full and (degrees_of_freedom_prior is not None or covariance_prior is not None):
        raise ValueError("degrees_of_freedom_prior and covariance_prior need covariance_type='full'")
    if not full and variance.max() > _WIDEST_IDENTITY**2:
        check.warn("X is spread far too widely for unit covariance; rescale it or use covariance_type='full'")

    if mean_precision_prior is None:
        mean_precision_prior = _MEAN_PRECISION / (1.0 if full else max(variance.mean(), 1.0))
    precision = check.positive("mean_precision_prior", mean_precision_prior)
    mean = centre if mean_prior is None else check.vector("mean_prior", mean_prior, X.shape[1])
    width = 1.0 if wishart is None else np.maximum(variance, np.diag(wishart[1]) / wishart[0])
    if (np.abs(mean - centre) > 5 * np.sqrt(variance + width / precision)).any():
        check.warn(
            "the prior mean is far from the data, and will distort the fit and its free energy; "
            "move mean_prior, or leave it out to use the data's mean"
        )
    return precision, mean, wishart


def warn_if_flat(standardised_columns: Array) -> None:
    """In a direction without spread the prior alone sets a component's width, and larger ones get narrower."""
    spreads = np.linalg.eigvalsh(standardised_columns @ standardised_columns.T)
    if spreads[0] <= 1e-10 * spreads[-1]:
        check.warn(
            "a column is constant or a combination of others, or there are too few rows for the columns; "
            "this favours too few components, so leave such columns out"
        )


def _wishart(variance: Array, freedom: float | None, scatter: ArrayLike | None) -> tuple[float, Array]:
    size = len(variance)
    if size > MAX_FULL_FEATURES:
        raise ValueError(f"X has {size} features; learned covariances allow at most {MAX_FULL_FEATURES}")
    freedom = size + 2.0 if freedom is None else check.positive("degrees_of_freedom_prior", freedom)
    if freedom <= size - 1:
        raise ValueError(f"degrees_of_freedom_prior must exceed n_features - 1 = {size - 1}, not {freedom:g}")
    if scatter is None:
        return freedom, np.diag(np.where(variance > 0, variance / 4, 1.0))
    matrix = check.finite("covariance_prior", scatter, 2)
    if matrix.shape != (size, size) or not np.allclose(matrix, matrix.T) or np.linalg.eigvalsh(matrix)[0] <= 0:
        raise ValueError(f"covariance_prior must be a symmetric positive definite {size} x {size} matrix")
    return freedom, matrix
