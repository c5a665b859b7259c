from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot, rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg

import singular_bayes as sb
from singular_bayes import page
from singular_bayes.page import _outputs
from singular_bayes.page._csv import drawn_data
from singular_bayes.page._figures import STYLE


def test_a_limit_is_drawn_with_a_break_at_its_jump():
    limit = pd.DataFrame({"concentration": [3, 1, 1.5], "scaled_error": [1.7, 1.9, 2.5], "standard_error": 0.0})
    _, axes = page.subplots()
    page.draw_limit(axes, limit)
    np.testing.assert_equal(axes.lines[0].get_xydata(), [[1, 1.9], [1.5, 2.5], [1.5, np.nan], [1.5, 1.7], [3, 1.7]])
    with pytest.raises(ValueError, match="a row at the critical concentration"):
        page.draw_limit(axes, limit[:2])


def test_a_pyplot_figure_is_shown_once():
    figure = pyplot.figure()
    page.figure(figure, "once", pd.DataFrame({"x": [1]}), caption="", alt="")
    assert not pyplot.fignum_exists(figure.number)


def test_a_table_never_prints_an_error_of_zero(monkeypatch):
    records = []
    monkeypatch.setattr(_outputs, "emit", lambda _, **record: records.append(record))
    cells = [sb.Estimate(2.7, 0), sb.Estimate(2.7, 1e-12), sb.Estimate(2.7, 0.04)]
    page.table(pd.DataFrame({"x": cells}), "exact", caption="", formats=".1f")
    assert records[0]["body"].replace("\N{NO-BREAK SPACE}", " ").endswith("| 2.7 |\n| 2.7 |\n| 2.70 ± 0.04 |")


def test_a_figures_table_holds_what_is_drawn():
    figure, (left, right) = page.subplots(1, 2)
    page.mean_band(left, pd.DataFrame({1: [1.0, 3.0], 2: [4.0, 8.0]}), label="$a^3x$")
    page.points(right, [5], [sb.Estimate(7, 0.5)])
    page.guide(left, x=1.5, label="not data")
    left.set(title="first", xlabel=r"$\phi_0$", ylabel="$n$ times the error")
    assert drawn_data(figure).to_dict("list") == {
        "panel": ["first", "first", ""],
        "curve": ["a^3x", "a^3x", ""],
        "phi_0": [1, 2, 5],
        "n times the error": [2, 6, 7],
        "n times the error: standard error": [1, 2, 0.5],
    }


def test_a_figure_without_curves_asks_for_its_data():
    with pytest.raises(ValueError, match="pass data"):
        page.figure(page.subplots()[0], "empty", caption="", alt="")


@settings(max_examples=10)
@given(st.lists(st.floats(0, 1), min_size=2, max_size=6))
def test_labels_keep_their_curves_order_and_never_overlap(ends):
    with rc_context(STYLE):
        figure, axes = page.subplots()
        for number, end in enumerate(ends):
            axes.plot([0, 1], [0.5, end], label=f"curve {number}")
        axes.set_ylim(0, 1)
        page.label_curves(axes)
        FigureCanvasAgg(figure).draw()
    boxes = {text.get_text(): text.get_window_extent() for text in axes.texts}
    assert not any(first.overlaps(second) for first, second in combinations(boxes.values(), 2))
    assert np.all(np.diff([boxes[f"curve {number}"].y0 for number in np.argsort(ends, kind="stable")]) > 0)
