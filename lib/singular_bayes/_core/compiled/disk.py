"""Keeping a kernel's machine code on disk for as long as the code that it could reach is unchanged.

Numba's own cache watches the kernel's file alone. It would miss an edit of a helper, and heed one of a docstring.
"""

from contextlib import suppress
from typing import Any

from numba.core import caching

from singular_bayes._core.source import kernel_digest


class _ByDigest:
    """Mixed into one of Numba's locators, it names an entry after the code, and not after its file or line."""

    def __init__(self, function: Any, file: str) -> None:
        super().__init__(function, file)  # type: ignore[call-arg]
        self._digest = kernel_digest(function.__module__)

    def get_source_stamp(self) -> str:
        return self._digest

    def get_disambiguator(self) -> str:
        return self._digest[:10]

    @classmethod
    def get_suitable_cache_subpath(cls, _file: str) -> str:
        return "singular_bayes"  # so that two installations of the same code share a folder that lies outside both


class _Storage(caching.CompileResultCacheImpl):
    # The first that can be written: NUMBA_CACHE_DIR, the package's __pycache__, or the user's cache.
    _locator_classes = tuple(  # type: ignore[assignment]
        type(locator.__name__, (_ByDigest, locator), {})
        for locator in caching.CompileResultCacheImpl._locator_classes[:3]
    )


class _Cache(caching.FunctionCache):
    _impl_class = _Storage


def keep_on_disk(compiled: Any) -> None:
    with suppress(RuntimeError, AttributeError):  # no folder is writable, or compiling is switched off
        compiled._cache = _Cache(compiled.py_func)
