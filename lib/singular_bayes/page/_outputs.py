"""Notebook outputs that also carry a record, from which the builder makes the page."""

import base64
import inspect
import io
import json
import numbers
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from singular_bayes._core import checks as check
from singular_bayes._core.estimates import Estimate
from singular_bayes.page._claims import Claim
from singular_bayes.page._csv import as_csv, drawn_data, without_latex
from singular_bayes.page._overlaps import watching_for_overlaps

RECORD_KEY = "singular_bayes"
# What is markup anywhere; and what opens a comment, a list, a break or a target at the start of a line.
_MARKUP = re.compile(r"[\\`*_{}\[\]<>#|$&~!:]|^[%+=(]|^-(?!\d)|(?<=\d)[.)](?= |$)|^[.)]")
_NO_ERROR = re.compile(r" ± 0(\.0*)?%?$")  # left only where the value is exact to the digits shown


def emit(data: dict[str, str], **record: Any) -> None:
    from IPython.display import publish_display_data

    publish_display_data(data, metadata={RECORD_KEY: record})


def as_text(value: object) -> str:
    """Escaped so that Markdown shows it as it is."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(str(value).split()))


def formatted(value: Any, spec: str) -> str:
    """Without the sign of a number that rounds to zero."""
    text = format(value, spec)
    return re.sub(r"^-(?=0(\.0*)?%?$)", "", text) if isinstance(value, numbers.Real) else text


def checked_name(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9_]+", name):
        raise ValueError(f"name becomes a file name or a label, so it may hold only a-z, 0-9 and _, unlike {name!r}")
    return name


def figure(
    drawing: Figure, name: str, data: pd.DataFrame | None = None, *, caption: str, alt: str, example: bool = False
) -> None:
    """Show `drawing` above its `caption`, with `alt` for those who cannot see it.

    In the book it is numbered as `fig-NAME` after its `name`, and links to `data` as results/NAME.csv.
    By default the data are the figure's labelled curves and bands, as drawn. Pass `example` if some of them change
    with the seed and have no standard error, as those of a single data set do. A rerun need not match those.
    """
    data = drawn_data(drawing) if data is None else data
    image = io.BytesIO()
    with watching_for_overlaps(drawing) as overlaps:
        drawing.savefig(image, format="png")
    if drawing.canvas.manager:  # pyplot would show it a second time
        from matplotlib import pyplot

        pyplot.close(drawing)
    output = {"image/png": base64.b64encode(image.getvalue()).decode(), "text/plain": alt}
    record = {"caption": caption, "alt": alt, "csv": as_csv(data), "example": example, "overlaps": overlaps}
    emit(output, kind="figure", name=checked_name(name), **record)


def table(
    shown: pd.DataFrame,
    name: str,
    *,
    caption: str,
    formats: str | Mapping[str, str] = ".3g",
    data: pd.DataFrame | None = None,
    markdown: bool = False,
    example: bool = False,
) -> None:
    """Show a table. In the book it is numbered as `tab-NAME`, and links to results/NAME.csv.

    Parameters
    ----------
    shown : DataFrame
        Cells may hold an `Estimate`. The index is left out.
    name : str
        Lower-case letters, digits and underscores, unique in the book.
    caption : str
        What the table shows, and in which units.
    formats : str or mapping from column to str
        For real numbers and estimates.
    data : DataFrame, optional
        For the CSV file, if that should differ from `shown`.
    markdown : bool
        Treat text in the table as Markdown with mathematics. By default it stays plain text.
    example : bool
        Whether some numbers change with the seed and have no standard error, as in `figure`.
    """
    text = str if markdown else as_text

    def cell(value: Any, column: str) -> str:
        if isinstance(value, bool | np.bool_):
            return "yes" if value else "no"
        if pd.isna(value):
            return ""
        if not isinstance(value, float | np.floating | Estimate | tuple):
            return text(value)
        spec = formats if isinstance(formats, str) else formats.get(column, ".3g")
        written = text(value) if isinstance(value, tuple) else _NO_ERROR.sub("", formatted(value, spec))
        return written.replace(" ", "\N{NO-BREAK SPACE}")

    rows = [[text(column) for column in shown], ["---"] * shown.shape[1]]
    rows += [[cell(*pair) for pair in zip(row, shown, strict=True)] for row in shown.itertuples(index=False)]
    body = "\n".join("| " + " | ".join(row) + " |" for row in rows)
    data = shown if data is None else data
    csv = as_csv(data.map(without_latex).rename(columns=without_latex) if markdown else data)
    output = {"text/markdown": f"{body}\n\n{caption}"}
    emit(output, kind="table", name=checked_name(name), caption=caption, body=body, csv=csv, example=example)


def glue(**values: float | str | Estimate) -> None:
    """Offer `values` to the prose of any page, which writes `{{ name }}` or `{{ name:.2f }}`."""

    def plain(value: Any) -> Any:
        if isinstance(value, Estimate):
            return [float(value.value), float(value.standard_error)]
        if isinstance(value, str):
            return as_text(value)
        return int(value) if isinstance(value, numbers.Integral) else float(check.real("a glued value", value))

    summary = "\n".join(f"{name} = {value}" for name, value in values.items())
    # As text, because a notebook's JSON cannot hold NaN or infinity.
    encoded = {name: json.dumps(plain(value)) for name, value in values.items()}
    emit({"text/plain": summary}, kind="glue", values=encoded)


def source(*functions: Callable[..., Any]) -> None:
    """Show `functions` as they stand in the library."""
    code = "\n\n".join(inspect.getsource(function) for function in functions)
    emit({"text/markdown": f"```python\n{code}```"}, kind="markdown")


def claim(
    id: str,
    statement: str,
    *,
    verdict: str,
    described: str,
    evidence: str,
    extent: str = "",
    rests_on: str = "",
    rule: str = "",
    shown_in: Sequence[str] = (),
) -> None:
    """Record a paper's claim with its computed verdict, in a box that can be read alone.

    Parameters
    ----------
    id : str
        The paper's letter and a number, such as "A3".
    statement : str
        The claim, in our words.
    verdict : str
        As `verdict` returns it.
    described : str
        The verdict that the prose describes. The full build fails if the two differ.
    evidence : str
        What was found.
    extent : str
        How far the verdict reaches, such as "1 of 6 settings". It is shown wherever the verdict is.
    rests_on : str
        Where the paper makes the claim.
    rule : str
        What decided the verdict, in words.
    shown_in : sequence of str
        Figures and tables to link to, as `fig-NAME` or `tab-NAME`.
    """
    record = Claim(id, statement, verdict, evidence, described, extent, rests_on, rule, tuple(shown_in))
    emit({"text/markdown": f"**{id}: {record.outcome}.** {statement}\n\n{record.body}"}, kind="claim", **asdict(record))


def finding(id: str, question: str, answer: str) -> None:
    """Show the `answer` to a `question` of your own in a box. `id` is unique, such as Q3."""
    emit({"text/markdown": f"**{question}** {answer}"}, kind="finding", id=id, question=question, answer=answer)


def expect(holds: bool, statement: str) -> None:
    """Tie a `statement` in the prose to the data. The full build fails unless it `holds`; a notebook only says so."""
    text = f"As in the text, this run shows that {statement}."
    if not holds:
        text = f"Unlike the text, which describes the book's settings, this run does not show that {statement}."
    emit({"text/plain": text}, kind="expectation", holds=bool(holds), statement=statement)
