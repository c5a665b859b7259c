"""Variational Bayes for mixtures, as a scikit-learn estimator."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import digamma, softmax
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted

from singular_bayes._core import checks as check
from singular_bayes._core.checks import Array
from singular_bayes._core.findings import reporting
from singular_bayes._core.memory import require_room
from singular_bayes._core.stored import public
from singular_bayes._runner import counted
from singular_bayes.variational._fitting import Fitting
from singular_bayes.variational._rows import checked_labels, checked_numbers, coded, decoded, require_finite
from singular_bayes.variational._settings import allows_missing, generator
from singular_bayes.variational._stored import loaded_state, stored_state
from singular_bayes.variational.descent._descent import MAX_STEPS, TOLERANCE
from singular_bayes.variational.families._family import Components, Family
from singular_bayes.variational.families._registry import ANSWERS
from singular_bayes.variational.families._trial import require_missing_allowed

_BLOCK_ROWS = 2**14


def _in_blocks(density: Callable[[Array], Array], points: Array) -> Array:
    starts = range(0, len(points), _BLOCK_ROWS)
    return np.concatenate([density(points[start : start + _BLOCK_ROWS]) for start in starts])


@public
class VariationalMixture(DensityMixin, BaseEstimator):
    """A mixture for measurements, answers or counts, fitted by mean-field variational Bayes.

    The fit minimises the variational free energy, which is minus the evidence lower bound (ELBO). All its constants are
    kept, so it can choose among models. By default it chooses the covariance structure and the tails, and learns the
    prior on the components' widths. The free energy pays for what is learned, and so stays a bound.

    Parameters
    ----------
    n_components : int
        The number of components, K. Those that the data do not need may end up empty.
    covariance_type : {"auto", "full", "tied", "diag", "spherical", "identity"}
        For measurements. "full" gives each component its own covariance, and "tied" shares one between them; both take
        up to 200 features. "diag" gives each a variance for every column, and "spherical" one for all columns.
        "auto" tries those four, and keeps the lowest free energy. "identity" is paper A's unit covariance.
    weight_concentration_prior : float
        The concentration phi_0, the hyperparameter of the Dirichlet prior on the weights. Below
        `critical_concentration_` redundant components tend to be pruned; above it, to split a cluster between them.
    mean_precision_prior : float, optional
        beta_0, the number of pseudo-observations that the prior on a mean is worth. By default it is learned for each
        component, which makes the prior a Cauchy distribution. For "identity" it is 0.1 over the columns' mean
        variance, and at most 0.1. For answers it is the number of categories, which is uniform; for counts, one over
        `mean_prior`, which is exponential.
    mean_prior : float or array (n_features,), optional
        b_0, the centre of that prior. By default the median of the data; their mean for "identity" and for counts;
        and one half for Bernoulli components.
    degrees_of_freedom_prior : float, optional
        Of the Wishart prior on a precision. By default it is learned, and the larger it is, the more alike are the
        components. Beside a `covariance_prior` it is n_features + 2, or 3 for "diag" and "spherical".
    covariance_prior : array (n_features, n_features), optional
        The Wishart's inverse scale. By default it is learned from the components, whatever their distance apart.
        "diag" takes its diagonal, and "spherical" the mean of that; those two also accept a vector or a number.
    init_params : {"mixed", "kmeans", "k-means++", "random", "random_from_data", "one_empty"} or array (n, K)
        "mixed" is a search. It grows the fit one component at a time, and at each size it tries k-means starts,
        splits and merges. The others are single starts, as is an array of responsibilities. "kmeans" runs k-means.
        "k-means++" gives each point to the nearest of well-spread data points, and "random_from_data" to the nearest
        of any. "random" is uniform on the simplex, and "one_empty" is that with the last component empty.
    n_init : int
        The number of starts, of which the lowest is kept. The search takes this many k-means starts besides its own:
        at each size, or from 1,000 rows on at the last.
    tol : float
        Stop once a step moves no sufficient statistic by this much per point, in units of the data's spread.
    max_iter : int
        The most passes over the data for one start.
    extrapolate : bool
        Accelerate the iteration by squared extrapolation (SQUAREM), or on large data by Anderson acceleration. Only
        jumps that lower the free energy are kept.
    random_state : int, Generator or RandomState, optional
        The seed of the starts and of `sample`.
    family : {"auto", "normal", "student", "categorical", "bernoulli", "poisson"} or callable
        The kind of component. "normal" is Gaussian, and "student" has heavy tails. "auto" takes whichever has the lower
        free energy, unless each column has only two values, which it takes for answers. "categorical" is for labels of
        any kind, up to 100 a column; "bernoulli" for 0 and 1; and "poisson" for counts. In those three a component's
        columns are independent. Your own `Family` brings its own priors and attributes.
    compiled : bool or "auto"
        Compiled steps are some fifty times faster, but compiling takes seconds, once for each installation. "auto"
        runs a small fit in NumPy, unless it is part of `select_components` or `replicate`; pass True in a loop of your
        own. The choice never depends on what is already compiled, since the two differ in their last digits.
    missing : {"auto", "error", "integrate"}
        What to do about a missing value: refuse it and name its row, or integrate it out. That assumes that whether a
        value is missing does not depend on the value itself. "auto" integrates only for categorical and Bernoulli
        components.
    resolution : "auto", float or array (n_features,)
        The step to which each column was rounded, for learned covariances. Each value is spread over its step, which
        adds a twelfth of its square to the variances, so that no component can shrink onto one value. "auto" is the
        commonest gap between neighbouring values, or zero if no value repeats. It is doubled where values pile up at
        an end, as on a rating scale. Where the grid widens, as for the logarithms of counts, values get their own.
        Numbers switch that off. Compare free energies only between fits that have the same steps.

    Attributes
    ----------
    weights_ : array (K,)
        Each component's posterior mean weight.
    means_ : array (K, n_features)
        Each component's posterior mean: its centre, probabilities or rates. An empty one sits at the prior mean.
        Categorical components have a probability for each category, column after column.
    covariances_ : array (K, n_features, n_features)
        Whole matrices, for every structure. For Gaussian components, the inverses of the posterior mean precisions;
        for Student ones, likewise their scale matrices; for the others, the covariances of a point at `means_`.
    family_ : str or None
        The kind of component that was fitted or chosen. None for your own.
    covariance_type_ : str or None
        The structure that was fitted or chosen. None unless the components are Gaussian or Student.
    tail_index_ : float
        The degrees of freedom that Student components share, from 1 to 128. It is infinite for Gaussian ones.
    categories_ : list of array
        For categorical components, each column's labels in order.
    probabilities_ : list of array (K, n_categories)
        For categorical components, `means_` split by column.
    counts_ : array (K,)
        Each component's summed responsibilities.
    occupied_ : array (K,) of bool
        Whether a component holds at least half a point.
    occupied_by_weight_ : array of int
        The indices of those components, heaviest first.
    weight_concentration_ : array (K,)
        The parameters of the weights' Dirichlet posterior, paper A's S.
    mean_precision_ : array (K,) or (K, n_features)
        The number of observations and pseudo-observations behind each mean: paper A's T. Families whose columns are
        independent have one for each column.
    degrees_of_freedom_ : array (K,) or (K, n_features)
        Of the posteriors of the precisions, for Gaussian components. They are infinite for "identity".
    resolution_ : array (n_features,)
        The steps of rounding that were allowed for, where covariances are learned.
    uneven_steps_ : dict of array
        For the index of each column whose grid widens, a row of values and a row of their steps, which replace its
        `resolution_`. A value in between gets a step in between.
    free_energy_ : float
        The variational free energy, or minus the ELBO, in nats and with all constants. It is an upper bound on minus
        the log marginal likelihood.
    free_energy_trace_ : array
        Its value at each accepted iterate, from the start that won.
    critical_concentration_ : float
        The critical point (d + 1)/2, for d parameters a component.
    converged_ : bool
        Whether the fit met `tol` within `max_iter` steps.
    n_iter_ : int
        The steps from the start that won.
    components_type_ : type
        The subclass of `Components` that was fitted. It gives their support, and how to report them.
    findings_ : tuple of Finding
        The doubts about the fit, of which it warned.

    Examples
    --------
    >>> X = np.array([[-4.0], [-3], [-2], [2], [3], [4]])
    >>> fit = sb.VariationalMixture(
    ...     2, covariance_type="identity", mean_precision_prior=1e-6, n_init=5, random_state=0
    ... ).fit(X)
    >>> round(fit.free_energy_, 4), np.sort(fit.means_[:, 0]).round(2)
    (27.3694, array([-3.,  3.]))
    """

    # `Fitting.keep` sets these.
    weights_: Array
    weight_concentration_: Array
    converged_: bool
    components_type_: type[Any]
    family_: str | None
    categories_: list[np.ndarray]

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "auto",
        weight_concentration_prior: float = 1.0,
        mean_precision_prior: float | None = None,
        mean_prior: ArrayLike | None = None,
        degrees_of_freedom_prior: float | None = None,
        covariance_prior: ArrayLike | None = None,
        init_params: str | ArrayLike = "mixed",
        n_init: int = 1,
        tol: float = TOLERANCE,
        max_iter: int = MAX_STEPS,
        extrapolate: bool = True,
        random_state: Any = None,
        family: str | Callable[[Array], Family] = "auto",
        compiled: bool | str = "auto",
        missing: str = "auto",
        resolution: str | ArrayLike = "auto",
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.weight_concentration_prior = weight_concentration_prior
        self.mean_precision_prior = mean_precision_prior
        self.mean_prior = mean_prior
        self.degrees_of_freedom_prior = degrees_of_freedom_prior
        self.covariance_prior = covariance_prior
        self.init_params = init_params
        self.n_init = n_init
        self.tol = tol
        self.max_iter = max_iter
        self.extrapolate = extrapolate
        self.random_state = random_state
        self.family = family
        self.compiled = compiled
        self.missing = missing
        self.resolution = resolution

    def __getstate__(self) -> dict[str, Any]:
        return stored_state(super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(loaded_state(state))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "integrate" or (self.missing == "auto" and self.family in ANSWERS)
        return tags

    @reporting
    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to the rows of `X`; `y` is ignored.

        `sample_weight` says how many times each row was seen: whole weights give exactly the fit of the repeated rows.
        Other weights are scaled to add up to the number of rows, if they add up to more than that, or to under two.
        """
        fitting = Fitting(self, X, sample_weight)
        with counted(len(fitting.families), "fitting") as bar:
            descents = fitting.descents(bar.tick, alone=True)
            runs = fitting.runs(descents, fitting.settings.n_components, bar.update)
        structure = min(runs, key=lambda name: runs[name].free_energy)
        fitting.keep(structure, runs[structure])
        return self

    def fit_predict(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> NDArray[np.intp]:
        """`fit` with any `sample_weight`, then `predict` on the same rows `X`; `y` is ignored."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def predict(self, X: ArrayLike) -> NDArray[np.intp]:
        """The component of highest responsibility for each row of `X`."""
        return self.predict_proba(X).argmax(axis=1)

    def predict_proba(self, X: ArrayLike) -> Array:
        """The responsibilities (n, K): the probability that each row of `X` belongs to each component."""
        return self._responsibilities(self._points(X))

    def _responsibilities(self, points: Array) -> Array:
        logits = _in_blocks(self._components().expected_log_density, points)
        return softmax(logits + digamma(self.weight_concentration_), axis=1)

    def score_samples(self, X: ArrayLike) -> Array:
        """The log of the normalised predictive density at each row of `X`."""
        densities = _in_blocks(self._components().predictive_log_density, self._points(X))
        return np.logaddexp.reduce((densities + np.log(self.weights_)).T.copy())

    def score(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """The mean of `score_samples` over `X`, with any `sample_weight`; higher is better, and `y` is ignored."""
        scores = self.score_samples(X)
        weights = None if sample_weight is None else check.vector("sample_weight", sample_weight, len(scores))
        return float(np.average(scores, weights=weights))

    def impute(self, X: ArrayLike) -> Any:
        """A copy of `X`, with each NaN replaced by its predictive mean given the rest of its row.

        That is a probability for a column of 0 and 1, and no whole number for a count. A label gets the most probable
        one. These are less spread than real values, so statistics of the result understate the variance. A DataFrame
        stays one.
        """
        components = self._components()
        filled = self._points(X, imputing=True).copy()
        rows = np.isnan(filled).any(axis=1)
        if rows.any():
            points = filled[rows]
            responsibilities = softmax(components.predictive_log_density(points) + np.log(self.weights_), axis=1)
            filled[rows] = np.where(np.isnan(points), components._imputed(points, responsibilities), points)
        if not isinstance(X, pd.DataFrame):
            return self._values(filled)
        frame = pd.DataFrame(self._values(filled), X.index, X.columns)
        return frame.astype(X.dtypes) if self.family_ == "categorical" else frame

    def sample(self, n_samples: int = 1) -> tuple[Array, NDArray[np.intp]]:
        """`n_samples` points from the predictive distribution, and the component of each."""
        components = self._components()
        rng = generator(self.random_state)
        require_room(check.whole("n_samples", n_samples) * (2 + 3 * self.n_features_in_), n_samples=n_samples)
        labels = rng.choice(len(self.weights_), n_samples, p=self.weights_)
        points = np.empty((n_samples, self.n_features_in_))
        for k in range(len(self.weights_)):
            points[labels == k] = components.sample(k, int((labels == k).sum()), rng)
        return self._values(points), labels

    def _points(self, X: ArrayLike, imputing: bool = False) -> Array:
        check_is_fitted(self, "weights_")
        if self.family_ == "categorical":
            points = coded(checked_labels(self, X, reset=False), self.categories_)
        else:
            points = checked_numbers(self, X, reset=False)
        require_finite(points, imputing or allows_missing(self.missing, self.family_))
        if imputing or self.missing == "integrate":
            require_missing_allowed(self.components_type_)
        self.components_type_.value_support.require(points)
        return points

    def _values(self, points: Array) -> np.ndarray:
        return decoded(points, self.categories_) if self.family_ == "categorical" else points

    def _components(self) -> Components:
        check_is_fitted(self, "weights_")
        kind = self.components_type_
        return kind(**{field.name: getattr(self, f"{field.name}_") for field in fields(kind)})
