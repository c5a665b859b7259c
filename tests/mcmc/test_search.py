"""The search for modes, and the evidences and posteriors that need it."""

import exact_evidences as exact
import numpy as np
import pytest
from helpers import Z_LIMIT, despite
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import singular_bayes as sb
from singular_bayes.mcmc.samplers._axes import adapted_axes
from singular_bayes.mcmc.search._climb import climb
from singular_bayes.mcmc.search._logarithms import Logarithms
from singular_bayes.mcmc.search._students import StudentMixture
from singular_bayes.mcmc.search._surface import Surface
from singular_bayes.mcmc.targets._convert import as_target

QUICK = (
    "bump",
    "square",
    "heights",
    "signal",
    "wide",
    "power",
    "6 shares",
    "8 shares",
    "factor",
    "change",
    "two coins",
    "tight cluster",
    "edge",
)
WITH_GRADIENTS = ("two bumps", "22 slopes")


def marked(name):
    if name.startswith(QUICK):
        return name
    return pytest.param(
        name, marks=pytest.mark.cold_compile if name.startswith(WITH_GRADIENTS) else pytest.mark.calibration
    )


@despite("prior_conflict")
@pytest.mark.parametrize("name", [marked(name) for name in exact.CASES])
def test_a_hard_free_energy_is_right(name):
    case = exact.CASES[name]()
    found = sb.free_energy(case.model, *case.data, start=case.start)
    assert abs(found.z_score(case.free_energy)) < Z_LIMIT
    assert found.standard_error < 0.05


def test_a_location_is_found_while_its_amplitude_is_wrong():
    case = exact.CASES["bump at 500, prior width 1,000"]()
    for seed in range(5, 8):  # by data values alone, the search stopped beside the data with the seed 6
        assert abs(sb.free_energy(case.model, *case.data, seed=seed).z_score(case.free_energy)) < Z_LIMIT


def test_too_many_parameters_for_the_search_are_refused_at_once():
    model = sb.RegressionModel(lambda x, w: w[:, :1] * x, 1001, noise_std=1, prior_std=1)
    with pytest.raises(ValueError, match="n_parameters=1,001"):
        sb.sample_posterior(model, np.ones(5), np.ones(5), n_draws=80, sampler="replica_exchange")


def test_every_draw_finds_a_bump_in_a_vast_prior():
    case = exact.bump(1000)
    place = sb.sample_posterior(case.model, *case.data, n_draws=2000).draws[..., 1]
    assert np.abs(place - 5).max() < 0.5


@pytest.mark.parametrize("start", [None, [-1]])
def test_a_start_hides_no_mode(start):
    model, (x, y), *_ = exact.square_from_the_lesser_mode()
    w = np.linspace(-3, 3, 6001)
    density = np.exp(stats.norm.logpdf(y, w[:, None] ** 2 * x).sum(axis=1) + stats.norm.logpdf(w, 0.5))
    posterior = sb.sample_posterior(model, x, y, start=start, n_draws=4000)
    assert abs(posterior.mean(posterior.draws[..., 0] > 0).z_score(np.average(w > 0, weights=density))) < Z_LIMIT


def test_a_start_adds_a_peak_that_nothing_points_to():
    def needle(x, w):
        return np.logaddexp(-1, 25 - (((w - 0.7) / 1e-6) ** 2).sum(axis=1, keepdims=True) / 2)

    model = sb.Model(needle, {"w": stats.norm([0, 0])})
    known = -np.log(np.exp(-1) + np.exp(25) * 2e-12 * np.pi * stats.norm.pdf(0.7) ** 2)
    with sb.page.quietly("not_log_likelihood"):
        assert abs(sb.free_energy(model, [0], start=[0.700002, 0.7]).z_score(known)) < Z_LIMIT


@despite("prior_conflict")
@pytest.mark.parametrize("name", ["ax", "abx"])
def test_a_structures_own_sampler_does_not_take_a_signal_for_noise(name):
    x, noise = np.random.default_rng(0).normal(size=(2, 100))
    posterior = sb.sample_posterior(sb.RegressionModel(name, noise_std=None), x, 25 * x + 0.1 * noise, n_draws=2000)
    assert posterior.draws[..., -1].max() < 0.2


@pytest.mark.cold_compile
def test_nuts_finds_the_higher_of_two_bumps():
    case = exact.two_bumps()
    place = sb.sample_posterior(case.model, *case.data, n_draws=2000).draws[..., 1]
    assert np.abs(place - 3).max() < 1


@pytest.mark.cold_compile
def test_nuts_weighs_two_modes_whatever_its_start_and_units():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 22))
    y = 4 * x[:, 0] + rng.normal(size=100)
    units = np.append(1, np.geomspace(1e-6, 1e6, 21))
    model = sb.RegressionModel(
        lambda x, w: w[:, :1] ** 2 * x[:, 0] + w[:, 1:] @ x[:, 1:].T,
        22,
        noise_std=1,
        prior_mean=np.append(0.5, np.zeros(21)),
        prior_std=1 / units,
    )
    posterior = sb.sample_posterior(model, x * units, y, start=np.append(-1, np.zeros(21)))
    w = np.linspace(-3, 3, 1201)
    rests = y - w[:, None] ** 2 * x[:, 0]
    weights = np.exp([exact.log_linear_evidence(x[:, 1:], rest, 1, 1) for rest in rests] + stats.norm.logpdf(w, 0.5))
    slopes = np.linalg.solve(x[:, 1:].T @ x[:, 1:] + np.eye(21), x[:, 1:].T @ np.average(rests, 0, weights))
    assert abs(posterior.mean(posterior.draws[..., 0] > 0).z_score(np.average(w > 0, weights=weights))) < Z_LIMIT
    for j, slope in enumerate(slopes, 1):
        assert abs(posterior.mean(posterior.draws[..., j] * units[j]).z_score(slope)) < Z_LIMIT


@pytest.mark.cold_compile
def test_the_free_energy_of_a_hundred_parameters():
    case = exact.slopes(100, 150)
    found = sb.free_energy(case.model, *case.data)
    assert abs(found.z_score(case.free_energy)) < Z_LIMIT
    assert found.standard_error < 0.1


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.lists(st.floats(-6, 6), min_size=1, max_size=4), st.integers(0, 100))
def test_a_climb_gives_a_linear_models_evidence_in_any_units(exponents, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(1, 1, (30, len(exponents))) * 10.0 ** np.array(exponents)
    y = rng.normal(size=30)
    target = as_target(sb.RegressionModel(lambda x, w: w @ x.T, len(exponents), noise_std=1, prior_std=1), x, y)
    with np.errstate(all="ignore"):
        peak = climb(Surface(target), target.draw_prior(1, rng), np.ones(len(exponents)))
    assert peak.log_masses[0] == pytest.approx(exact.log_linear_evidence(x, y, 1, 1), abs=0.05)


def bent_mixture():
    axes = np.array([[[1, 0], [0.5, 0.2]], [[0.1, 0], [0, 2]]])
    return StudentMixture(
        np.array([0.3, 0.7]), np.array([[0.0, 1], [2, 0]]), axes, Logarithms(np.array([0]), np.ones(1))
    )


def test_a_mixture_draws_from_its_density():
    mixture = bent_mixture()
    z = mixture.sample(100_000, np.random.default_rng(0))
    is_in_box = (np.abs(z - [2, 1]) < [2, 1]).all(axis=1)
    assert abs(sb.Estimate.of(is_in_box * np.exp(-mixture.log_density(z))).z_score(8)) < Z_LIMIT


def test_a_mixtures_proposals_keep_its_distribution():
    mixture = bent_mixture()
    rng = np.random.default_rng(0)
    before = mixture.sample(100_000, rng)
    after = mixture.propose(mixture.propose(before, rng), rng)
    for quantity in (mixture.log_density, lambda z: np.tanh(z[:, 0]), lambda z: np.abs(z[:, 1])):
        assert abs(sb.Estimate.of(quantity(after) - quantity(before)).z_score()) < Z_LIMIT


def test_draws_and_gradients_give_a_normal_distributions_axes():
    rng = np.random.default_rng(0)
    root = rng.normal(size=(3, 3)) + 2 * np.eye(3)
    offsets = 100 * rng.normal(size=(8, 3))  # not from the distribution, and wide enough to outweigh the old axes
    offsets -= offsets.mean(axis=0)
    axes = adapted_axes(np.eye(3), offsets, -offsets @ np.linalg.inv(root @ root.T))
    np.testing.assert_allclose(axes @ axes.T, root @ root.T, rtol=0.02, atol=0.02)
