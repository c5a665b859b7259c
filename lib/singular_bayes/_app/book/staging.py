"""From executed notebooks to the folder that Jupyter Book renders."""

import base64
import copy
import json
import re
import shutil
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import nbformat
import yaml
from markdown_it.token import Token
from nbformat import NotebookNode

from singular_bayes._app.book import myst, sources
from singular_bayes._app.book.execution import Executed
from singular_bayes._app.book.records import claim_of, filled, label_of, record_of
from singular_bayes._app.book.repository import Repository, citation_file
from singular_bayes._app.book.results import write_results
from singular_bayes.page import Claim

MATHJAX = files("sphinx-mathjax-offline") / "static/mathjax/tex-svg-full.js"
_BOKEH = ("bokeh.min.js", "bokeh-widgets.min.js")
_BOX_STYLES = {"reproduced": "tip", "conditional": "caution", "not reproduced": "error"}
_PREVIEW = "Preview: computed from few data sets, so numbers are noisy and verdicts may not match the text."


def _write(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def _prose(text: str, values: Mapping[str, Any], chapter: str) -> str:
    """Filled in, and with links to sources made links to documents, since notebooks are staged as .ipynb."""
    # "./" keeps a chapter's name from matching a module's.
    return re.sub(r"\]\(([\w./]+)\.md\)", r"](./\1)", filled(text, values, chapter))


def _latex(command: str) -> str:
    return f"```{{raw}} latex\n{command}\n```"


def _as_front_page_of_pdf(block: Token, source: str) -> str:
    """LaTeX puts the front page's title on the cover, and would make each of its sections a chapter."""
    if source.startswith("# "):
        return source + "\n\n" + _latex(r"\chapter{Summary}")
    return f":::{{rubric}} {block.content}\n:::" if source.startswith("## ") else source


def _box(label: str, title: str, style: str, body: str) -> str:
    return f"({label.lower()})=\n:::{{admonition}} {title}\n:class: {style}\n\n{body}\n:::"


def _claim_box(claim: Claim) -> str:
    body = f"**{claim.claim}**\n\n{claim.body}"
    if claim.shown_in:
        links = " and ".join(f"{{numref}}`{target}`" for target in claim.shown_in)
        body += f" See {links}."
    return _box(f"claim-{claim.id}", f"Claim {claim.id}: {claim.outcome}", _BOX_STYLES.get(claim.verdict, "note"), body)


def _ends_in_dropdown(cell: NotebookNode) -> bool:
    blocks = myst.blocks(cell.source) if cell.cell_type == "markdown" else []
    return bool(blocks) and blocks[-1].type == "colon_fence" and myst.Directive.of(blocks[-1]).name == "dropdown"


def _with_check(solution: str, cell: NotebookNode) -> str:
    """A solution's dropdown, with a code cell and what it printed moved inside."""
    prose, _, closing_fence = solution.rstrip().rpartition("\n")
    printed = "".join(output.get("text") or output.get("data", {}).get("text/plain", "") for output in cell.outputs)
    check = f"```python\n{cell.source}\n```"
    if printed:
        check += f"\n\n```text\n{printed.rstrip()}\n```"
    return f"{prose}\n\n{check}\n{closing_fence}"


class _Page:
    """Turns one chapter's records into MyST."""

    def __init__(self, name: str, values: Mapping[str, Any], folder: Path, profile: str, pdf: bool) -> None:
        self.name = name
        self.values = values
        self.folder = folder
        self.pdf = pdf
        self.to_root = "../" * name.count("/")
        flags = "" if profile == "paper" else f" --profile {profile}"
        self.command = f"`singular-bayes run {name}{flags}`"

    def _link(self, text: str, target: str) -> str:
        return f"{text}: `{target}`" if self.pdf else f'<a href="{self.to_root}{target}" download>{text}</a>'

    def _caption(self, record: dict[str, Any]) -> str:
        text = " ".join(filled(record["caption"], self.values, self.name).split())
        data = self._link("Data (CSV)", f"results/{record['name']}.csv")
        return f"{text} {data}; regenerate with {self.command}."

    def _myst(self, output: NotebookNode) -> str:
        record = record_of(output)
        match record["kind"]:
            case "figure":
                image = f"figures/{record['name']}.png"
                _write(self.folder / image, base64.b64decode(output.data["image/png"]))
                options = f":name: {label_of(record)}\n:alt: {json.dumps(record['alt'])}\n:width: 100%"
                if record["overlaps"]:
                    options += "\n:figclass: has-overlaps"  # for the site's tests
                return f":::{{figure}} /{image}\n{options}\n\n{self._caption(record)}\n:::"
            case "table":
                return f":::{{table}} {self._caption(record)}\n:name: {label_of(record)}\n\n{record['body']}\n:::"
            case "claim":
                return _claim_box(claim_of(record))
            case "finding":
                return _box(f"finding-{record['id']}", record["question"], "note", record["answer"])
            case "explorer" if self.pdf:
                return f"(explorer-{record['name']})=\n*The sliders are on the site.*"
            case "explorer":
                scripts = "".join(f'<script src="{self.to_root}assets/{script}"></script>' for script in _BOKEH)
                raw = f"````{{raw}} html\n{scripts}{record['html']}\n````"
                return f"(explorer-{record['name']})=\n:::{{div}}\n{raw}\n:::"  # raw HTML cannot take a label
            case "markdown":
                return output.data["text/markdown"]
        return ""

    def notebook(self, executed: NotebookNode) -> NotebookNode:
        notebook = copy.deepcopy(executed)
        hides_parameters = any({"parameters", "remove-cell"} <= set(cell.metadata.tags) for cell in notebook.cells)
        cells = []
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                cell.source = _prose(cell.source, self.values, self.name)
                if self.pdf and self.name.endswith("/index"):
                    cell.source = myst.rewritten(cell.source, _as_front_page_of_pdf)
                cells.append(cell)
                continue
            texts = [self._myst(output) for output in cell.outputs if record_of(output)]
            cell.outputs = [output for output in cell.outputs if not record_of(output)]
            if "injected-parameters" in cell.metadata.tags and hides_parameters:
                cell.metadata.tags.append("remove-cell")
            if self.pdf and "hide-input" in cell.metadata.tags:
                cell.metadata.tags = ["remove-input"]
            if "solution" in cell.metadata.tags and _ends_in_dropdown(cells[-1]):
                cells[-1].source = _with_check(cells[-1].source, cell)
            else:
                cells.append(cell)
            cells.append(nbformat.v4.new_markdown_cell("\n\n".join(texts)))
        if not self.pdf:
            download = self._link("Download this page as a notebook", f"_sources/{self.name}.ipynb")
            cells.append(nbformat.v4.new_markdown_cell(f"{download}, or rerun it with {self.command}."))
        notebook.cells = [cell for cell in cells if cell.source]
        return notebook


def stage(
    root: Path,
    runs: list[Executed],
    values: Mapping[str, Any],
    folder: Path,
    profile: str,
    pdf: bool,
    repository: Repository | None,
) -> None:
    shutil.copytree(root / "chapters", folder / "chapters", ignore=shutil.ignore_patterns("*.md", "*.ipynb", ".*"))
    shutil.copy(root / "_toc.yml", folder)
    executed = {run.chapter.name: run.notebook for run in runs}
    # Sphinx's LaTeX writer drops the captions of the table of contents.
    parts = sources.part_titles(root) if pdf else {}
    for chapter in sources.chapters(root):
        opening = _latex(f"\\part{{{parts[chapter.name]}}}") + "\n\n" if chapter.name in parts else ""
        closing = f"\n\n{repository.links(chapter.name, chapter.name in executed)}" if repository and not pdf else ""
        if chapter.name in executed:
            notebook = _Page(chapter.name, values, folder, profile, pdf).notebook(executed[chapter.name])
            notebook.cells[0].source = opening + notebook.cells[0].source
            notebook.cells[-1].source += closing
            _write(folder / f"{chapter.name}.ipynb", nbformat.writes(notebook))
        else:
            _write(folder / f"{chapter.name}.md", opening + _prose(chapter.text(), values, chapter.name) + closing)

    # Whatever is under extra/ is copied to the site's top, so that no page needs the network.
    write_results(runs, folder / "extra/results")
    _write(folder / "extra/CITATION.cff", yaml.safe_dump(citation_file(root, repository), sort_keys=False))
    bokeh = [files("bokeh") / "server/static/js" / name for name in _BOKEH]
    for script in [MATHJAX, *bokeh]:
        _write(folder / "extra/assets" / script.name, script.read_bytes())

    config = yaml.safe_load((root / "_config.yml").read_text(encoding="utf-8"))
    if profile != "paper":
        config["sphinx"]["config"]["html_theme_options"]["announcement"] = _PREVIEW
        config["sphinx"]["config"]["today"] = _PREVIEW
    _write(folder / "_config.yml", yaml.safe_dump(config))
