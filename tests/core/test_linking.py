"""A helper is compiled with its kernel, and loses nothing by that."""

import os
import platform
import subprocess
import sys

import pytest

PROGRAM = """
import numba
from singular_bayes._core.compiled import inlined, use_widest_vectors

@inlined
def double(values):
    {request}
    for i in range(len(values)):
        values[i] *= 2

outer = numba.njit("void(f8[::1])")(lambda values: double(values))
print(*outer.inspect_asm().values())
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it reads the names of x86 registers")
@pytest.mark.parametrize(("request_line", "is_wide"), [("use_widest_vectors()", True), ("pass", False)])
def test_an_inlined_helper_keeps_its_request_for_wide_vectors(request_line, is_wide):
    """The code is for a processor on which LLVM prefers narrow ones, and is never run."""
    intel = os.environ | {"NUMBA_CPU_NAME": "icelake-server", "NUMBA_CPU_FEATURES": ""}
    assembly = subprocess.check_output(
        [sys.executable, "-c", PROGRAM.format(request=request_line)], env=intel, text=True
    )
    assert ("zmm" in assembly) == is_wide
