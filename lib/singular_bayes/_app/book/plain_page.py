"""A reader's notebook as one plain web page, which needs neither the site nor the network."""

from html import escape
from pathlib import Path
from string import Template

from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from nbformat import NotebookNode

from singular_bayes._app.book import myst
from singular_bayes._app.book.staging import MATHJAX
from singular_bayes._app.book.standalone import SHOWN_KEY
from singular_bayes._io import replacing

_PAGE = Template("""<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>$title</title>
<style>
body { max-width: 48rem; margin: 2rem auto; padding: 0 1rem; font: 1rem/1.55 system-ui, sans-serif; }
pre { padding: 0.5rem; background: #f4f4f4; font-size: 0.8rem; white-space: pre-wrap; overflow-wrap: anywhere; }
pre.output { background: none; border-left: 3px solid #ccc; }
img { width: 100%; min-width: 540px; }
.differs { padding: 0.5rem; border-left: 3px solid #d55e00; background: #fdf1e8; }
table, div.math, .wide { display: block; overflow-x: auto; }
td, th { padding: 0.2rem 0.5rem; font-size: 0.85rem; text-align: left; }
</style>
<script>MathJax = { options: { ignoreHtmlClass: "prose", processHtmlClass: "math" } };</script>
<script defer src="$mathjax"></script>
<body><main class="prose">
$body
</main></body>
</html>
""")


def _formula(tex: str, options: dict[str, bool]) -> str:
    return rf"\[{escape(tex)}\]" if options["display_mode"] else rf"\({escape(tex)}\)"


_MARKDOWN = MarkdownIt().enable("table").use(dollarmath_plugin, renderer=_formula)


def _output(output: NotebookNode) -> str:
    shown = output.get("metadata", {}).get(SHOWN_KEY, {})
    kind = shown.get("kind")
    data = output.get("data", {})
    text = escape(output.get("text") or data.get("text/plain", ""))
    link = f'<p><a href="{shown["name"]}.csv">Data (CSV)</a></p>' if kind in ("figure", "table") else ""
    if kind == "glue" or shown.get("holds"):  # the prose already says it
        return ""
    if kind == "expectation":
        return f'<p class="differs">{text}</p>'
    if "image/png" in data:
        source = f"data:image/png;base64,{escape(data['image/png'])}"
        return f'<div class="wide"><img src="{source}" alt="{text}"></div>{link}'
    if "text/markdown" in data:
        return _MARKDOWN.render(data["text/markdown"]) + link
    return f'<pre class="output">{text}</pre>' if text else ""


def _cell(cell: NotebookNode) -> str:
    if cell.cell_type != "code":
        return _MARKDOWN.render(cell.source)
    tags = set(cell.metadata.tags)
    code = f"<pre>{escape(cell.source)}</pre>"
    outputs = "".join(map(_output, cell.outputs))
    if "solution" in tags:
        return f"<details><summary>The solution's check</summary>{code}{outputs}</details>"
    if tags & {"hide-input", "remove-input", "remove-cell"}:
        code = f"<details><summary>Show code</summary>{code}</details>"
    return code + outputs


def write_page(notebook: NotebookNode, path: Path) -> None:
    prose = "\n\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    title = escape(myst.title(prose) or path.stem)
    html = _PAGE.substitute(title=title, mathjax=MATHJAX.name, body="\n".join(map(_cell, notebook.cells)))
    for target, content in ((path, html.encode()), (path.with_name(MATHJAX.name), MATHJAX.read_bytes())):
        with replacing(target) as draft:
            draft.write_bytes(content)
