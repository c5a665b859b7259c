import io

import pytest

from singular_bayes import page
from singular_bayes.page._overlaps import watching_for_overlaps


@pytest.mark.parametrize(
    ("places", "legend", "expected"),
    [
        ([(0.1, 0.8)], "lower right", []),
        ([(0.49, 0.49)], "lower right", ["'label' covers data"]),
        ([(0.1, 0.8), (0.11, 0.8)], "lower right", ["'label' covers 'label'"]),
        ([], "center", ["the legend covers data"]),
    ],
)
def test_labels_and_legends_are_found_where_they_cover_something(places, legend, expected):
    figure, axes = page.subplots()
    axes.plot([0, 1], [0, 1], label="a rising line")
    for place in places:
        axes.annotate("label", place, (1, 1), textcoords="offset points")
    axes.legend(loc=legend)
    with watching_for_overlaps(figure) as overlaps:
        figure.savefig(io.BytesIO(), dpi=160)
    assert overlaps == expected
