"""The digests that key the caches must miss no edit of the code."""

import ast
import io
import tokenize

from singular_bayes._core.source import PACKAGE, code_only

LAYOUT = {tokenize.COMMENT, tokenize.NL, tokenize.NEWLINE, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER}


def tokens(text, leaving_out=()):
    found = tokenize.generate_tokens(io.StringIO(text).readline)
    return [(each.start[1], each.string) for each in found if each.type not in LAYOUT and each.start not in leaving_out]


def docstring_starts(text):
    holders = [
        node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
    ]
    return {(node.body[0].lineno, node.body[0].col_offset) for node in holders if ast.get_docstring(node)}


def test_only_docstrings_and_comments_are_left_out_of_a_digest():
    paths = [path for path in PACKAGE.rglob("*.py") if not {"_app", "page"} & set(path.relative_to(PACKAGE).parts)]
    assert len(paths) > 100
    for path in paths:
        text = path.read_text("utf-8")
        assert tokens(code_only(text)) == tokens(text, leaving_out=docstring_starts(text)), path
