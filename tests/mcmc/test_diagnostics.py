import numpy as np
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st

from singular_bayes.mcmc._diagnostics import r_hat_and_ess


@given(st.integers(1, 5), st.integers(10, 60), st.sampled_from([0, 1, 12]), st.integers(0, 1000))
def test_r_hat_and_the_effective_size_are_those_of_arviz(n_chains, length, decimals, seed):
    values = np.random.default_rng(seed).normal(size=(n_chains, length)).cumsum(axis=1).round(decimals)  # with ties
    with np.errstate(all="ignore"):
        expected = array_stats.rhat(values), array_stats.ess(values, method="bulk")
    np.testing.assert_allclose(r_hat_and_ess(values), expected, rtol=1e-9)
