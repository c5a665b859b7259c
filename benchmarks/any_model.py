"""A user's own likelihood: accuracy against known answers, and speed beside NumPyro."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
import numpyro
from arviz_stats.base import array_stats

import singular_bayes as sb
from benchmarks import deep_linear, nist
from benchmarks.measuring import Row, known_answer, require, timed
from singular_bayes._core.checks import Array


def against_numpyro() -> Row:
    model, x, y, _ = deep_linear.problem([6, 4, 6], 3, 500, noise_std=1.0)

    def theirs(seed: int) -> Array:
        def potential(w: Any) -> Any:
            return (((model.function(x, w[None])[0] - y) ** 2).sum() + (w**2).sum()) / 2

        with jax.enable_x64():
            options = {"num_warmup": 500, "num_samples": 2500, "num_chains": 4, "chain_method": "sequential"}
            run = numpyro.infer.MCMC(numpyro.infer.NUTS(potential_fn=potential), progress_bar=False, **options)
            run.run(jax.random.PRNGKey(seed), init_params=np.random.default_rng(seed).normal(0, 0.3, (4, 48)))
            return np.asarray(run.get_samples(group_by_chain=True))

    def score(sample: Any) -> tuple[float, Array, Array]:
        seconds, draws = timed(partial(sample, 0))
        products = model.predict(np.eye(6), draws).reshape(*draws.shape[:2], -1).transpose(2, 0, 1)
        rate = array_stats.ess(products, method="bulk").min() / seconds
        return float(rate), products.mean(axis=(1, 2)), array_stats.mcse(products, method="mean")

    ours, peer = score(lambda seed: sb.sample_posterior(model, x, y, seed=seed).draws), score(theirs)
    require((abs(ours[1] - peer[1]) < 4.5 * np.hypot(ours[2], peer[2])).all(), "the 48-parameter network's means")
    work = "Least bulk ESS a second, the 48-parameter network"
    return Row(work, "NumPyro", f"{ours[0]:,.0f}", f"{peer[0]:,.0f}", ours[0] / peer[0], 1)


def on_nist(folder: Path) -> Iterator[str]:
    outcomes = [nist.outcome(path) for path in sorted(folder.glob("*.dat"))]
    require(len(outcomes) == 27, f"{folder} holds {len(outcomes)} of NIST's 27 files")
    missed = [each for each in outcomes if not each.covered]
    names = ", ".join(each.name for each in missed) or "none"
    unmixed = ", ".join(each.name for each in outcomes if not each.mixed) or "none"
    result = f"{27 - len(missed)} in their 95% intervals; missed: {names}; unmixed: {unmixed}"
    yield known_answer("NIST's 27 regressions", "certified values", result, "24", len(missed) <= 3)
