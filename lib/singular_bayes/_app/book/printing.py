"""A Sphinx extension for the PDF: what the site folds or scrolls must fit on paper."""

from docutils import nodes
from sphinx.application import Sphinx

_MOST_ROWS = 24  # of a table that is kept on one page
_WIDTH_RANGE = (8, 45)  # letters that a column counts for


def _box_dropdowns(tree: nodes.document) -> None:
    """Otherwise a heading would open each, and nothing would show where the main text goes on."""
    for dropdown in list(tree.findall(nodes.container)):
        if dropdown.get("design_component") == "dropdown" and dropdown["has_title"]:
            title, *body = dropdown.children
            dropdown.replace_self(nodes.admonition("", nodes.title("", "", *title.children), *body))


def _wrap_long_tables(tree: nodes.document) -> None:
    """LaTeX wraps the cells of a table that runs over pages only if it is told their widths."""
    for table in tree.findall(nodes.table):
        rows = list(table.findall(nodes.row))
        if len(rows) > _MOST_ROWS and "colwidths-given" not in table["classes"]:
            table["classes"] = ["colwidths-given", "longtable"]
            least, most = _WIDTH_RANGE
            for place, column in enumerate(table.findall(nodes.colspec)):
                longest = max(len(row[place].astext()) for row in rows)
                column["colwidth"] = min(max(longest + 3, least), most)


def _skip_no_numbers(tree: nodes.document) -> None:
    """LaTeX counts a long table even if it has no caption, and later numbers would then differ from the site's."""
    for table in list(tree.findall(nodes.table)):
        if "longtable" in table["classes"] and not isinstance(table[0], nodes.title):
            step_back = nodes.raw("", r"\addtocounter{table}{-1}", format="latex")
            table.parent.insert(table.parent.index(table) + 1, step_back)


def _fit_on_paper(app: Sphinx, tree: nodes.document, _page: str) -> None:
    if app.builder.format == "latex":
        _box_dropdowns(tree)
        _wrap_long_tables(tree)
        _skip_no_numbers(tree)


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("doctree-resolved", _fit_on_paper)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
