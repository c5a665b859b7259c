"""Whether data contradict a regression's noise or prior. Each finding needs strong evidence and a gap that matters."""

import numpy as np
from scipy.special import chdtrc, fdtrc, ndtri

from singular_bayes._core.checks import Array
from singular_bayes._core.findings import report
from singular_bayes.models._batched import stacked
from singular_bayes.models._inputs import effective_size
from singular_bayes.models._misfit import FALSE_ALARMS, contradicts_unit_variance
from singular_bayes.models._undefined import where_defined
from singular_bayes.models.regression._model import RegressionModel
from singular_bayes.models.regression._observations import Observations

_NOISE_FACTOR = 1.2  # with the noise this much too small, a 95% interval covers 90%
_HOTTEST = 0.04  # below this inverse temperature the draws are not meant to fit
_MOST_SLOPES = 2**24
_HELD_BACK = (
    "the prior holds the fit away from the data: raise prior_std or move prior_mean, until the prior covers each "
    "parameter's plausible values in the units of your data"
)


def residuals_at(model: RegressionModel, data: Observations, w: Array) -> Array:
    """(n, outputs), and zero at a point of weight zero, where the function may be undefined."""
    (f,) = where_defined(lambda w: next(model.structure.blocks(data.x, w)), w[None], np.full(data.y.shape, np.nan))
    residuals = (data.y - f).reshape(len(data.y), -1)
    return np.where(data.weights[:, None] > 0, residuals, 0)


def warn_if_regression_misfits(
    model: RegressionModel, data: Observations, best: Array, offsets: Array, reducible: float | None = None
) -> None:
    """`best` is the posterior's best fit, and `offsets` each parameter's typical distance from its prior mean.

    Under a true model, the residuals at a posterior draw are standard normal, and so are the draw's offsets in
    units of the prior. The best fit has smaller residuals still, so these tests err towards silence.
    """
    if data.inverse_temperature < _HOTTEST:
        return
    residuals = residuals_at(model, data, best) / model.noise_std
    if reducible is None:
        _, reducible = _gauss_newton(model, data, best, residuals)
    _report_wrong_noise(model, data, residuals, reducible)
    distances = offsets / model.prior_std
    if distances.max() > -ndtri(FALSE_ALARMS / (2 * model.n_parameters)):
        report(
            "prior_conflict",
            f"{model.parameter_names[distances.argmax()]} lies {distances.max():.3g} prior standard deviations from "
            "its prior mean, so the data contradict the prior: raise prior_std or move prior_mean",
        )
    else:
        variance = max(1.0, (_squares(data, residuals) - reducible) / _n_values(data))
        if chdtrc(model.n_parameters, min(1.0, data.inverse_temperature) * reducible / variance) < FALSE_ALARMS:
            report("prior_conflict", _HELD_BACK)


def _report_wrong_noise(model: RegressionModel, data: Observations, residuals: Array, reducible: float) -> None:
    total = float(data.weights @ (residuals**2).mean(axis=1))
    irreducible = total - reducible * data.weights.max() / data.n_outputs  # the rest may be the prior's fault
    count = _n_values(data)
    freedom = count - model.n_parameters  # fitting uses up some of the noise
    # Weights may be counts or precisions, so both readings must disagree with the noise, and in one direction.
    n_fewer, n_more = sorted([data.weights.sum(), np.count_nonzero(data.weights)])
    low = irreducible / n_more
    high = total / n_fewer * count / max(freedom, 1)

    def report_size(squares: float, consequence: str) -> None:
        size = model.noise_std * np.sqrt(squares / data.weights.sum())
        report(
            "noise_misfit",
            f"the residuals are about {size:.3g} in size, but noise_std is {model.noise_std:g}, so the posterior is "
            f"{consequence}, or pass noise_std=None to learn it",
        )

    if low > 1 and contradicts_unit_variance(low, count, _NOISE_FACTOR):
        report_size(irreducible, "too narrow, or the function cannot follow the data: raise noise_std")
    elif high < 1 and contradicts_unit_variance(high, freedom, _NOISE_FACTOR):
        report_size(total, "too wide: lower noise_std")


def report_held_back(model: RegressionModel, data: Observations, best: Array) -> None:
    """If least squares would fit far better than `best`, the function's parameters in a model that learns its noise.

    That noise has grown to cover the misfit, so an F test measures the gain against what least squares would leave.
    """
    residuals = residuals_at(model, data, best)
    step, reducible = _gauss_newton(model, data, best, residuals)
    before, after = ((((w - model.prior_mean) / model.prior_std) ** 2).sum() for w in (best, best + step))
    freedom = _n_values(data) - model.n_parameters
    if freedom < 1 or after < before + 1:  # a step that the prior hardly resists was only missed by the sampler
        return
    variance = max(_squares(data, residuals) - reducible, np.spacing(reducible)) / freedom
    gain = min(1.0, data.inverse_temperature) * reducible / model.n_parameters
    if fdtrc(model.n_parameters, freedom, gain / variance) < FALSE_ALARMS:
        report("prior_conflict", _HELD_BACK)


def _squares(data: Observations, residuals: Array) -> float:
    """Their sum, with weights whose largest is one."""
    return float(data.weights @ (residuals**2).sum(axis=1) / data.weights.max())


def _n_values(data: Observations) -> float:
    return effective_size(data.weights) * data.n_outputs


def _gauss_newton(model: RegressionModel, data: Observations, w: Array, residuals: Array) -> tuple[Array, float]:
    """One step from `w` towards least squares, and how much of the `_squares` of its `residuals` that would remove.

    The step is in proportion to the `residuals`, so it is the true step only if they are in the units of y.
    """
    if residuals.size * len(w) > _MOST_SLOPES:
        return np.zeros(len(w)), 0.0
    steps = 1e-6 * (np.abs(w) + 1e-3 * model.prior_std)
    above, below = (stacked(model.structure.blocks(data.x, w + np.diag(each))) for each in (steps, -steps))
    root = np.sqrt(data.weights / data.weights.max())[:, None]
    with np.errstate(all="ignore"):
        changes = ((above - below).reshape(len(w), *residuals.shape) * root).reshape(len(w), -1).T
        sizes = np.abs(changes).max(axis=0)
        slopes = np.nan_to_num(changes / sizes, posinf=0, neginf=0)
        # The normal equations are ten times as quick, and keep enough digits for a test of significance.
        solution = np.linalg.lstsq(slopes.T @ slopes, slopes.T @ (residuals * root).ravel(), rcond=1e-12)[0]
        step = np.nan_to_num(2 * steps * solution / sizes, posinf=0, neginf=0)
    explained = slopes @ solution
    return step, float(explained @ explained)
