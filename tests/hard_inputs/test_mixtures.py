"""Tables on which a default could find false groups, or lose true ones."""

import numpy as np
import pandas as pd
import pytest
from helpers import despite, finds, slowly
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score

import singular_bayes as sb


def chosen(X, **settings):
    return sb.select_components(np.reshape(X, (len(X), -1)), 4, n_init=2, **settings).best


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("shape", [(20, 4), (30, 10), (60, 20)])
def test_noise_is_one_component(rng, shape):
    assert chosen(rng.normal(size=shape)).n_components == 1


@pytest.mark.parametrize(("n", "std"), [(100, 1), (300, 2), (5000, 3)])
@pytest.mark.parametrize("n_imputed", [0, 5])
def test_whole_numbers_are_one_component(rng, n, std, n_imputed):
    values = rng.normal(170, std, n).round()
    values[:n_imputed] = values.mean()
    fit = chosen(values)
    assert (fit.n_components, *fit.resolution_) == (1, 1)


@despite("largest_chosen", "one_value", "outliers", "rounding")
def test_it_is_the_allowance_for_rounding_that_keeps_them_so(rng):
    assert chosen(rng.normal(170, 1, 100).round(), resolution=0).n_components > 1


@pytest.mark.parametrize(("std", "fine", "coarse"), [(1, 0.01, 1), (12, 1, 5)])
def test_values_of_two_precisions_are_one_component(rng, std, fine, coarse):
    steps = np.repeat([fine, coarse], 500)
    fit = chosen((rng.normal(50, std, 1000) / steps).round() * steps)
    assert (fit.n_components, *fit.resolution_) == (1, coarse)


def counts(rng, median, spread, n):
    return (median * np.exp(rng.normal(0, spread, n))).round().clip(1)


def to_two_digits(values):
    return np.array([float(f"{value:.2g}") for value in values])


@pytest.mark.parametrize("n", [100, 1000])
@pytest.mark.parametrize(
    "column",
    [
        lambda rng, n: np.log(counts(rng, 4.5, 0.5, n)),
        lambda rng, n: -np.log10(counts(rng, 3, 0.8, n)),
        lambda rng, n: np.log(counts(rng, 7, 0.6, n)).round(2),
        lambda rng, n: np.sqrt((rng.normal(2.5, 0.55, n) ** 2).round()),
        lambda rng, n: 1 / (1 / rng.normal(0.12, 0.025, n)).round(),
        lambda rng, n: to_two_digits(rng.normal(120, 25, n)),
    ],
    ids=["log", "falling log", "rounded log", "root", "reciprocal", "significant digits"],
)
@despite("close_choice")
def test_one_population_on_an_uneven_grid_is_one_component(rng, column, n):
    assert chosen(column(rng, n)).n_components == 1


@despite("close_choice")
def test_a_wide_step_at_one_end_merges_no_narrow_clusters_at_the_other(rng):
    groups = [counts(rng, median, spread, 300) for median, spread in [(3, 0.4), (100, 0.05), (150, 0.05)]]
    values = np.log(np.concatenate(groups))
    labels = chosen(values).predict(values[:, None])
    assert adjusted_rand_score(labels, np.arange(900) // 300) > 0.99


@despite("largest_chosen", "one_value")
@pytest.mark.parametrize("others", [[99, 999], [-9, -99], [40, 55, 70], [50, 100, 200]])
def test_a_few_lone_values_are_no_grid(rng, others):
    values = np.concatenate([rng.normal(20, 2, 300).round(), np.repeat(others, 50)])
    np.testing.assert_allclose(np.sort(chosen(values).means_[:, 0]), np.sort([20, *others]), atol=0.5)


def test_an_even_grid_stays_even_beside_a_placeholder_and_a_gap(rng):
    values = np.concatenate([np.full(50, -999), rng.normal(10, 1, 300), rng.normal(40, 1, 300)]).round()
    assert sb.VariationalMixture(family="normal").fit(values[:, None]).uneven_steps_ == {}


@despite("one_value")
def test_the_gaps_between_clusters_are_no_step(rng):
    values = np.repeat([0, 100, 200], 4) + rng.normal(0, 0.3, 12)
    assert chosen(np.append(values, values[0])).n_components == 3
    assert chosen((np.repeat([10, 20, 30], 100) + rng.normal(0, 0.4, 300)).round()).n_components == 3


def test_three_exact_values_could_be_a_scale_or_three_clusters():
    values = np.repeat([10, 20, 30], 100)
    with finds("few_values"):
        assert chosen(values).n_components == 1
    with finds("one_value"):
        assert chosen(values, resolution=1).n_components == 3


@pytest.mark.parametrize("loading", [0, 1])
@despite("few_values")
def test_five_point_items_of_one_population_are_one_component(rng, loading):
    scores = 3 + rng.normal(size=(600, 5)) + loading * rng.normal(size=(600, 1))
    assert chosen(scores.round().clip(1, 5)).n_components == 1


def test_heavy_tails_are_one_student_component(rng):
    fit = chosen(rng.normal(size=(500, 3)) / np.sqrt(rng.chisquare(4, (500, 1)) / 4))
    assert (fit.n_components, fit.family_) == (1, "student")


@pytest.mark.parametrize("far", [100, 1e4])
def test_a_far_cluster_changes_nothing_elsewhere(rng, far):
    groups = rng.normal(size=(3, 100)) + np.array([[0], [6], [far]])
    fit = chosen(groups.ravel())
    np.testing.assert_allclose(np.sort(fit.means_.ravel()), groups.mean(axis=1), atol=0.05)
    np.testing.assert_allclose(np.sqrt(fit.covariances_), groups.std(axis=1).mean(), rtol=0.1)


@pytest.mark.parametrize("outlier", [999, -1e6, 1e12])
def test_an_outlier_is_named_and_changes_nothing_elsewhere(rng, outlier):
    values = rng.normal(size=200) + np.repeat([0, 6], 100)
    clean = chosen(values)
    with finds("outliers"):
        fit = chosen(np.append(values, outlier))
    assert "index 200;" in fit.findings_[0].message
    np.testing.assert_allclose(np.sort(fit.means_[:2], axis=0), np.sort(clean.means_, axis=0), atol=0.02)
    np.testing.assert_allclose(fit.covariances_[:2], clean.covariances_, rtol=0.15)


@despite("one_value", "close_choice", "rounding")
@pytest.mark.parametrize("placeholder", [-999, 9999])
def test_rounding_errors_keep_no_fit_from_converging(rng, placeholder):
    """Which data sets would circle for ever depends on the processor, so there are many."""
    for _ in range(25):
        values = np.append(rng.normal(size=100), np.full(10, placeholder))
        assert sb.select_components(values[:, None], 4).table.converged.all()


@despite("outliers", "close_choice", "largest_chosen")
def test_a_placeholder_leaves_the_irises_as_they_were():
    X = load_iris().data
    labels = [chosen(each).predict(X) for each in (X, np.vstack([X, [9999, 3, 4, 1]]))]
    assert adjusted_rand_score(*labels) == 1


def test_a_column_for_each_level_is_refused_by_name(rng):
    answers = pd.DataFrame(rng.choice(list("abc"), (600, 3)), columns=list("xyz"))
    indicators = pd.get_dummies(answers)
    with pytest.raises(ValueError, match=r"'x_.', 'x_.', 'x_.' determine one another"):
        sb.select_components(indicators[sorted(indicators, key=lambda name: name[::-1])])
    with finds("degenerate_columns"), sb.page.quietly("close_choice"):
        assert "'x_b', 'x_c' exclude" in str(sb.select_components(pd.get_dummies(answers, drop_first=True)).findings)
    assert sb.select_components(answers, family="categorical").best.n_components == 1


@despite("largest_chosen")
def test_a_recoded_answer_is_named(rng):
    answers = pd.DataFrame(rng.integers(4, size=(300, 3)), columns=["age", "b", "c"])
    with finds("degenerate_columns"):
        selection = sb.select_components(answers.assign(old=answers.age > 1), 2, family="categorical")
    assert selection.findings[0].message.startswith("'age' determines 'old'.")


@despite("close_choice", "largest_chosen")
def test_overdispersed_counts_are_called_so_and_two_populations_are_not(rng):
    with finds("family_misfit"):
        chosen(rng.negative_binomial(3, 0.2, 800), family="poisson")
    assert chosen(rng.poisson(np.repeat([3, 15], 400)), family="poisson").findings_ == ()


def test_answers_coded_1_and_2_give_the_classes_of_0_and_1(rng):
    answers = rng.binomial(1, rng.choice([0.1, 0.9], (3, 8))[rng.integers(3, size=600)])
    plain, recoded = chosen(answers), chosen(answers + 1)
    assert (plain.family_, recoded.family_, recoded.n_components) == ("bernoulli", "categorical", 3)
    assert recoded.free_energy_ == pytest.approx(plain.free_energy_)
    np.testing.assert_allclose(recoded.predict_proba(answers + 1), plain.predict_proba(answers), atol=1e-6)


def test_a_narrow_lead_is_called_close(rng):
    values = rng.normal(size=200)
    found = []
    for gap in np.arange(0, 3, 0.1):  # on the way from one cluster to two, the choice must somewhere be close
        with sb.page.quietly():
            selection = sb.select_components(
                (values + np.repeat([0, gap], 100))[:, None], 3, covariance_type="identity"
            )
        found.append((selection.best.n_components, "close_choice" in [finding.code for finding in selection.findings]))
    assert (found[0], found[-1]) == ((1, False), (2, False))
    assert any(is_close for _, is_close in found)


@pytest.mark.parametrize("shape", [slowly([(12_000, 3)]), slowly([(3000, 20)])])
@pytest.mark.parametrize("tail_index", [3, 15])
def test_many_rows_of_one_student_are_one_component(rng, shape, tail_index):
    fit = chosen(rng.normal(size=shape) / np.sqrt(rng.chisquare(tail_index, (shape[0], 1)) / tail_index))
    assert (fit.n_components, fit.family_) == (1, "student")
