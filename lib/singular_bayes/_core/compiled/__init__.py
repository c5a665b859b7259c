"""How kernels are compiled, and the arithmetic that they share."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import numba
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, overload, overload_method, register_jitable

from singular_bayes._core.compiled.disk import keep_on_disk
from singular_bayes._core.compiled.linking import WIDE_VECTORS, HelperCompiler
from singular_bayes._core.compiled.waiting import announce_compiling
from singular_bayes._core.source import kernel_digest

# Full fastmath would also assume away NaN and infinity, which the kernels rely on to reject moves.
_VECTORISABLE = {"contract", "reassoc", "nsz", "arcp"}
_LINKED: dict[str, Any] = {
    "error_model": "numpy",
    "pipeline_class": HelperCompiler,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
_NO_ALLOCATION: dict[str, Any] = _LINKED | {"fastmath": _VECTORISABLE, "_nrt": False}
_Record = TypeVar("_Record", bound=type)
_METHODS: dict[str, str] = {}  # from the name of a record's method to the alias under which Numba knows it


def _mark_wide(_typing: Any) -> Any:
    def generate(context: Any, builder: Any, *_: Any) -> Any:
        # llvmlite's own `add` takes only the attributes on its short list.
        set.add(builder.function.attributes, WIDE_VECTORS)
        return context.get_dummy_value()

    return numba.types.none(), generate


# Call it in a function whose loops are bound by arithmetic: on Intel, LLVM otherwise leaves half of AVX-512 unused.
use_widest_vectors: Any = intrinsic(_mark_wide)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and keep the machine code on disk."""
    # The name is in the machine code too, and must not clash with that of another version.
    function.__qualname__ += "_" + kernel_digest(function.__module__)[:10]
    compiled: Any = numba.njit(function, error_model="numpy", fastmath=_VECTORISABLE)
    keep_on_disk(compiled)
    announce_compiling(compiled)
    return compiled


def helper(function: Callable[..., Any], forceinline: bool = False) -> Any:
    """Compile a function that only kernels call. It may not allocate, so it counts no references."""
    return numba.njit(function, forceinline=forceinline, **_NO_ALLOCATION)


def allocating(function: Callable[..., Any]) -> Any:
    """A helper that may make arrays, and so counts references."""
    return numba.njit(function, **_LINKED)


def inlined(function: Callable[..., Any]) -> Any:
    """A helper on the hot path, where passing its arrays would cost as much as its work."""
    return helper(function, forceinline=True)


def shared(function: Callable[..., Any]) -> Any:
    """An inlined helper that Python may call too, and then runs uncompiled."""
    return register_jitable(forceinline=True, **_NO_ALLOCATION)(function)


def compiled_form_of(plain: Callable[..., Any]) -> Callable[[Callable[..., Any]], None]:
    """Where a kernel calls `plain`, it runs these loops instead. They allocate nothing, but are slow in Python."""

    def register(loops: Callable[..., Any]) -> None:
        options: dict[str, Any] = {"jit_options": _NO_ALLOCATION | {"forceinline": True}}
        overload(plain, **options)(wraps(loops)(lambda *_: loops))

    return register


@infer_getattr
class _RecordMethods(AttributeTemplate):
    """Numba attaches a method to all named tuples at once. This leads to it only from a class that defines it."""

    key = numba.types.BaseNamedTuple

    def generic_resolve(self, instance: Any, name: str) -> Any:  # type: ignore[override]
        if name in _METHODS and inspect.isfunction(getattr(instance.instance_class, name, None)):
            return self.context.resolve_getattr(instance, _METHODS[name])
        return None


def _allow_method(method: Callable[..., Any], alias: str) -> None:
    """Every record's method of this name must take the same arguments."""

    @wraps(method)
    def implementation(instance: Any, *_: Any) -> Any:
        return getattr(instance.instance_class, method.__name__, None)

    options: dict[str, Any] = {"jit_options": _NO_ALLOCATION | {"forceinline": True}}
    overload_method(numba.types.BaseNamedTuple, alias, **options)(implementation)


def record(cls: _Record) -> _Record:
    """Let kernels call a NamedTuple's methods, as inlined helpers.

    This is how one kernel serves several families or models. A function passed as an argument would defeat the cache.
    """
    for name, member in vars(cls).items():
        if inspect.isfunction(member) and not name.startswith("_") and name not in _METHODS:
            _METHODS[name] = f"record.{name}"  # no field can have such a name
            _allow_method(member, _METHODS[name])
    return cls


def scalar(function: Callable[..., Any]) -> Any:
    """Compile scalar arithmetic in the order written, inlined so that the calling loop vectorises."""
    options: dict[str, Any] = {"forceinline": True, "fastmath": {"contract"}}
    return numba.njit(function, error_model="numpy", **options)
