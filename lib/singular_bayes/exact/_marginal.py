"""The posterior of u in a model f = a h(u, x), on a lattice that refines itself.

The factor a is normal given u, and is integrated out. A model of one parameter has a = 1.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from singular_bayes._core.checks import Array, Mask
from singular_bayes._core.quadrature import OFF_CENTRE
from singular_bayes.models import Factorisation, Observations, RegressionModel, warn_if_regression_misfits

DEPTH = 32.0  # nats below the peak, past which nodes are dropped
BLOCK_VALUES = 2**18
# At two, three and four eighths of a cycle a node, since one amplitude alone could vanish by chance.
_WAVES = np.exp(2j * np.pi / 8 * np.outer([2, 3, 4], range(8)))
_MOST_AMPLITUDES = np.array([0.05, 1e-3, 1e-4])
_MOST_NODES = 2**17
_LARGEST_PLAIN_SUM = 1e6  # past it, a misfit is summed from residuals and not from products
_MOST_ROUNDING = 1e-3  # nats


class Projection(NamedTuple):
    """The data's least-squares fit by a h(u, x), for each u."""

    length: Array  # of h
    along: Array  # the part of y in the direction of h
    rest: Array  # the square of the other part, less any floor that all u have in common

    def misfit(self, a: Array | float) -> Array:
        return self.rest + (self.along - a * self.length) ** 2


class Nodes(NamedTuple):
    u: Array
    log_mass: Array  # of likelihood times prior, without what does not depend on the parameters
    fit: Projection
    odd: Mask  # whether each has an odd place on the lattice


class GivenU(NamedTuple):
    log_likelihood: Array  # log E exp(-misfit / 2) over the prior of a
    mean: Array  # of the posterior of a
    variance: Array


def exact_route(model: RegressionModel) -> Factorisation:
    factorisation = model.structure.factorisation
    if factorisation is None:
        raise ValueError('this model has no exact route (only the built-in ones do); use method="mcmc"')
    return factorisation


def factor_prior(model: RegressionModel) -> tuple[float, float]:
    """The mean and variance of a."""
    return (1.0, 0.0) if model.n_parameters == 1 else (model.prior_mean[0], model.prior_std[0] ** 2)


def log_normal(w: Array, mean: Array | float, std: Array | float) -> Array:
    return -0.5 * ((w - mean) / std) ** 2 - np.log(std * np.sqrt(2 * np.pi))


class Marginal:
    """Lengths are weighted by each point's precision. Nothing is squared that would later have to cancel."""

    def __init__(self, model: RegressionModel, data: Observations) -> None:
        self.model = model
        self.data = data
        self.route = exact_route(model)
        self._is_line = model.structure.is_linear_in_x  # h = h(u, 1) x, so the data enter only through two sums
        self._factor_prior = factor_prior(model)
        self._root_precision = np.sqrt(data.inverse_temperature * data.weights) / model.noise_std
        self._y = self._root_precision * data.y
        self._line = self._project((self._root_precision * data.x)[None])
        floor = float(self._line.rest[0]) if self._is_line else 0.0
        self._at_floor = data.inverse_temperature * data.log_normaliser(model.noise_std) - floor / 2

        self.nodes = self.refined_nodes()
        peak = self.nodes.log_mass.max()
        mass = np.exp(self.nodes.log_mass - peak)
        self._mass = mass / mass.sum()  # not by the evidence, whose logarithm may be too large to subtract exactly
        self.log_total_mass = float(peak + np.log(mass.sum()))
        self.free_energy = float(-self._at_floor - self.log_total_mass)

    def _project(self, h: Array) -> Projection:
        length = np.sqrt(np.einsum("ui,ui->u", h, h))
        divisor = np.where(length > 0, length, 1.0)
        along = h @ self._y / divisor
        total = self._y @ self._y
        if total < _LARGEST_PLAIN_SUM:
            return Projection(length, along, total - along**2)
        return Projection(length, along, ((self._y - (along / divisor)[:, None] * h) ** 2).sum(axis=1))

    def fit(self, u: Array) -> Projection:
        if self._is_line:  # then one projection serves every u
            slope = self.route.basis(u, np.ones(1))[:, 0]
            return Projection(slope * self._line.length, np.full(len(u), self._line.along[0]), np.zeros(len(u)))
        parts = np.array_split(u, 1 + u.size * self._y.size // BLOCK_VALUES)
        fits = [self._project(self.route.basis(part, self.data.x) * self._root_precision) for part in parts]
        return Projection(*np.hstack(fits))

    def given_u(self, fit: Projection) -> GivenU:
        prior_mean, prior_variance = self._factor_prior
        gap = fit.along - prior_mean * fit.length
        widening = prior_variance * fit.length**2
        log_likelihood = -(fit.rest + gap**2 / (1 + widening) + np.log1p(widening)) / 2
        variance = prior_variance / (1 + widening)
        return GivenU(log_likelihood, prior_mean + variance * fit.length * gap, variance)

    def refined_nodes(self, depth: float = DEPTH, extra_halvings: int = 0, finest: float = np.inf) -> Nodes:
        """Halve a lattice in asinh(u / width), where there is mass, until the sum settles."""
        centre = self.model.prior_mean[-1]
        spread = self.model.prior_std[-1]
        mean, variance = self._factor_prior
        width = min(spread, 1 / (1e-150 + self._line.length[0] * np.sqrt(mean**2 + variance)), finest)
        # No u is worth more prior cost than the whole misfit that it could remove.
        at_stake = max(0.0, -2 * self.given_u(self.fit(np.array([centre]))).log_likelihood[0])
        reach = np.arcsinh((abs(centre) + spread * (1e4 + np.sqrt(at_stake))) / width)
        rounding = np.spacing(np.sqrt(self._y @ self._y))
        step = 0.25
        index = np.arange(-int(reach / step) - 1, int(reach / step) + 2)
        for _ in range(50):
            position = step * index + OFF_CENTRE
            u = width * np.sinh(position)
            fit = self.fit(u)
            log_joint = self.given_u(fit).log_likelihood + log_normal(u, centre, spread)
            log_mass = log_joint + np.log(step * width * np.cosh(position))
            peak = log_mass.max()
            kept = log_mass >= peak - depth
            hiding = _may_hide_a_mode(log_mass, index, peak - depth)
            if kept.sum() > 12 and not hiding.any() and _has_settled(np.exp(log_mass - peak), index):
                if np.spacing(abs(peak)) + rounding > _MOST_ROUNDING:
                    break
                if not extra_halvings:
                    kept_fit = Projection(*(part[kept] for part in fit))
                    return Nodes(u[kept], log_mass[kept], kept_fit, index[kept] % 2 == 1)
                extra_halvings -= 1
            if len(index) > _MOST_NODES or not rounding < _MOST_ROUNDING:
                break
            kept[1:-1] |= hiding
            index = _distinct(2 * index[kept, None] + np.arange(-2, 3))
            step /= 2
        raise ValueError(
            "the posterior is too narrow for quadrature in double precision; check noise_std and prior_std"
        )

    def mean_log_likelihood(self) -> float:
        fit = self.nodes.fit
        a = self.given_u(fit)
        mean_misfit = self._mass @ (fit.misfit(a.mean) + a.variance * fit.length**2)
        return float(self._at_floor - mean_misfit / 2) / self.data.inverse_temperature

    def warn_if_misfit(self) -> None:
        a = self.given_u(self.nodes.fit).mean
        misfits = self.nodes.fit.misfit(a)
        w = np.column_stack([a, self.nodes.u])[:, -self.model.n_parameters :]
        best = np.where(self._mass > 1e-4 * self._mass.max(), misfits, np.inf).argmin()
        offsets = self._mass @ np.abs(w - self.model.prior_mean)
        # All of a line's misfit above its floor could be removed.
        unit = self.data.inverse_temperature * self.data.weights.max()
        reducible = misfits[best] / unit if self._is_line else None
        warn_if_regression_misfits(self.model, self.data, w[best], offsets, reducible)


def _may_hide_a_mode(log_mass: Array, index: NDArray[np.signedinteger], floor: float) -> Mask:
    """For each inner node: is it a local peak so steep that the true one, between nodes, may rise above `floor`?"""
    drops = log_mass[1:-1] - [log_mass[:-2], log_mass[2:]]
    is_peak = (drops >= 0).all(axis=0) & (index[2:] - index[:-2] == 2)
    steepness = drops.max(axis=0)
    return is_peak & (steepness > 4) & (log_mass[1:-1] + 100 * steepness >= floor)


def _has_settled(mass: Array, index: NDArray[np.signedinteger]) -> bool:
    """The trapezoid rule's error is the spectrum at one cycle a node, so it must have died away well before."""
    by_place = np.bincount(index % 8, mass, 8)
    return bool((np.abs(_WAVES @ by_place) < _MOST_AMPLITUDES * by_place.sum()).all())


def _distinct(values: NDArray[np.signedinteger]) -> NDArray[np.signedinteger]:
    """Of overlapping runs in rising order. `np.unique` would take a third of a small posterior's time."""
    flat = values.ravel()
    return flat[np.append(True, flat[1:] > np.maximum.accumulate(flat)[:-1])]
