"""Finding the labels and legends of a drawn figure that cover each other, or its data."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import combinations

from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.text import Annotation, Text
from matplotlib.transforms import Bbox

from singular_bayes.page._figures import STANDARD_ERRORS, named_lines

_MARGIN = 1.5  # pixels of a text's box that hold no ink


def _labels(axes: Axes) -> Iterator[tuple[str, Bbox]]:
    legend = axes.get_legend()
    if legend:
        entries = [text.get_window_extent() for text in legend.get_texts()]
        keys = [key.get_window_extent() for key in legend.get_lines()]
        yield "the legend", Bbox.union([*entries, *keys])
    for text in axes.texts:
        if isinstance(text, Annotation) or not text.get_clip_on():  # the rest label contours, and belong on them
            yield repr(text.get_text()), Text.get_window_extent(text).padded(-_MARGIN)  # without its arrow


def _covers_data(box: Bbox, axes: Axes) -> bool:
    visible = Bbox.intersection(box, axes.bbox)
    if visible is None:
        return False
    for line in {*named_lines(axes), *filter(STANDARD_ERRORS.__contains__, axes.lines)}:
        path = line.get_transform().transform_path(line.get_path())
        is_joined = line.get_linestyle() != "None"
        if path.intersects_bbox(visible, filled=False) if is_joined else visible.count_contains(path.vertices):
            return True
    scattered = (each for each in axes.collections if isinstance(each, PathCollection))
    return any(visible.count_contains(axes.transData.transform(each.get_offsets())) for each in scattered)


def _overlaps(figure: Figure) -> list[str]:
    labels = [(name, box, axes) for axes in figure.axes for name, box in _labels(axes)]
    found = [f"{name} covers data" for name, box, axes in labels if _covers_data(box, axes)]
    for (first, first_box, _), (second, second_box, _) in combinations(labels, 2):
        if first_box.overlaps(second_box):
            found.append(f"{first} covers {second}")
    return found


@contextmanager
def watching_for_overlaps(figure: Figure) -> Iterator[list[str]]:
    """A list that describes the overlaps, once the block has saved `figure`. Labels have their places only then."""
    found: list[str] = []

    def look(_event: object) -> None:
        found[:] = _overlaps(figure)

    connection = figure.canvas.mpl_connect("draw_event", look)
    yield found
    figure.canvas.mpl_disconnect(connection)
