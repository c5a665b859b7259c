"""How kernels are compiled, and the arithmetic that they share."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.extending import intrinsic

# Full fastmath would also assume away NaN and infinity, which the kernels rely on to reject moves.
_VECTORISABLE = {"contract", "reassoc", "nsz", "arcp"}


def _mark_wide(_typing: Any) -> Any:
    def generate(context: Any, builder: Any, *_: Any) -> Any:
        # llvmlite's own `add` takes only the attributes on its short list.
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')
        return context.get_dummy_value()

    return numba.types.none(), generate


# Call it in a function whose loops are bound by arithmetic: on Intel, LLVM otherwise leaves half of AVX-512 unused.
use_widest_vectors: Any = intrinsic(_mark_wide)


@cache
def _shared_source() -> bytes:
    return b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and keep the machine code on disk."""
    # Numba's cache watches only the function's own file. Its name carries the others that it may call.
    siblings = sorted(Path(inspect.getfile(function)).parent.glob("*kernel.py"))
    source = _shared_source() + b"".join(path.read_bytes() for path in siblings)
    function.__qualname__ += "_" + hashlib.sha256(source).hexdigest()[:10]
    return numba.njit(function, cache=True, error_model="numpy", fastmath=_VECTORISABLE)


def helper(function: Callable[..., Any], forceinline: bool = False) -> Any:
    """Compile a function that only kernels call. It may not allocate, so it counts no references."""
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(function, error_model="numpy", fastmath=_VECTORISABLE, forceinline=forceinline, **options)


def inlined(function: Callable[..., Any]) -> Any:
    """A helper on the hot path, where passing its arrays would cost as much as its work."""
    return helper(function, forceinline=True)


def scalar(function: Callable[..., Any]) -> Any:
    """Compile scalar arithmetic in the order written, inlined so that the calling loop vectorises."""
    options: dict[str, Any] = {"forceinline": True, "fastmath": {"contract"}}
    return numba.njit(function, error_model="numpy", **options)
