"""Sliders over precomputed frames, in Bokeh, needing no server."""

import json
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from singular_bayes.page._outputs import checked_name, emit

_SHOW_FRAME = """
let index = 0;
for (const slider of sliders) {
  index = index * slider.categories.length + slider.categories.indexOf(slider.value);
}
const [text, ...tables] = JSON.parse(frames[index], (_, value) => value ?? NaN);
readout.text = text;
sources.forEach((source, j) => { source.data = tables[j]; });
"""
# Bokeh leaves its handles without a name, and tells their position where a listener wants their value.
_NAME_HANDLES = """
for (const slider of sliders) {
  const handle = Bokeh.index.find_one(slider).shadow_el.querySelector("[role=slider]");
  handle.setAttribute("aria-label", slider.title);
  handle.setAttribute("aria-valuetext", slider.value);
}
"""


def _rounded(columns: Mapping[str, Any]) -> dict[str, list[float]]:
    return {key: [float(f"{value:.4g}") for value in np.ravel(values)] for key, values in columns.items()}


def _as_json(text: str, tables: Mapping[str, Mapping[str, Any]]) -> str:
    """With null for NaN and infinity, which JSON lacks."""
    finite = [
        {key: [each if np.isfinite(each) else None for each in values] for key, values in _rounded(table).items()}
        for table in tables.values()
    ]
    return json.dumps([text, *finite])


def explorer(
    name: str,
    sliders: Mapping[str, Sequence[Any]],
    frame: Callable[..., tuple[str, Mapping[str, Mapping[str, Any]]]],
    draw: Callable[..., Sequence[Any]],
) -> None:
    """Add an interactive figure to the site. Follow it with a still `figure`, for notebooks and the PDF.

    Parameters
    ----------
    name : str
        Of a-z, 0-9 and _. A link to `explorer-NAME` lands on it.
    sliders : mapping from title to values
        Each slider starts at its middle value.
    frame : callable
        Takes a value of each slider, and returns a line of text and named tables of numeric columns.
    draw : callable
        Takes each table by name as a Bokeh ColumnDataSource, and returns Bokeh figures.
    """
    from bokeh import embed, layouts, models
    from bokeh.document import Document
    from bokeh.models.widgets.markups import Div
    from bokeh.models.widgets.sliders import CategoricalSlider

    frames = [_as_json(*frame(*at)) for at in product(*sliders.values())]
    middle = {title: values[len(values) // 2] for title, values in sliders.items()}
    text, tables = frame(*middle.values())
    sources = {key: models.ColumnDataSource(_rounded(columns)) for key, columns in tables.items()}
    fill: dict[str, Any] = {"sizing_mode": "stretch_width"}
    readout = Div(text=text, render_as_text=True, name="readout", **fill)
    widgets = [
        CategoricalSlider(title=title, categories=list(map(str, values)), value=str(middle[title]), **fill)
        for title, values in sliders.items()
    ]
    arguments = {"sliders": widgets, "frames": frames, "sources": list(sources.values()), "readout": readout}
    callback = models.CustomJS(args=arguments, code=_SHOW_FRAME)
    for widget in widgets:
        widget.js_on_change("value", callback)
    panels = draw(**sources)
    for panel in panels:
        panel.update(toolbar_location=None, height=300, styles={"flex": "1 1 280px"}, **fill)
        panel.toolbar.update(active_drag=None, active_scroll=None)
    beside = layouts.row(*panels, styles={"flex-wrap": "wrap"}, **fill)
    root = layouts.column(*widgets, readout, beside, **fill)
    document = Document()
    document.add_root(root)
    document.js_on_event("document_ready", models.CustomJS(args={"sliders": widgets}, code=_NAME_HANDLES))
    script, element = embed.components(root)
    html = f'<div class="explorer">{element}</div>{script}'
    notice = {"text/plain": "The site has an interactive figure here."}
    emit(notice, kind="explorer", name=checked_name(name), html=html)
