"""The library beside its peers: one core, one run, the same inputs, and a check that answers agree."""

import os

# Read when the numerical libraries load, so it has to come before any of them is imported.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", JAX_ENABLE_X64="1")
