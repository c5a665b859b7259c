"""Free energies and generalization errors of the lines y = s(w) x for the true function zero, averaged exactly.

The marginal likelihood Z depends on the data only through t = sum x^2 and z = sum x y / sqrt(t). The derivative of
F(t) = -E log Z(t, z) is half the mean square of the slope's posterior mean. Free energies come from F itself and
generalization errors from its derivative, so each checks the other.
"""

from functools import cache

import numpy as np
from scipy.interpolate import BSpline, make_interp_spline
from scipy.special import softmax

from singular_bayes._core import checks as check
from singular_bayes._core.checks import Array
from singular_bayes._core.quadrature import shared_lattice
from singular_bayes.exact._marginal import exact_route, factor_prior, log_normal
from singular_bayes.models import BUILT_IN, RegressionModel, Structure

_LOG_T = np.arange(-24, 32.1, 0.25)
_STEP = 0.02  # in asinh(u / width)
_MOST_SAMPLES = 10**9


def has_average_error(model: RegressionModel) -> bool:
    """Whether it is a line with a standard normal prior and noise."""
    structure = model.structure
    is_standard = model.noise_std == 1 and (model.prior_std == 1).all() and not model.prior_mean.any()
    return bool(structure.factorisation and structure.is_linear_in_x and is_standard)


@cache
def _curves(structure: Structure) -> tuple[BSpline, BSpline]:
    """F against log t: directly, and as the integral of its derivative."""
    model = RegressionModel(structure, structure.n_parameters)
    prior_mean, prior_variance = factor_prior(model)
    coefficient, _ = structure.coefficient()
    z = np.arange(0.1, 9, 0.2)[:, None]
    z_weights = softmax(-(z[:, 0] ** 2) / 2)
    direct, derivative = np.empty((2, len(_LOG_T)))
    for j, t in enumerate(np.exp(_LOG_T)):
        width = (1 + t) ** -coefficient  # of the posterior of u
        half = np.arange(0.5, np.arcsinh(12 / width) / _STEP) * _STEP
        lattice = np.concatenate([-half, half])
        u = width * np.sinh(lattice)
        # The slope is a h, with the likelihood ratio exp(a hy - a^2 hh / 2). The factor a integrates out.
        h = exact_route(model).basis(u, np.ones(1))[:, 0]
        hh = t * h**2
        hy = np.sqrt(t) * z * h
        variance = prior_variance / (1 + prior_variance * hh)
        residual = hy - prior_mean * hh
        log_ratio = prior_mean * hy - prior_mean**2 * hh / 2
        log_ratio += (variance * residual**2 - np.log1p(prior_variance * hh)) / 2
        mean_a = prior_mean + variance * residual
        mass = np.exp(log_ratio + log_normal(u, 0, 1)) * _STEP * width * np.cosh(lattice)
        evidence = mass.sum(axis=1)
        direct[j] = -z_weights @ np.log(evidence)
        derivative[j] = t / 2 * z_weights @ ((mass * mean_a) @ h / evidence) ** 2
    return make_interp_spline(_LOG_T, direct, k=7), make_interp_spline(_LOG_T, derivative, k=7).antiderivative()


def _sum_of_squares(n: int) -> tuple[Array, Array]:
    """Nodes and weights for T, which is chi-squared with n degrees of freedom."""
    if n == 0:
        return np.exp(_LOG_T[:1]), np.ones(1)
    offset = np.arange(-60 if n < 30 else -12, 9, 0.25) * np.sqrt(2 / n)
    return np.maximum(n * np.exp(offset), np.exp(_LOG_T[0])), softmax(n / 2 * (offset - np.expm1(offset)))


def _mean(curve: BSpline, n: int) -> float:
    t, weights = _sum_of_squares(n)
    return float(weights @ curve(np.log(t)))


def _rise(curve: BSpline, n: int, last_input: tuple[float, float]) -> float:
    """E curve(log(T + x^2)) - E curve(log T), for x from `last_input`."""
    t, t_weights = _sum_of_squares(n)
    last = shared_lattice([last_input], np.sqrt(n + 1) / 8)
    start = np.log(t)[:, None]
    stride = np.log1p(last.nodes**2 / t[:, None])
    if (start + stride).max() > _LOG_T[-1]:
        raise ValueError("the input is too large for the exact formula: its square must stay below 1e13")
    # Over a short stride the difference would cancel, and the slope at its middle is as good.
    rise = np.where(stride < 1e-4, stride * curve(start + stride / 2, 1), curve(start + stride) - curve(start))
    return float(t_weights @ rise @ last.weights[0])


@cache
def _lines() -> dict[str, RegressionModel]:
    models = {name: RegressionModel(name) for name in BUILT_IN}
    return {name: model for name, model in models.items() if has_average_error(model)}


def average_error(model: RegressionModel, n_samples: int, test_input: tuple[float, float]) -> float:
    _, integral = _curves(model.structure)
    return _rise(integral, check.whole("n_samples", n_samples, most=_MOST_SAMPLES), test_input)


def line_free_energy(model: str, n_samples: int, last_input: tuple[float, float] | None = None) -> float:
    """Paper B's average free energy U_0(n) of a line; or U_1(n), if the last input comes from `last_input`.

    `model` is "ax", "abx" or "a3x", and `n_samples` is the sample size n, up to 10^9. `last_input` is a normal
    distribution, given as (mean, standard deviation). The true function is zero, and the training inputs, the prior and
    the noise are standard normal.

    Examples
    --------
    >>> round(sb.exact.line_free_energy("ax", 500), 4)
    2.6083
    """
    n = check.whole("n_samples", n_samples, most=_MOST_SAMPLES)
    direct, _ = _curves(_lines()[check.one_of("model", model, _lines())].structure)
    if last_input is None:
        return _mean(direct, n)
    return _mean(direct, n - 1) + _rise(direct, n - 1, check.normal("last_input", last_input))


def line_error(model: str, n_samples: int, test_input: tuple[float, float] = (0, 1)) -> float:
    """The Bayes generalization error of a line, paper B's G_1(n), in the setting of `line_free_energy`.

    `model` is "ax", "abx" or "a3x", and `n_samples` is the sample size n. `test_input` is the normal test distribution,
    given as (mean, standard deviation).

    Examples
    --------
    >>> round(sb.exact.line_error("abx", 500, (10, 1)), 5)
    0.066
    """
    line = _lines()[check.one_of("model", model, _lines())]
    return average_error(line, n_samples, check.normal("test_input", test_input))
