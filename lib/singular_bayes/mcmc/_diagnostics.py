"""Whether chains have mixed."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import ndtri

from singular_bayes._core import checks as check
from singular_bayes._core.checks import Array
from singular_bayes._core.estimates import Estimate, QualifiedEstimate
from singular_bayes._core.findings import report
from singular_bayes._core.memory import require_room
from singular_bayes._core.stored import public

MAX_R_HAT = 1.02
MIN_ESS = 400
MONTE_CARLO = "Monte Carlo error"
_LEAST_DRAWS_PER_CHAIN = 10


@public
@dataclass(frozen=True)
class Diagnostics:
    """The worst mixing among quantities that relabelling the parameters leaves unchanged.

    Attributes
    ----------
    r_hat : float
        The largest rank-normalised split R-hat.
    ess : float
        The least bulk effective sample size.
    """

    r_hat: float
    ess: float

    @property
    def mixed(self) -> bool:
        """Whether R-hat is at most 1.02 and the effective sample size at least 400."""
        return self.r_hat <= MAX_R_HAT and self.ess >= MIN_ESS


def draws_per_chain(n_draws: int, n_chains: int, values_a_draw: int) -> int:
    chains = check.whole("n_chains", n_chains, 2)
    total = check.whole("n_draws", n_draws, _LEAST_DRAWS_PER_CHAIN * chains)
    require_room(total * (3 * values_a_draw + 12), n_draws=total)  # with room for the diagnostics
    return math.ceil(total / chains)


def _unit(values: Array) -> float:
    """To divide by, exactly, since ArviZ takes anything that varies by less than 1e-15 for a constant."""
    return float(np.ldexp(0.5, np.frexp(np.ptp(values))[1]))


@lru_cache(maxsize=2)
def _scores_of_ranks(n: int) -> Array:
    """Blom's normal scores for the ranks 1, 1.5, 2, ..., n. Ties make the halves."""
    return ndtri((np.arange(2, 2 * n + 1) / 2 - 3 / 8) / (n + 1 / 4))


def _normal_scores(values: Array) -> Array:
    """Rank normalisation. ArviZ's own takes longer than a collapsed sampler's whole run."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    twice_mean_rank = 2 * counts.cumsum() - counts + 1
    return _scores_of_ranks(values.size)[twice_mean_rank - 2][places].reshape(values.shape)


def r_hat_and_ess(values: Array) -> tuple[float, float]:
    """The rank-normalised split R-hat and the bulk effective sample size of one quantity, (chains, draws)."""
    n_chains, length = values.shape
    if np.isnan(values).any():
        return math.nan, math.nan
    halves = np.vstack([values[:, : length // 2], values[:, -(length // 2) :]])
    with np.errstate(all="ignore"):
        bulk = _normal_scores(halves)
        tails = _normal_scores(np.abs(halves - np.median(halves)))
        r_hat = max(array_stats.rhat(each, method="identity") for each in (bulk, tails))
        return float(r_hat) if n_chains > 1 else math.nan, float(array_stats.ess(bulk, method="identity"))


def diagnose(quantities: list[Array], draws: Array | None = None) -> Diagnostics:
    """Each quantity is (chains, draws). If all are constant, as on a flat posterior, the parameters stand in."""
    if draws is not None and not any(np.ptp(values) > 0 for values in quantities):
        quantities = list(np.moveaxis(draws, -1, 0))
    # A quantity that the model holds constant, such as f(0, w), says nothing about mixing.
    scores = [r_hat_and_ess(values) for values in quantities if np.ptp(values) > 0]
    r_hat, ess = np.transpose(scores or [(np.inf, 0)])
    return Diagnostics(float(r_hat.max()), float(ess.min()))


def warn_if_unmixed(diagnostics: Diagnostics) -> None:
    if not diagnostics.mixed:
        report(
            "unmixed",
            f"the chains have not mixed: R-hat is {diagnostics.r_hat:.3f} (at most {MAX_R_HAT} wanted) and "
            f"ESS is {diagnostics.ess:.0f} (at least {MIN_ESS} wanted); raise n_draws. If that does not help, "
            "centre and scale the data, or give sample_posterior a start",
        )


def chain_mean(values: Array, shape: tuple[int, ...]) -> Estimate:
    """The mean of one quantity, with a standard error that allows for autocorrelation."""
    array = check.finite("values", values, 2)
    if array.shape != shape:
        raise ValueError(f"values must have the shape (chains, draws) = {shape}, not {array.shape}")
    unit = _unit(array)
    error = unit * array_stats.mcse(array / unit, method="mean") if np.ptp(array) else 0.0
    return QualifiedEstimate(float(array.mean()), float(error), MONTE_CARLO, "the posterior's own spread")
