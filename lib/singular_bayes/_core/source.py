"""Digests of the library's source, which key its caches."""

import hashlib
import re
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
_PRESENTATION = {"_app", "page"}  # nothing else may import these, so they can change no number
_UNDER_EVERY_KERNEL = {"__init__.py", "_core", "_runner", "_io", "models"}  # theory has nothing for compiled code
# Python's parser would add a second to every import. A test holds these patterns to it, on every file.
_DOCSTRING = re.compile(r'(\A|:\n) *r?""".*?"""$', re.DOTALL | re.MULTILINE)
_COMMENT = re.compile(r"(^ *|  )# [^\"\n]*$|^ *#.*$", re.MULTILINE)


def code_only(text: str) -> str:
    """Without docstrings, comments and blank lines, none of which can change a result."""
    lines = _COMMENT.sub("", _DOCSTRING.sub(r"\1", text)).splitlines()
    return "\n".join(filter(None, lines))


# Read at import, so that the digests describe the code that runs, even if the files are edited meanwhile.
_FILES = [
    (path.relative_to(PACKAGE).parts[0], hashlib.sha256(code_only(path.read_text("utf-8")).encode()).digest())
    for path in sorted(PACKAGE.rglob("*.py"))
]


def _digest(packages: set[str]) -> str:
    return hashlib.sha256(b"".join(digest for package, digest in _FILES if package in packages)).hexdigest()


def kernel_digest(module: str) -> str:
    """Of all that a kernel in this module may import. The packages that hold kernels do not import each other."""
    own_package = module.removeprefix("singular_bayes.").partition(".")[0]
    return _digest(_UNDER_EVERY_KERNEL | {own_package})


DIGEST = _digest({package for package, _ in _FILES} - _PRESENTATION)
