"""A task's warnings reach the caller."""

import warnings

import joblib
import numpy as np
import pytest
from helpers import finds

import singular_bayes as sb
from singular_bayes._core.findings import report


def caught_from(task, n_datasets=3):
    with warnings.catch_warnings(record=True, action="always") as caught:
        warnings.filterwarnings("ignore", "os.fork")  # from JAX, if another test has started it
        warnings.filterwarnings("ignore", category=ResourceWarning)  # what other tests left may be collected now
        sb.replicate(task, n_datasets)
    return caught


def at_the_edge(rng):
    return sb.peak_location([0, 1], [[0, 1]])[0]


@pytest.mark.parametrize("backend", ["sequential", "threading", "multiprocessing", "loky"])
def test_each_kind_is_told_once_with_its_count(backend):
    def task(rng):
        draw = rng.random()
        for attempt in ("first", "second"):
            report("unmixed", f"{attempt} at {draw}")
            if draw < 0.5:
                report("imprecise", "low")
                warnings.warn("ordinary", FutureWarning, stacklevel=1)
        return draw

    draws = sb.replicate(lambda rng: rng.random(), 70)
    before = list(warnings.filters), warnings.showwarning
    with joblib.parallel_config(backend=backend, n_jobs=2):
        ordinary, ours = caught_from(task, 70)
    count = f"(in {sum(draws < 0.5)} of 70 data sets; the first is shown)"
    assert str(ours.message).splitlines() == [
        f"first at {draws[0]} (in 70 of 70 data sets; the first is shown) [unmixed]",
        f"low {count} [imprecise]",
    ]
    assert (ours.category, ours.filename) == (sb.ConvergenceWarning, __file__)
    assert (ordinary.category, str(ordinary.message)) == (FutureWarning, f"ordinary {count}")
    assert (warnings.filters, warnings.showwarning) == before


def test_a_public_call_in_a_task_warns_the_caller():
    with finds("peak_at_edge"):
        sb.replicate(at_the_edge, 2)
    with finds("peak_at_edge"):
        sb.replicate(lambda rng: sb.replicate(at_the_edge, 2), 2)


def test_a_task_can_catch_each_warning_for_itself():
    def task(rng):
        with warnings.catch_warnings(record=True) as caught:
            at_the_edge(rng)
            at_the_edge(rng)
        return len(caught)

    assert sb.replicate(task, 3).tolist() == [2, 2, 2]


def test_the_callers_filters_know_an_ordinary_warnings_text_and_module():
    with warnings.catch_warnings(action="error"):
        warnings.filterwarnings("ignore", "divide by zero", RuntimeWarning, module=__name__)
        sb.replicate(lambda rng: np.log(np.float64(0)), 2)
        with pytest.raises(RuntimeWarning, match="invalid value"):
            sb.replicate(lambda rng: np.log(np.float64(-1)), 2)


class DetailedWarning(FutureWarning):
    def __init__(self, *, version):
        super().__init__(f"version {version}")


def test_a_warning_that_cannot_be_rebuilt_comes_in_its_base_class():
    (caught,) = caught_from(lambda rng: warnings.warn(DetailedWarning(version=2), stacklevel=1) or 0)
    assert caught.category is FutureWarning
    assert str(caught.message).startswith("version 2 (in 3 of 3")


def test_an_error_in_a_task_leaves_warnings_as_they_were():
    before = list(warnings.filters), warnings.showwarning
    with pytest.raises(ZeroDivisionError):
        sb.replicate(lambda rng: 1 / 0, 2)
    assert (warnings.filters, warnings.showwarning) == before
