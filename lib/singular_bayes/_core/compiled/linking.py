"""Leaving a helper's compilation to the kernel that it is linked into.

Numba optimises every function, and makes machine code of it, before it links the function into its callers. For nested
helpers that repeats the work at each level, and only the outermost copy ever runs.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

WIDE_VECTORS = '"prefer-vector-width"="512"'  # an attribute of an LLVM function


class _Unfinished(JITCodeLibrary):
    _asks_for_wide_vectors = False

    def add_ir_module(self, ir_module: Any) -> None:
        self._asks_for_wide_vectors |= any(WIDE_VECTORS in function.attributes for function in ir_module.functions)
        super().add_ir_module(ir_module)

    def _optimize_final_module(self) -> None:
        # Inlining would drop the request, so these loops are vectorised first.
        if self._asks_for_wide_vectors:
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # keeps the copy that callers get
        for function in self.get_defined_functions():
            function.linkage = "available_externally"  # for which LLVM makes no machine code
        super()._finalize_final_module()


class HelperCompiler(Compiler):
    """A `pipeline_class` for a function that Python never calls."""

    def compile_extra(self, func: Any) -> Any:
        self.state.library = _Unfinished(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)
