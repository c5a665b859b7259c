"""Bayesian learning in singular models: variational mixtures, MCMC for regression, and exact answers.

Names load on first use, so importing the package costs next to nothing.
"""

from importlib import import_module as _import_module
from typing import Any as _Any

_HOMES = {
    "Diagnostics": "_mcmc.diagnostics",
    "Estimate": "_estimates",
    "InferenceWarning": "_checks",
    "Mixture": "_models.mixture",
    "MixturePosterior": "_mcmc.mixture",
    "Posterior": "_mcmc.posterior",
    "RegressionModel": "_models.regression",
    "Selection": "variational._selection",
    "Table": "_fit_command.reading",
    "VariationalMixture": "variational._estimator",
    "covariate_shift": "_experiments.covariate_shift",
    "importance_weights": "_models.inputs",
    "learning_coefficient": "_criteria",
    "mixture_bayes_error": "_experiments.mixture_bayes",
    "peak_location": "_estimates",
    "phase_transition": "_experiments.phase_transition",
    "random_walk": "_mcmc.random_walk",
    "read_table": "_fit_command.reading",
    "replicate": "_experiments.runner",
    "sample_mixture_posterior": "_mcmc.mixture",
    "sample_posterior": "_mcmc.posterior",
    "select_components": "variational._selection",
    "waic": "_criteria",
    "wbic": "_criteria",
}
_MODULES = ("exact", "page", "theory", "variational")
__all__ = list(_HOMES)


def __getattr__(name: str) -> _Any:
    if name in _HOMES:
        return getattr(_import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in _MODULES:
        return _import_module(f"{__name__}.{name}")
    if name == "__version__":
        return _import_module("importlib.metadata").version("singular-bayes")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_MODULES])
