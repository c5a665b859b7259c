"""The free energy: against exact values, beside dynesty and nautilus, and at a real size."""

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import dynesty
import nautilus
import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import ndtri

import singular_bayes as sb
from benchmarks import galaxies
from benchmarks.measuring import known_answer, three_figures, timed
from singular_bayes._core.checks import Array
from tests.exact_evidences import CASES, Case

_N_SEEDS = 10
_WRONG = 0.3  # nats
_MOST_CALLS = 10**6  # of the likelihood, for dynesty
_MOST_SECONDS = 120  # for nautilus
# From 1 to 16 parameters. Their priors are normal or uniform, so a peer spends no time in SciPy.
_WITH_PEERS = [
    "ax",
    "abx",
    "a_tanh_bx",
    "bump, prior width 100",
    "hyperbola",
    "two coins",
    "cubic in years",
    "6 shares, -inf outside",
    "15 slopes and the noise",
]


def _ours(case: Case, seed: int = 0) -> sb.Estimate:
    with warnings.catch_warnings(action="ignore", category=sb.MisfitWarning):  # some priors are wrong on purpose
        return sb.free_energy(case.model, *case.data, start=case.start, seed=seed)


def _suite() -> str:
    errors = {}
    scores = []
    for name, make in CASES.items():
        case = make()
        found = [_ours(case, seed) for seed in range(_N_SEEDS)]
        errors[name] = max(abs(each.value - case.free_energy) for each in found)
        scores += [each.z_score(case.free_energy) for each in found]
    worst = max(errors, key=lambda name: errors[name])
    covered = np.mean(np.abs(scores) < 2)
    work = f"Free energy of {len(CASES)} models, {_N_SEEDS} seeds each"
    result = f"within {errors[worst]:.2f} nats ({worst}); ±2 SE covers {covered:.0%}"
    met = errors[worst] < _WRONG and covered >= 0.9
    return known_answer(work, "closed forms and quadrature", result, f"{_WRONG} nats and 90%", met)


def _galaxies() -> Iterator[str]:
    for k in range(1, 7):
        ours = sb.free_energy(galaxies.model(k), galaxies.VELOCITIES)
        other = galaxies.by_prior_draws(k)
        result = f"{sb.Estimate(ours.value, ours.standard_error):.2f}"
        met = abs(ours.value - other.value) < 0.5
        yield known_answer(f"Free energy, galaxies, K = {k}", f"{other:.2f}, by prior draws", result, "0.5 nats", met)


def _radon(path: Path) -> str:
    """Gelman and Hill's varying intercepts. The known value integrates the 87 normal parameters exactly."""

    def log_likelihood(x: Any, y: Any, w: Any) -> Any:
        slope, noise, counties = w[:, 1:2], w[:, 3:4], w[:, 4:]
        residuals = (y - counties[:, x[:, 1]] - slope * x[:, 0]) / noise
        return -(residuals**2 + np.log(2 * np.pi)) / 2 - w.__array_namespace__().log(noise)

    prior = {
        "mu": stats.norm(0, 5),
        "slope": stats.norm(0, 5),
        "tau": stats.halfnorm(),
        "noise": stats.halfnorm(),
        "county": lambda mu, tau: stats.norm(mu * np.ones(85), tau),
    }
    table = pd.read_csv(path)
    x = np.column_stack([table.basement, pd.factorize(table.county)[0]])
    work = partial(sb.free_energy, sb.Model(log_likelihood, prior), x, table["log.radon"].to_numpy())
    seconds, found = timed(work, clock=time.perf_counter)
    result = f"{sb.Estimate(found.value, found.standard_error):.2f} in {seconds:.0f} s"
    met = abs(found.value - 1096.8) < 0.5 and seconds < 120
    return known_answer("Free energy, radon, 89 parameters", "1096.8", result, "0.5 nats and 2 minutes", met)


def known_answers(tables: Path | None) -> Iterator[str]:
    yield _suite()
    yield from _galaxies()
    if tables:
        yield _radon(tables / "radon.csv")


def _for_peers(case: Case) -> tuple[int, Callable[[Array], Array], Callable[[Array], Array]]:
    """The number of parameters, the map from the unit cube to the prior, and the log-likelihood of a batch."""
    model = case.model
    if isinstance(model, sb.Model):
        return model.n_parameters, np.copy, lambda w: model.function(*case.data, w).sum(axis=1)
    x, y = case.data
    size = model.n_parameters

    def from_cube(cube: Array) -> Array:
        w = ndtri(cube)
        w[..., :size] = model.prior_mean + model.prior_std * w[..., :size]
        w[..., size:] = np.exp(10 * w[..., size:])
        return w

    def log_likelihood(w: Array) -> Array:
        variance = (model.noise_std or w[:, -1]) ** 2
        squares = ((model.function(x, w[:, :size]) - y) ** 2).sum(axis=1)
        return -(squares / variance + len(y) * np.log(2 * np.pi * variance)) / 2

    return size + (model.noise_std is None), from_cube, log_likelihood


def _dynesty(case: Case) -> sb.Estimate:
    size, from_cube, log_likelihood = _for_peers(case)
    run = dynesty.NestedSampler(lambda w: log_likelihood(w[None])[0], from_cube, size, rstate=np.random.default_rng(0))
    run.run_nested(maxcall=_MOST_CALLS, print_progress=False)
    return sb.Estimate(-run.results.logz[-1], run.results.logzerr[-1])


def _nautilus(case: Case) -> sb.Estimate:
    size, from_cube, log_likelihood = _for_peers(case)
    n_dimensions = max(size, 2)  # its least, so a model of one parameter gets an idle second
    run = nautilus.Sampler(lambda u: from_cube(u[:, :size]), log_likelihood, n_dimensions, vectorized=True, seed=0)
    run.run(timeout=_MOST_SECONDS)
    return sb.Estimate(-run.log_z, run.n_eff**-0.5)


def beside_peers() -> Iterator[str]:
    yield "\n| Free energy of | Parameters | Ours | dynesty | nautilus |\n|---|---:|---|---|---|"
    ratios: dict[str, list[float]] = {"dynesty": [], "nautilus": []}
    for name in _WITH_PEERS:
        case = CASES[name]()
        _ours(case)  # compiles
        our_seconds, ours = timed(partial(_ours, case))
        cells = [f"{ours.value - case.free_energy:+z.3f} ± {ours.standard_error:.3f} in {our_seconds:.2f} s"]
        for peer, method in [("dynesty", _dynesty), ("nautilus", _nautilus)]:
            with warnings.catch_warnings(action="ignore"):
                seconds, theirs = timed(partial(method, case))
            error = theirs.value - case.free_energy
            cells.append(f"{error:+z.3f} ± {theirs.standard_error:.3f} in {three_figures(seconds)} s")
            # Nested sampling's variance falls as one over its time. Nautilus's time is mostly a fixed cost.
            variances = (theirs.standard_error / ours.standard_error) ** 2
            ratios[peer].append(seconds / our_seconds * (variances if peer == "dynesty" else min(variances, 1)))
        yield f"| {name} | {_for_peers(case)[0]} | {' | '.join(cells)} |"
    yield ""
    for peer, target in [("dynesty", 50), ("nautilus", 5)]:
        least, median = map(three_figures, np.quantile(ratios[peer], [0, 0.5]))
        verdict = "met" if min(ratios[peer]) >= target else "**missed**"
        times = f"at least {least}× our time, and {median}× at the median"
        yield f"- For the same error, {peer} takes {times}. Target: {target}×, {verdict}."


if __name__ == "__main__":
    for line in known_answers(Path(sys.argv[1]) if sys.argv[1:] else None):
        print(line, flush=True)
    for line in beside_peers():
        print(line, flush=True)
