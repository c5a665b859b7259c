"""The names that docstring examples take for granted."""

import numpy as np
import pytest

import singular_bayes as sb


@pytest.fixture(autouse=True)
def _example_names(doctest_namespace: dict[str, object]) -> None:
    doctest_namespace.update(np=np, sb=sb)
