"""Curves that name themselves, and marks for what the text points at."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Circle
from numpy.typing import ArrayLike

from singular_bayes._core.estimates import Estimate
from singular_bayes.models import BUILT_IN
from singular_bayes.page._figures import COLOURS, STANDARD_ERRORS, band, guide, named_lines

FORMULAS = {name: model.formula for name, model in BUILT_IN.items()}
_GAP = 5  # points between a curve and its name
_LINE_HEIGHT = 12 / 72  # inches
_UP = {"above": 1, "": 0, "below": -1}
_RIGHT = {"right": 1, "": 0, "left": -1}
_SIDES = {f"{row} {column}".strip(): (_RIGHT[column], _UP[row]) for row in _UP for column in _RIGHT}


def _split(estimates: Iterable[Estimate]) -> np.ndarray:
    """A row of values, and a row of standard errors."""
    return np.array([(each.value, each.standard_error) for each in estimates]).T


def mean_band(axes: Axes, samples: pd.DataFrame, **style: Any) -> None:
    """A `band` through the column means of `samples`, which has a row for each data set and a column for each x.

    It is drawn on `axes`, and `style` goes to `Axes.plot`.
    """
    band(axes, samples.columns, samples.mean(), samples.sem(), **style)


def estimate_band(axes: Axes, x: ArrayLike, estimates: Iterable[Estimate], **style: Any) -> None:
    """A `band` on `axes` through `estimates`, an `Estimate` for each of `x`. `style` goes to `Axes.plot`."""
    band(axes, x, *_split(estimates), **style)


def draw_errors(axes: Axes, curves: Mapping[str, pd.DataFrame], critical: float = 1.5, **style: Any) -> None:
    """A `mean_band` of n times the generalization error against the concentration, for each curve.

    `curves` maps each label to its samples, already times n, with a column for each concentration. A `guide` on `axes`
    marks the critical point, `critical`. `style` goes to `Axes.plot` for every curve.
    """
    for label, samples in curves.items():
        mean_band(axes, samples, label=label, **style)
    guide(axes, x=critical, label="critical point")
    axes.set(xlabel=r"concentration $\phi_0$", ylabel="$n$ times the error, in nats")


def draw_limit(axes: Axes, limit: pd.DataFrame, critical: float = 1.5, **style: Any) -> None:
    """The curve of `limit`, a table from `phase_transition_limit`, on `axes`, with its jump dotted.

    The table needs rows at the concentration `critical` and above it. `style` goes to `Axes.plot`.
    """
    style = {"color": "black", "linestyle": "-", "linewidth": 1.2, "label": "the limit"} | style
    rows = limit.sort_values("concentration")
    below = rows[rows.concentration <= critical]
    above = rows[rows.concentration > critical]
    if critical not in below.concentration.to_numpy() or above.empty:
        raise ValueError(f"limit needs a row at the critical concentration {critical:g}, and one above it")
    gap = pd.DataFrame({"concentration": [critical]})  # its missing value breaks the line
    curve = pd.concat([below, gap, above.head(1).assign(concentration=critical), above])
    band(axes, curve.concentration, curve.scaled_error, curve.standard_error, **style)
    jump = (above.scaled_error.iloc[0], below.scaled_error.iloc[-1])
    axes.vlines(critical, *jump, color=style["color"], linestyle=":", linewidth=1.2)


def points(axes: Axes, x: ArrayLike, estimates: Iterable[Estimate], **style: Any) -> None:
    """Marks on `axes` for `estimates`, an `Estimate` for each of `x`, with bars of two standard errors.

    `style` goes to `Axes.plot`.
    """
    values, errors = _split(estimates)
    style = {"marker": "o", "linestyle": "none"} | style
    (line,) = axes.plot(np.asarray(x), values, **style)
    axes.vlines(np.asarray(x), values - 2 * errors, values + 2 * errors, color=line.get_color(), linewidth=1)
    STANDARD_ERRORS[line] = errors


def _write(axes: Axes, text: str, at: Any, offset: tuple[float, float], **style: Any) -> None:
    """Text whose nearest corner or edge is `offset` points from `at`."""
    horizontal = {-1: "right", 0: "center", 1: "left"}[np.sign(offset[0])]
    vertical = {-1: "top", 0: "center", 1: "bottom"}[np.sign(offset[1])]
    axes.annotate(text, at, offset, textcoords="offset points", ha=horizontal, va=vertical, **style)


def label_curves(axes: Axes, beside: Mapping[str, tuple[float, str]] | None = None) -> None:
    """Write each curve's label in its colour, in place of a legend. Call it once the axes' limits are set.

    Parameters
    ----------
    axes : Axes
        The panel that holds the curves. Those without a label are passed over.
    beside : mapping from label to (x, side), optional
        Where to write a label, with a side such as "above", "left" or "below right". Other labels go in the
        right margin, level with their curves' ends.
    """
    ends = {}
    for line in named_lines(axes):
        label = str(line.get_label())
        x, y = np.asarray(line.get_xydata()).T
        if beside and label in beside:
            position, side = beside[label]
            right, up = _SIDES[side]
            edge = y + 2 * up * STANDARD_ERRORS.get(line, 0.0)  # clear of the band
            at = (position, np.interp(position, x, edge))
            _write(axes, label, at, (_GAP * right, _GAP * up), color=line.get_color())
        else:
            ends[line] = y[np.isfinite(y)][-1]
    if ends:
        _label_in_margin(axes, ends)


def _label_in_margin(axes: Axes, ends: dict[Line2D, float]) -> None:
    """At the heights nearest to the curves' ends that keep their order and are a line of text apart."""
    from scipy.optimize import isotonic_regression

    low, high, *scaled_ends = axes.yaxis.get_transform().transform(np.array([*axes.get_ylim(), *ends.values()]))
    wanted = np.clip((np.array(scaled_ends) - low) / (high - low), 0, 1)
    order = np.argsort(wanted, kind="stable")
    panel_inches = axes.get_position().height * axes.figure.bbox.height / axes.figure.dpi
    steps = _LINE_HEIGHT / panel_inches * np.arange(len(ends))
    heights = isotonic_regression(wanted[order] - steps).x + steps
    lines = list(ends)
    for place, height in zip(order, heights, strict=True):
        line = lines[place]
        _write(axes, str(line.get_label()), (1, height), (_GAP, 0), xycoords="axes fraction", color=line.get_color())


def note(axes: Axes, text: str, at: tuple[float, float], offset: tuple[float, float]) -> None:
    """A remark on `axes` with an arrow to the data point `at`. Its `text` sits `offset` points right and up."""
    arrow = {"arrowstyle": "->", "color": "0.25", "linewidth": 0.8, "shrinkB": 3}
    _write(axes, text, at, offset, color="0.15", fontsize="small", arrowprops=arrow, annotation_clip=False)


def draw_components(axes: Axes, X: ArrayLike, fit: Any) -> None:
    """Points `X` (n, 2) on `axes`, with a circle of radius 1 for each component that holds some of them.

    `fit` is a `VariationalMixture` fitted to those points. A heavier component has a thicker circle.
    """
    first, second = np.asarray(X).T
    axes.scatter(first, second, s=4, color="0.6", linewidths=0)
    for rank, k in enumerate(fit.occupied_by_weight_):
        style = {"color": COLOURS[rank % len(COLOURS)], "linestyle": "--" if rank else "-"}
        axes.add_patch(Circle(fit.means_[k], 1, fill=False, linewidth=1 + 2 * fit.weights_[k], **style))
    axes.set_aspect("equal")
