"""The CSV file behind a figure or a table."""

import re
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from singular_bayes._core.estimates import Estimate
from singular_bayes.page._figures import STANDARD_ERRORS, named_lines

STANDARD_ERROR = ": standard error"  # after a column's name, it names the column of that one's standard errors
# What a spreadsheet would run: it starts with a sign, = or @, and is not just a number.
_FORMULA = re.compile(r"[\t\r]|\s*(?![+-]?[\d.]+(e[+-]?\d+)?$)[=+\-@]")
_PLAIN_FORMS = {  # applied in this order
    r"\\(hat|mathcal|left|right)\b ?|\$": "",
    r"\\langle": "<",
    r"\\rangle": ">",
    r"\\to\b": "->",
    r"\\varepsilon": "epsilon",
    r"\\,|(?<=\w)\\": " ",
    r"[\\{}]": "",
}


def without_latex(text: Any) -> Any:
    """Anything but text is left as it is."""
    if not isinstance(text, str):
        return text
    for pattern, replacement in _PLAIN_FORMS.items():
        text = re.sub(pattern, replacement, text)
    return " ".join(text.split())


def as_csv(frame: pd.DataFrame) -> str:
    """With two columns for each of estimates, and an apostrophe before text that a spreadsheet would run."""

    def inert(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    columns = []
    for name, cells in frame.astype(object).reset_index(drop=True).items():
        if any(isinstance(cell, Estimate) for cell in cells):
            errors = cells.map(lambda cell: getattr(cell, "standard_error", 0.0))
            columns.append(cells.map(lambda cell: getattr(cell, "value", cell)))
            columns.append(errors.rename(f"{name}{STANDARD_ERROR}"))
        else:
            columns.append(cells)
    return pd.concat(columns, axis=1).map(inert).rename(columns=inert).to_csv(index=False, lineterminator="\n")


def drawn_data(figure: Figure) -> pd.DataFrame:
    """Every curve that has a label or standard errors, in columns named after the axes."""

    def axis_name(axes: Axes, which: str) -> str:
        """Panels often leave the label of a shared axis to a neighbour."""
        names = (without_latex(getattr(each, f"get_{which}label")()) for each in [axes, *figure.axes])
        return next(filter(None, names), which)

    tables = []
    for axes in figure.axes:
        for line in axes.lines:
            is_named = line in named_lines(axes)
            if is_named or line in STANDARD_ERRORS:
                x, y = np.asarray(line.get_xydata()).T
                columns = {
                    "panel": without_latex(axes.get_title()),
                    "curve": without_latex(line.get_label()) if is_named else "",
                    axis_name(axes, "x"): x,
                    axis_name(axes, "y"): y,
                    axis_name(axes, "y") + STANDARD_ERROR: STANDARD_ERRORS.get(line),
                }
                tables.append(pd.DataFrame(columns))
    if not tables:
        raise ValueError("the figure has no labelled curve to make its CSV file from; pass data")
    table = pd.concat([each.dropna(axis=1, how="all") for each in tables], ignore_index=True)
    return table.loc[:, (table != "").any()]
