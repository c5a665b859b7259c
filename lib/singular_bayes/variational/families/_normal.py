"""What the Gaussian families share: a normal prior on each mean and, for most, a Wishart prior on each precision."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from singular_bayes._core import checks as check
from singular_bayes._core.checks import Array
from singular_bayes._core.findings import Finding
from singular_bayes.models import warn_if_prior_mean_is_far
from singular_bayes.variational.descent._weighted_kernel import iterate_scaled
from singular_bayes.variational.families._centred import Centred, MeanComponents
from singular_bayes.variational.families._family import Description, Family, Kernel
from singular_bayes.variational.families._hyperprior import (
    EXTRA_FREEDOMS,
    Blocks,
    Conjugate,
    Hyperprior,
    expected_mean_precision,
)
from singular_bayes.variational.families._measurements import Measurements
from singular_bayes.variational.families._rounding import UnevenSteps, blurs

# Sums of squares are enlarged by this factor, so that rounding cannot leave a component with a negative variance.
GUARD = 1 + 1e-13
_LEAST_BLUR = 1e-40  # of a column's variance; without it, equal values would have no width at all
_MOST_ROUNDING = 0.1  # nats
_MOST_WIDENING = 0.05  # of a variance, by the guard
_FEW_POINTS = 2.5  # fewer have no width of their own to spoil
_NO_WEIGHTS = np.empty(0)


class Terms(NamedTuple):
    """The expected Gaussian log density is `heights - distances / 2`. Each broadcasts to (n, K)."""

    heights: Array
    distances: Array  # squared, in units of the precision, and with the doubt about the mean and the rounding
    n_seen: Array | int  # coordinates


@dataclass(frozen=True)
class NormalComponents(MeanComponents):
    degrees_of_freedom: Array
    resolution: Array  # (M,)
    uneven_steps: UnevenSteps

    @abstractmethod
    def terms(self, X: Array) -> Terms: ...

    def _rounding_distances(self, X: Array) -> Array | float:
        """What rounding adds to the expected squared distances. It broadcasts to (n, K)."""
        if not self.resolution.any():
            return 0.0
        is_alike = not self.uneven_steps and not np.isnan(X.min())
        _, precisions = self.variances_and_precisions()
        return blurs(X[:1] if is_alike else X, self.resolution, self.uneven_steps) @ precisions.T

    def expected_log_density(self, X: Array) -> Array:
        terms = self.terms(X)
        return terms.heights - terms.distances / 2

    @abstractmethod
    def variances_and_precisions(self) -> tuple[Array, Array]:
        """The diagonals, (K, M), of the inverse of the expected precision and of that precision."""

    def derive_attributes(self) -> dict[str, Any]:
        return {"tail_index": np.inf}


class LearnedNormal(Centred):
    """Components that learn their widths. The statistics are of points in units of each column's scale.

    Student components reuse these equations with a weight on each point. That weight counts towards a mean and not
    towards the degrees of freedom, so some methods take the latter's counts apart, as a `tally`.
    """

    most_features: int
    n_tallies = 1  # the columns of a `tally`
    _sums_cancel = False
    _is_correlated = False  # whether the width that the components share is a whole matrix
    find_rivals: Callable[..., Iterable[tuple[Family, Array]]] | None = None

    def __init__(self, data: Measurements, settings: Mapping[str, Any]) -> None:
        """`settings` holds the estimator's priors. What they leave open is learned."""
        super().__init__(data.X, data.sample_weight, data.columns)
        self.scale = data.scale
        self.resolution = data.resolution
        self.uneven_steps = data.uneven_steps
        self.blur = (data.resolution / data.scale) ** 2 / 12 + _LEAST_BLUR  # the variance of a value within its step
        self.hyperprior, self.prior = self._checked_prior(settings)
        self.mean = self.centre if settings["mean_prior"] is None else self._checked_mean(settings["mean_prior"])
        self.scaled_mean = (self.mean - self.centre) / self.scale
        self._bind()

    def _bind(self) -> None:
        """Where steps are uneven, each value has its own blur, and a kernel reads those after the coordinates."""
        self._own_blurs = None
        self._columns_and_blurs = self.columns
        if self.uneven_steps:
            own = blurs(self.X, self.resolution, self.uneven_steps) / self.scale**2 + _LEAST_BLUR
            self._columns_and_blurs = np.ascontiguousarray(np.vstack([self.columns, own.T]))
            self._own_blurs = self._columns_and_blurs[self.size :]

    @property
    def _kernel_blur(self) -> Array:
        """Empty if each value has its own."""
        return self.blur[:0] if self.uneven_steps else self.blur

    def _checked_prior(self, settings: Mapping[str, Any]) -> tuple[Hyperprior, Conjugate]:
        spread = self.spread()
        side = spread.shape[1]
        freedoms = side + EXTRA_FREEDOMS
        if settings["degrees_of_freedom_prior"] is not None:
            freedoms = np.array([check.positive("degrees_of_freedom_prior", settings["degrees_of_freedom_prior"])])
        if freedoms[0] <= side - 1:
            raise ValueError(f"degrees_of_freedom_prior must exceed n_features - 1 = {side - 1}, not {freedoms[0]:g}")

        learns_width = settings["covariance_prior"] is None
        if learns_width:
            width = spread[..., None] * np.eye(side)
        else:
            freedoms = freedoms[:1]
            width = self._checked_scatter(settings["covariance_prior"]) / freedoms[0]

        given = settings["mean_precision_prior"]
        mean_precision = expected_mean_precision(self.size)
        if given is not None:
            mean_precision = check.positive("mean_precision_prior", given)
        hyperprior = Hyperprior(freedoms, spread if learns_width else None, self._is_correlated, given is None)
        return hyperprior, Conjugate(np.array([mean_precision]), float(freedoms[0]), width)

    def _checked_mean(self, given: Any) -> Array:
        mean = check.vector("mean_prior", given, self.size)
        if not self.hyperprior.learns_mean_precision:
            width = np.maximum(self.scale**2, self.prior.width.diagonal(axis1=1, axis2=2).ravel())
            warn_if_prior_mean_is_far(mean - self.centre, self.scale**2, width / self.prior.mean_precision)
        return mean

    @abstractmethod
    def spread(self) -> Array:
        """The columns' squared scales, arranged as the diagonals of `Conjugate.width`."""

    @abstractmethod
    def _checked_scatter(self, given: Any) -> Array:
        """The user's `covariance_prior`, arranged as `Conjugate.width`."""

    @abstractmethod
    def blocks(self, statistics: Array, tally: Array) -> Blocks: ...

    @abstractmethod
    def posterior(self, statistics: Array, tally: Array) -> Any:
        """`update`, with the degrees of freedom from `tally`."""

    @abstractmethod
    def scaled_sums(self, weights: Array, scales: Array, components: Any) -> Array:
        """The statistics of points whose precisions are multiplied by `scales`. Both are (n, K)."""

    def tally(self, weights: Array) -> Array:
        """The counts, (K, 1), followed by any others that set the degrees of freedom."""
        return weights.sum(axis=0)[:, None]

    def _own_tally(self, statistics: Array) -> Array:
        return statistics[:, :1]

    def terms_of_data(self, components: NormalComponents) -> Terms:
        return components.terms(self.X)

    def expected_log_density_of_data(self, components: NormalComponents) -> Array:
        terms = self.terms_of_data(components)
        return terms.heights - terms.distances / 2

    def update(self, statistics: Array) -> Any:
        return self.posterior(statistics, self._own_tally(statistics))

    def under(self, prior: Conjugate) -> Self:
        if prior is self.prior:
            return self
        family = copy.copy(self)
        family.prior = prior
        return family

    def tuned_to(self, statistics: Array, is_new: bool, tally: Array | None = None) -> Self:
        if self.hyperprior.is_fixed:
            return self
        blocks = self.blocks(statistics, self._own_tally(statistics) if tally is None else tally)
        return self.under(self.hyperprior.fitted(self.prior, blocks, is_new))

    def with_components_reordered(self, order: np.ndarray) -> Self:
        mean_precision = np.broadcast_to(self.prior.mean_precision, len(order))[order]
        return self.under(self.prior._replace(mean_precision=mean_precision))

    def lend_hyperparameters(self, other: Any) -> Any:
        return other.under(self.prior) if type(other) is type(self) else other

    def rivals_given(self, fit: Callable[[], tuple[Array, Any]]) -> Iterable[tuple[Family, Array]]:
        return () if self.find_rivals is None else self.find_rivals(self, *fit())

    def kernel_for(self, n_components: int, tail_index: float = np.inf) -> Kernel | None:
        if self.absent is not None:
            return None
        kernel = self._scaled_kernel(np.full(n_components, self.prior.mean_precision), np.isfinite(tail_index))
        if kernel is None:
            return None
        weights = _NO_WEIGHTS if self._row_weights is None else self._row_weights
        loop = partial(iterate_scaled, weights, float(tail_index))
        return kernel._replace(data_term=kernel.data_term + self.prior.cost, loop=loop)

    @abstractmethod
    def _scaled_kernel(self, mean_precision: Array, has_scales: bool) -> Kernel | None:
        """Its logits have the method `set_scaled` of `iterate_scaled`, in place of `set_component`."""

    def _blurs(self, weights: Array) -> Array:
        """What rounding adds to each column's weighted sum of squares. `weights` is (n,) or (n, K)."""
        if self._own_blurs is not None:
            return (self._own_blurs @ weights).T
        counts = weights.sum(axis=0)[..., None] if self.absent is None else (~self.absent @ weights).T
        return counts * self.blur

    def _expansions(self, components: NormalComponents) -> tuple[Array, Array]:
        """Squared distances are expanded about the centre, so a narrow component far from it loses digits.

        Returns the counts, and the size of a point's terms in that expansion, both by component and column.
        """
        variances, precisions = components.variances_and_precisions()
        sizes = precisions * (variances + (components.means - self.centre) ** 2)
        return np.broadcast_to(components.mean_precision.reshape(len(sizes), -1), sizes.shape), sizes

    def rounding_error_of(self, components: NormalComponents) -> float:
        counts, sizes = self._expansions(components)
        return float(np.finfo(float).eps * (counts * sizes).sum())

    def diagnose_fit(self, components: NormalComponents, free_energies: Array) -> Iterator[Finding]:
        counts, sizes = self._expansions(components)
        is_widened = (GUARD - 1) * sizes[counts >= _FEW_POINTS].max(initial=0) > _MOST_WIDENING
        if is_widened or self.rounding_error_of(components) > _MOST_ROUNDING:
            yield Finding(
                "rounding",
                "a component is so much narrower than the data in some direction that rounding spoils the fit; "
                "fit distant groups separately, and leave out any column that is computed from the others",
            )


def gaussian(model: str) -> Description:
    return Description(model, "Means, with standard deviations in brackets")


def narrowing_divergence(prior_precision: Array | float, precisions: Array) -> float:
    """The part of the means' divergence that comes from their being narrower than the prior, for one coordinate."""
    ratio = prior_precision / precisions
    return float((ratio - 1 - np.log(ratio)).sum() / 2)
