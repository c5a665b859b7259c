"""Paper A's updates in plain NumPy, for reading. `VariationalMixture` runs their compiled twin."""

from singular_bayes._models.mixture import Prior
from singular_bayes.variational._updates import Factors, free_energy, update_factors, update_responsibilities

__all__ = ["Factors", "Prior", "free_energy", "update_factors", "update_responsibilities"]
