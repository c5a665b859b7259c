"""The notebook that a reader keeps: plain Markdown, with the page's numbers, citations and captions."""

import copy
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import nbformat
from markdown_it.token import Token
from nbformat import NotebookNode
from pybtex.database import BibliographyData, parse_file
from pybtex.plugin import find_plugin
from pybtex.richtext import Text

from singular_bayes._app.book import myst, sources
from singular_bayes._app.book.execution import Executed
from singular_bayes._app.book.records import filled, label_of
from singular_bayes._app.book.sources import PROSE_KEY, REFERENCES_TAG
from singular_bayes.page import RECORD_KEY

SHOWN_KEY = "singular_bayes_shown"  # in an output's metadata: what kind of thing it shows


class _Equation(NamedTuple):
    number: int
    chapter_title: str


class Labels:
    """What a page's cross-references stand for. Figures and tables have `numbers` only once Sphinx has run."""

    def __init__(self, root: Path, numbers: Mapping[str, str]) -> None:
        self._root = root
        self._numbers = numbers
        self.equations: dict[str, _Equation] = {}
        for chapter in sources.chapters(root):
            title = myst.title(chapter.text()) or chapter.name
            for label in myst.equation_labels(chapter.text()):
                self.equations[label] = _Equation(len(self.equations) + 1, title)

    @cached_property
    def _works(self) -> Any:
        return parse_file(self._root / "chapters/references.bib").entries

    def numbered(self, label: str) -> str | None:
        return self._numbers.get(label.replace("_", "-"))

    def citation(self, key: str, in_text: bool) -> str:
        if key not in self._works:
            return key
        work = self._works[key]
        names = [str(Text.from_latex(" ".join(each.last_names))) for each in work.persons["author"]]
        authors = " and ".join(names) if len(names) < 3 else f"{names[0]} *et al.*"
        year = work.fields.get("year", "n.d.")
        return f"{authors} [{year}]" if in_text else f"[{authors}, {year}]"

    def references(self, keys: list[str]) -> str:
        cited = BibliographyData({key: self._works[key] for key in keys if key in self._works})
        style = find_plugin("pybtex.style.formatting", "plain")()
        return "\n".join(f"- {entry.text.render_as('text')}" for entry in style.format_bibliography(cited))


class _Plain:
    """Turns one notebook's MyST into Markdown that JupyterLab can show."""

    def __init__(self, labels: Labels, values: Mapping[str, Any], own_equations: list[str]) -> None:
        self._labels = labels
        self._values = values
        self._own_equations = own_equations
        self.cited: list[str] = []

    def markdown(self, text: str) -> str:
        return myst.rewritten(filled(text, self._values), self._block)

    def _block(self, block: Token, source: str) -> str | None:
        match block.type:
            case "inline" if re.fullmatch(
                r"\{\{ \w+ \}\}", block.content
            ):  # still unfilled, as when one chapter runs alone
                return "*The site has this table, which draws on every chapter.*"
            case "inline":
                return self._inline(source)
            case "math_block_label":
                equation = self._labels.equations.get(block.info)
                return f"{source.rpartition('$$')[0]}\\tag{{{equation.number if equation else block.info}}}\n$$"
            case "colon_fence":
                return self._box(myst.Directive.of(block))
            case "myst_target":
                return None
        return source

    def _box(self, box: myst.Directive) -> str:
        title = self._inline(box.title)
        body = myst.rewritten(box.body, self._block)
        if box.name == "dropdown":
            return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"
        if box.name == "table":
            return f"{title}\n\n{body}".strip()
        return f"**{title or box.name.title()}.** {body}"

    def _inline(self, text: str) -> str:
        """With roles resolved, and without links into the site, which would lead nowhere."""
        pieces = []
        link_end = ""
        for span in myst.spans(text):
            match span.type:
                case "myst_role":
                    pieces.append(self._role(span.meta["name"], span.content))
                case "link_open" if urlsplit(str(span.attrs["href"])).scheme:
                    pieces.append("[")
                    link_end = f"]({span.attrs['href']})"
                case "html_inline" if span.content.startswith("<a ") and "://" in span.content:
                    pieces.append(span.content)
                    link_end = "</a>"
                case "link_close" | "html_inline" if span.content in ("", "</a>"):
                    pieces.append(link_end)
                    link_end = ""
                case "code_inline" if "`" in span.content:
                    pieces.append(f"{span.markup} {span.content} {span.markup}")
                case "text_special":
                    pieces.append(span.markup)
                case _ if not span.content.startswith("<a "):  # text, or code or a formula between its marks
                    pieces.append(span.markup + span.content + span.markup)
        return "".join(pieces)

    def _role(self, name: str, label: str) -> str:
        if name == "numref":
            kind = "figure" if label.startswith("fig-") else "table"
            return self._labels.numbered(label) or f"the {kind} `{label.partition('-')[2]}`"
        if name in ("cite:p", "cite:t"):
            keys = [key.strip() for key in label.split(",")]
            self.cited += keys
            return ", ".join(self._labels.citation(key, in_text=name == "cite:t") for key in keys)
        if name != "eq":
            return f"{{{name}}}`{label}`"
        if label not in self._labels.equations:
            return f"({label})"
        number, chapter_title = self._labels.equations[label]
        return f"({number})" if label in self._own_equations else f"({number}) of “{chapter_title}”"

    def outputs(self, output: NotebookNode) -> list[NotebookNode]:
        record = output.get("metadata", {}).pop(RECORD_KEY, {})
        if record:
            output.metadata[SHOWN_KEY] = {key: record[key] for key in ("kind", "name", "holds") if key in record}
        match record.get("kind"):
            case "figure":
                return [output, nbformat.v4.new_output("display_data", {"text/markdown": self._caption(record)})]
            case "table":
                output.data["text/markdown"] = f"{self._caption(record)}\n\n{record['body']}"
            case "claim" | "finding":
                output.data["text/markdown"] = self.markdown(output.data["text/markdown"])
        return [output]

    def _caption(self, record: Mapping[str, Any]) -> str:
        number = self._labels.numbered(label_of(record))
        caption = self.markdown(record["caption"])
        return f"**{number}.** {caption}" if number else caption


def standalone(run: Executed, values: Mapping[str, Any], labels: Labels) -> NotebookNode:
    notebook = copy.deepcopy(run.notebook)
    notebook.metadata.pop("papermill", None)
    prose = "\n\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    plain = _Plain(labels, values, list(myst.equation_labels(prose)))
    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata.get("tags", [])}
        if cell.cell_type == "markdown":
            template = cell.source
            cell.source = plain.markdown(template)
            if template != cell.source:  # so that running the notebook again fills in new numbers
                cell.metadata[PROSE_KEY] = {"template": template, "filled": cell.source}
        elif cell.cell_type == "code":
            cell.outputs = [each for output in cell.outputs for each in plain.outputs(output)]
    if plain.cited:
        text = f"## References\n\n{labels.references(plain.cited)}"
        notebook.cells.append(nbformat.v4.new_markdown_cell(text, metadata={"tags": [REFERENCES_TAG]}))
    return notebook
