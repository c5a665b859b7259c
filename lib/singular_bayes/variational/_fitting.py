"""One fit of the estimator: from its settings and data, through descents, to its attributes."""

import copy
import math
from collections.abc import Callable, Iterable
from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from singular_bayes._core import checks as check
from singular_bayes._core.checks import Array
from singular_bayes._core.findings import CATEGORIES, Finding, collecting, pass_on, report
from singular_bayes._io import ROW_LABEL
from singular_bayes._runner import repeating
from singular_bayes.variational._cautions import about_fit
from singular_bayes.variational._dependence import check_answers, check_measurements
from singular_bayes.variational._rows import distinct
from singular_bayes.variational._sample import checked_sample
from singular_bayes.variational._settings import checked_settings, generator
from singular_bayes.variational.descent._descent import OCCUPIED, Descent, Run, lowest
from singular_bayes.variational.families._family import Family
from singular_bayes.variational.families._registry import ANSWERS, LEARNED, families_for, family_name
from singular_bayes.variational.search._starts import STARTS, KMeansStarts, checked_start
from singular_bayes.variational.search._structures import best_of_size

# Below both sizes, a fit takes its first steps in NumPy, and seldom needs more.
_SMALL_ROWS = 1000
_SMALL_STEP = 10**6  # rows times statistics
_NUMPY_STEPS = 3000
_OF_SOME_FAMILIES = [
    "categories",
    "degrees_of_freedom",
    "n_categories",
    "probabilities",
    "resolution",
    "tail_index",
    "uneven_steps",
    "variances",
]
Structure = str | None  # of the covariances; None where there is no such thing


class Fitting:
    """A `VariationalMixture`'s settings and data, checked, with a family for each covariance structure on trial."""

    def __init__(self, model: Any, X: Any, sample_weight: ArrayLike | None = None) -> None:
        self.model = model
        with collecting() as self._findings:
            self._sample = sample = checked_sample(model, X, sample_weight)
            self.settings = checked_settings(model, len(sample.rows.points))
            # A user's family may hold more about each row, and a user's start has a row for each.
            is_by_row = not isinstance(sample.family, str) or self.settings.start is None
            points, weights = sample.rows if is_by_row else distinct(sample.rows)
            self.families = families_for(points, self._priors() | {"sample_weight": weights})
            if self.settings.n_components > 1 and sample.family in ANSWERS:
                check_answers(points, weights, sample.names)
            elif self.settings.n_components > 1 and self.families.keys() <= LEARNED.keys():
                check_measurements(points, sample.names)
        pass_on(self._findings)

    def _priors(self) -> dict[str, Any]:
        """The estimator's parameters, with those that are labelled by column put in the order of the data."""
        found = {"family": self._sample.family, "categories": self._sample.categories}
        priors = self.model.get_params(deep=False) | found
        columns = getattr(self.model, "feature_names_in_", None)
        if columns is None:
            return priors
        labels = list(filter(ROW_LABEL.fullmatch, columns))
        if labels:
            column = f"the column {labels[0]!r} of X"
            report("row_labels", f"{column} looks like a saved index, and is fitted as a measurement")
        for name in ("mean_prior", "resolution"):
            priors[name] = check.by_label(name, priors[name], columns)
        return priors

    def descents(self, on_progress: Callable[[], object], alone: bool = False) -> dict[Structure, Descent]:
        """`alone` says that no other fits of ours will share the cost of compiling."""
        descent = partial(Descent, concentration=self.settings.concentration, stopping=self.settings.stopping)
        return {
            name: descent(family, trace=True, numpy_steps=self._numpy_steps(family, alone), on_progress=on_progress)
            for name, family in self.families.items()
        }

    def _numpy_steps(self, family: Family, alone: bool) -> float:
        settings = self.settings
        if not settings.compiled:
            return math.inf
        n = len(family.X)
        is_small = n < _SMALL_ROWS and n * settings.n_components * (1 + family.n_parameters) < _SMALL_STEP
        is_brief = is_small and settings.stopping.extrapolate and settings.stopping.tolerance > 0
        return _NUMPY_STEPS if settings.compiled == "auto" and is_brief and alone and not repeating.get() else 0

    def runs(self, descents: dict[Structure, Descent], k: int, on_done: Callable[[], object]) -> dict[Structure, Run]:
        """The best fit of `k` components from the estimator's starts, for each of `descents`."""
        rng = generator(self.model.random_state)
        if self.settings.is_search:
            return best_of_size(descents, k, check.seed_number(rng), self.settings.n_starts, on_done)
        runs = {}
        for name, descent in descents.items():
            starts = self._starts(descent.family, k, rng)
            family = descent.family
            runs[name] = lowest(descent.settle(family, family.statistics(each).copy()) for each in starts)
            on_done()
        return runs

    def _starts(self, family: Family, k: int, rng: np.random.Generator) -> Iterable[Array]:
        """Responsibilities."""
        start = self.settings.start
        n_starts = self.settings.n_starts if k > 1 else 1
        if start is None:
            is_used = self._sample.is_used
            return [checked_start(self.model.init_params, len(is_used), k)[is_used]]
        if start == "kmeans":  # the very starts that the search would take
            starts = KMeansStarts(check.seed_number(rng))
            return (starts.responsibilities(family, k, number + 1) for number in range(n_starts))
        return (STARTS[start](family.points, k, rng) for _ in range(n_starts))

    def keep(self, structure: Structure, run: Run) -> None:
        """Make `run` the estimator's fit, and report any doubts about it."""
        model = self.model
        sample = self._sample
        family = run.family
        components: Any = family.update(run.statistics)
        for stale in _OF_SOME_FAMILIES:  # from an earlier fit of another kind
            vars(model).pop(f"{stale}_", None)
        if sample.categories is not None:
            model.categories_ = sample.categories
        for field in fields(components):
            setattr(model, f"{field.name}_", copy.copy(getattr(components, field.name)))
        for name, value in components.derive_attributes().items():
            setattr(model, f"{name}_", value)
        model.components_type_ = type(components)
        model.family_ = family_name(type(components))
        model.covariance_type_ = structure
        model.counts_ = run.statistics[:, 0].copy()
        model.occupied_ = model.counts_ >= OCCUPIED
        model.occupied_by_weight_ = np.argsort(-model.counts_, kind="stable")[: model.occupied_.sum()]
        model.weight_concentration_ = model.counts_ + self.settings.concentration
        model.weights_ = model.weight_concentration_ / model.weight_concentration_.sum()
        model.critical_concentration_ = (family.n_parameters + 1) / 2
        model.free_energy_ = run.free_energy
        model.free_energy_trace_ = run.trace
        model.converged_ = run.converged
        model.n_iter_ = run.n_steps

        findings = list(family.diagnose_fit(components, run.trace))
        for finding in findings:
            check.one_of(f"the code of a finding of {type(family).__name__}", finding.code, CATEGORIES)
        findings += about_fit(model, sample.rows, sample.index, sample.names, self.settings.n_components)
        if not run.converged:
            message = f"the fit did not converge in max_iter={model.max_iter} steps; raise max_iter"
            findings.append(Finding("unconverged", message))
        model.findings_ = (*self._findings, *findings)
        pass_on(findings)
