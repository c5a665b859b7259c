"""A Sphinx extension for the site: links to the glossary and the API, and a search index of what a reader sees."""

import inspect
import json
import re
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.nodes import make_refnode

from singular_bayes.page import VERDICTS

NUMBERS_FILE = "numbers.json"  # written beside the sources, for the notebooks that readers download
_NAME = re.compile(r"(?:sb\.)?([\w.]+?)(?:\(.*\))?")
_PUNCTUATION = re.compile(r"[.,;:?!)]+")


def _is_within(node: nodes.Node, *kinds: type) -> bool:
    return node.parent is not None and (isinstance(node.parent, kinds) or _is_within(node.parent, *kinds))


def _link_terms(app: Sphinx, tree: nodes.document, page: str) -> None:
    """Each at its first use in the page's running prose, unless the page defines it."""
    objects = app.env.domaindata["std"]["objects"]
    terms = {name.lower(): place for (kind, name), place in objects.items() if kind == "term" and place[0] != page}
    if not terms:
        return
    defined = {node.astext().lower() for node in tree.findall(nodes.strong)}
    unlinked = {name: place for name, place in terms.items() if name not in defined}
    # Longest first, so that "free energy" is not linked inside "variational free energy".
    any_term = "|".join(r"\s+".join(map(re.escape, name.split())) for name in sorted(terms, key=len, reverse=True))
    pattern = re.compile(rf"(?<![\w-])({any_term})(?![\w-])", re.IGNORECASE)

    def linked(words: str) -> nodes.Node:
        place = unlinked.pop(" ".join(words.lower().split()), None)
        if place is None:
            return nodes.Text(words)
        glossary, anchor = place
        link = make_refnode(app.builder, page, glossary, anchor, nodes.Text(words))
        return nodes.inline("", "", link, classes=["term"])

    for paragraph in list(tree.findall(nodes.paragraph)):
        if isinstance(paragraph.parent, nodes.section):
            for text in [child for child in paragraph.children if isinstance(child, nodes.Text)]:
                paragraph.replace(text, [linked(piece) for piece in pattern.split(text.astext())])


def _link_names(app: Sphinx, tree: nodes.document, page: str) -> None:
    objects = app.env.domaindata["py"]["objects"]
    for literal in list(tree.findall(nodes.literal)):
        name = _NAME.fullmatch(literal.astext())
        entry = name and objects.get(f"singular_bayes.{name[1]}")
        if entry and entry.objtype != "module" and not _is_within(literal, nodes.reference, nodes.title):
            literal.replace_self(make_refnode(app.builder, page, entry.docname, entry.node_id, literal.deepcopy()))


def _keep_punctuation(tree: nodes.document) -> None:
    """A browser would otherwise break the line between a formula and its full stop."""
    for formula in list(tree.findall(nodes.math)):
        parent = formula.parent
        place = parent.index(formula)
        after = parent[place + 1] if place + 1 < len(parent) else ""
        marks = _PUNCTUATION.match(after) if isinstance(after, nodes.Text) else None
        if marks:
            together = nodes.inline("", "", formula, nodes.Text(marks[0]), classes=["together"])
            parent[place : place + 2] = [together, nodes.Text(after[marks.end() :])]


def _finish_page(app: Sphinx, tree: nodes.document, page: str) -> None:
    if app.builder.format != "html":
        return
    _link_terms(app, tree, page)
    _link_names(app, tree, page)
    _keep_punctuation(tree)
    for node in tree.findall(nodes.strong):
        if node.astext() in VERDICTS:
            node["classes"] += ["verdict", node.astext().replace(" ", "-")]


def _readable(tree: nodes.document) -> nodes.document:
    """Without folded code, and with formulas as the words in them, so that phi finds $\\phi_0$ and $\\varphi$."""
    tree = tree.deepcopy()
    for node in list(tree.findall(nodes.Element)):
        if isinstance(node, nodes.math | nodes.math_block):
            node[:] = [nodes.Text(" ".join(re.findall(r"(?:\\var)?([A-Za-z]{2,})", node.astext())))]
        elif "tag_hide-input" in node.get("classes", []):
            node[:] = []
    return tree


def _index_what_is_seen(app: Sphinx) -> None:
    builder: Any = app.builder
    index_page = getattr(builder, "index_page", None)
    if index_page:
        builder.index_page = lambda page, tree, title: index_page(page, _readable(tree), title)


def _without_private_arguments(_app: Sphinx, kind: str, _name: str, thing: Any, *_: Any) -> tuple[str, None] | None:
    """Only the library constructs its results, so their constructors are not shown."""
    if kind != "class" or issubclass(thing, Exception):
        return None
    is_result = (thing.__doc__ or "").startswith("The result of")
    has_private = any(name.startswith("_") for name in inspect.signature(thing).parameters)
    return ("", None) if is_result or has_private else None


def _save_numbers(app: Sphinx, _error: Exception | None) -> None:
    numbers = {
        label: app.config.numfig_format[kind] % ".".join(map(str, number))
        for page in app.env.toc_fignumbers.values()
        for kind in ("figure", "table")
        for label, number in page.get(kind, {}).items()
    }
    Path(app.srcdir, NUMBERS_FILE).write_text(json.dumps(numbers), encoding="utf-8")


def setup(app: Sphinx) -> dict[str, bool]:
    app.setup_extension("sphinx.ext.autodoc")
    app.setup_extension("singular_bayes._app.book.printing")
    app.connect("builder-inited", _index_what_is_seen)
    app.connect("autodoc-process-signature", _without_private_arguments)
    app.connect("doctree-resolved", _finish_page)
    app.connect("build-finished", _save_numbers)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
