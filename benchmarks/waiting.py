"""What a newcomer waits for, by the wall clock and from empty caches."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.measuring import Row, faster, timed

_ROOT = Path(__file__).parents[1]
_RELEASE = "4e04f7a"
_POINTS = """
import numpy as np
rng = np.random.default_rng(0)
X = rng.normal(size=(500, 2)) + 4 * (rng.random((500, 1)) < 0.3)
"""
_OURS = "import singular_bayes as sb; sb.VariationalMixture(3, random_state=0).fit(X)"
_THEIRS = "from sklearn.mixture import BayesianGaussianMixture as Peer; Peer(n_components=3, random_state=0).fit(X)"
_FIRST_CALLS = """
import time, singular_bayes as sb
fit, sample = sb.VariationalMixture(2, compiled=True).fit, sb.sample_posterior
for work in (lambda: fit(X), lambda: sample("abx", *X.T)):
    start = time.perf_counter(); work(); print(time.perf_counter() - start)
"""


def _python(code: str, compiled_code: str) -> str:
    command = [sys.executable, "-W", "ignore", "-c", _POINTS + code]
    return subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": compiled_code}, text=True)


def _afresh(code: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        _python(code, folder)


def first_fit() -> Row:
    ours, theirs = (timed(partial(_afresh, code), 5, time.perf_counter)[0] for code in (_OURS, _THEIRS))
    return faster("Import and first fit of 500 points, nothing compiled", "scikit-learn", ours, theirs, 0.5)


def compile_times() -> str:
    with tempfile.TemporaryDirectory() as folder:
        cold, warm = ([float(line) for line in _python(_FIRST_CALLS, folder).split()] for _ in range(2))
    return (
        f"The other rows leave out compiling. The first compiled fit after installing takes {cold[0]:.1f} s and the "
        f"first sample {cold[1]:.1f} s; in later processes they take {warm[0]:.2f} s and {warm[1]:.2f} s."
    )


def _make_seconds(commit: str, targets: list[str]) -> Iterator[float]:
    """In a fresh copy with its own pinned requirements, whose installation is left off the clock."""
    foreign = ("SINGULAR_", "NUMBA_", "MAKE", "PYTHON", "OMP_", "OPENBLAS_")
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(foreign)}
    with tempfile.TemporaryDirectory() as folder:
        run = partial(subprocess.run, cwd=folder, env=inherited, check=True, stdout=sys.stderr)
        run(["tar", "-x"], input=subprocess.check_output(["git", "archive", commit], cwd=_ROOT))
        run(["make", ".venv/.book"])
        for target in targets:
            yield timed(partial(run, ["make", *target.split()]), 1, time.perf_counter)[0]
            for cache in [Path(folder, "_build"), *Path(folder, "lib").rglob("__pycache__")]:
                shutil.rmtree(cache)


def books() -> Iterator[Row]:
    preview, papers, book = _make_seconds("HEAD", ["book PROFILE=quick", "papers", "book"])
    their_preview, their_book = _make_seconds(_RELEASE, ["book PROFILE=quick", "book"])
    yield faster("`make book` on all cores, from empty caches", "the release", book, their_book, 2)
    yield faster("The same, as a preview", "the release's preview", preview, their_preview, 2.5)
    yield faster("`make papers`, likewise", "the release's whole book", papers, their_book, 4)
