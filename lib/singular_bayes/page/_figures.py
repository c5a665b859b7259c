"""The plot style, and plots used more than once."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from singular_bayes._core import checks as check

# Okabe and Ito's colours, and a dash pattern for each so that colour is never the only cue.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
DASHES = ["-", "--", "-.", ":", (0, (6, 1)), (0, (3, 1, 1, 1, 1, 1)), (0, (1, 2))]
MARKERS = "os^DvPX"
STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS) + cycler(linestyle=DASHES),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "figure.facecolor": "white",  # an opaque card reads the same on light and dark pages
    "font.size": 9.5,
    "image.cmap": "cividis",
    "legend.fontsize": "small",
    "legend.frameon": False,
    "legend.handlelength": 2.6,
    "lines.markersize": 3.5,
    "savefig.dpi": 160,
}
STANDARD_ERRORS: WeakKeyDictionary[Line2D, np.ndarray] = WeakKeyDictionary()  # of curves, for a figure's CSV file


def subplots(rows: int = 1, columns: int = 1, *, height: float = 3.1, **options: Any) -> tuple[Figure, Any]:
    """A figure as wide as the page, `height` inches tall, and its axes in a grid of `rows` by `columns`.

    `options` go to `Figure.subplots`.
    """
    figure = Figure(figsize=(7.6, height), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def named_lines(axes: Axes) -> list[Line2D]:
    return [line for line in axes.lines if not str(line.get_label()).startswith("_")]


def band(axes: Axes, x: ArrayLike, value: ArrayLike, standard_error: ArrayLike, **style: Any) -> None:
    """A curve of `value` against `x` on `axes`, shaded twice `standard_error` to either side.

    The three arrays have one length. `style` goes to `Axes.plot`.
    """
    middle = check.real("value", value)
    width = 2 * check.real("standard_error", standard_error)
    (line,) = axes.plot(np.asarray(x), middle, **style)
    axes.fill_between(np.asarray(x), middle - width, middle + width, color=line.get_color(), alpha=0.2, linewidth=0)
    STANDARD_ERRORS[line] = width / 2


def guide(axes: Axes, *, x: float | None = None, y: float | None = None, label: str = "") -> None:
    """A thin grey reference line on `axes`, vertical at `x` or horizontal at `y`.

    Its `label` goes at its foot or right end.
    """
    for position, draw in ((x, axes.axvline), (y, axes.axhline)):
        if position is not None:
            draw(position, color="0.55", linewidth=0.8, linestyle="-", zorder=0)
    text: dict[str, Any] = {"textcoords": "offset points", "va": "bottom", "color": "0.35", "fontsize": "small"}
    if label and x is not None:
        axes.annotate(label, (x, 0), (3, 3), xycoords=axes.get_xaxis_transform(), **text)
    elif label and y is not None:
        axes.annotate(label, (1, y), (-2, 2), xycoords=axes.get_yaxis_transform(), ha="right", **text)
