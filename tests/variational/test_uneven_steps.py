"""Values that have their own steps of rounding, in every structure and in both forms of the update."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.integrate import quad

import singular_bayes as sb
from singular_bayes.variational.families._registry import LEARNED

pytestmark = pytest.mark.filterwarnings("ignore::singular_bayes.InferenceWarning")
every_structure = pytest.mark.parametrize("covariance_type", LEARNED)
both_tails = pytest.mark.parametrize("family", ["normal", "student"])


def table(rng, n, size):
    """Every second column holds the logarithms of counts."""
    X = rng.normal(1.7, 0.6, (n, size))
    X[:, ::2] = np.log(np.exp(X[:, ::2]).round().clip(1))
    return X


@every_structure
@both_tails
@given(st.integers(0, 2**32), st.sampled_from([200, 256, 700]), st.integers(1, 5), st.integers(1, 3))
def test_a_kernel_follows_its_numpy_form(covariance_type, family, seed, n, size, k):
    rng = np.random.default_rng(seed)
    X = table(rng, n, size)
    settings = {"family": family, "covariance_type": covariance_type, "init_params": rng.dirichlet(np.ones(k), n)}
    weights = rng.integers(1, 4, n) if seed % 2 else None
    compiled, plain = (
        sb.VariationalMixture(k, max_iter=8, tol=0, compiled=each, **settings).fit(X, sample_weight=weights)
        for each in (True, False)
    )
    assert plain.uneven_steps_
    np.testing.assert_allclose(compiled.free_energy_trace_, plain.free_energy_trace_, rtol=1e-9)


@every_structure
@both_tails
def test_no_step_goes_uphill_beside_missing_values(covariance_type, family):
    rng = np.random.default_rng(0)
    X = table(rng, 300, 3)
    X[:, :2][rng.random((300, 2)) < 0.2] = np.nan
    settings = {"family": family, "covariance_type": covariance_type, "init_params": "random", "random_state": 0}
    fit = sb.VariationalMixture(3, missing="integrate", max_iter=40, extrapolate=False, **settings).fit(X)
    assert fit.uneven_steps_
    assert np.diff(fit.free_energy_trace_).max() < 1e-8


def test_the_free_energies_are_those_of_quadrature():
    """For one component, variational Bayes is exact. Each value's log density is averaged over its own step."""
    X = table(np.random.default_rng(0), 100, 1)
    priors = {"mean_prior": 0, "mean_precision_prior": 1, "covariance_prior": [[1.0]], "degrees_of_freedom_prior": 3}
    model = sb.VariationalMixture(family="normal", covariance_type="full", **priors).fit(X)
    x = X[:, 0]
    steps = np.interp(x, *model.uneven_steps_[0])
    assert steps[x == np.log(3)] == pytest.approx(np.log(3 / 2))
    given_precision = np.eye(len(x)) + 1  # the points' covariance, once the mean is integrated out

    def joint(precision):
        log_density = stats.multivariate_normal.logpdf(x, cov=given_precision / precision)
        log_density -= precision * (steps**2).sum() / 24
        return np.exp(log_density + stats.chi2.logpdf(precision, 3) + model.free_energy_)

    assert quad(joint, 0.5, 10)[0] == pytest.approx(1, abs=1e-6)
    assert abs(sb.free_energy(model, X).z_score(model.free_energy_)) < 4


def test_a_change_of_units_or_of_sign_changes_no_fit():
    X = table(np.random.default_rng(0), 300, 3)
    plain, changed = (sb.VariationalMixture(covariance_type="full").fit(each) for each in (X, 5 - 1000 * X))
    assert changed.free_energy_ == pytest.approx(plain.free_energy_ + X.size * np.log(1000), abs=1e-5)


def test_predictions_use_the_steps_of_the_fit_after_it_is_stored():
    X = table(np.random.default_rng(0), 300, 2)
    fit = sb.VariationalMixture(2, weight_concentration_prior=20, covariance_type="diag", random_state=0).fit(X)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(fit)).predict_proba(X).sum(axis=0), fit.counts_, atol=1e-4)
