"""Set-up shared by the tests and the docstring examples."""

import os

import numpy as np
import pytest

import singular_bayes as sb

# Without it, scikit-learn skips one of its estimator checks. SciPy reads it on import.
os.environ["SCIPY_ARRAY_API"] = "1"


@pytest.fixture(autouse=True)
def _example_names(doctest_namespace: dict[str, object]) -> None:
    doctest_namespace.update(np=np, sb=sb)
