"""Whether the default mixture finds the groups of labelled tables, and invents none in a single population."""

import sys
import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import singular_bayes as sb
from benchmarks.measuring import known_answer
from singular_bayes._core.checks import Array

_N_SEEDS = 3
_N_POPULATIONS = 6  # of each kind and shape
_SHAPES = [(20, 4), (30, 10), (60, 20), (200, 1), (500, 3), (1000, 10), (5000, 20)]
_KINDS = ("Gaussian", "Student", "rounded")
# Of mclust 6.0.0 with its defaults: the adjusted Rand index with K chosen, that K, and the index with K given.
_MCLUST = {
    "ais": (0.58, 4, 0.46),
    "crabs": (0.79, 4, 0.79),
    "hawks": (0.64, 6, 0.81),
    "iris": (0.57, 2, 0.90),
    "olive": (0.79, 6, 0.65),
    "penguins": (0.82, 4, 0.96),
    "thyroid": (0.88, 3, 0.88),
    "wine": (0.97, 3, 0.97),
}


def _scores(table: pd.DataFrame, seed: int) -> tuple[float, int, float]:
    """As in `_MCLUST`."""
    X = table.drop(columns="group")
    with warnings.catch_warnings(action="ignore", category=sb.InferenceWarning):
        chosen = sb.select_components(X, seed=seed).best
        given = sb.VariationalMixture(table.group.nunique(), random_state=seed).fit(X)
    of_chosen, of_given = (adjusted_rand_score(table.group, fit.predict(X)) for fit in (chosen, given))
    return of_chosen, chosen.occupied_.sum(), of_given


def labelled_tables(folder: Path) -> Iterator[str]:
    yield "\n| Rand index | Groups | K chosen (that K) | mclust | K given | mclust |\n|---|---:|---:|---:|---:|---:|"
    all_ours, all_theirs = [], []
    for path in sorted(folder.glob("*.csv")):
        table = pd.read_csv(path)
        if "group" not in table:
            continue
        k = table.group.nunique()
        chosen, sizes, given = np.transpose([_scores(table, seed) for seed in range(_N_SEEDS)])
        their_chosen, their_size, their_given = _MCLUST.get(path.stem, (np.nan,) * 3)
        all_ours.append([chosen.mean(), np.abs(sizes - k).mean(), given.mean()])
        all_theirs.append([their_chosen, abs(their_size - k), their_given])
        found = ", ".join(f"{size:g}" for size in sorted(set(sizes)))
        with_choice = f"{chosen.mean():.2f} ({found}) | {their_chosen:.2f} ({their_size})"
        yield f"| {path.stem} | {k} | {with_choice} | {given.mean():.2f} | {their_given:.2f} |"
    (chosen, miss, given), (their_chosen, their_miss, their_given) = np.mean([all_ours, all_theirs], axis=1)
    with_choice = f"{chosen:.3f} (off by {miss:.2f}) | {their_chosen:.3f} (off by {their_miss:.2f})"
    yield f"| Mean | | {with_choice} | {given:.3f} | {their_given:.3f} |"
    targets = {
        "0.80 with K chosen": chosen >= 0.8,
        "K as near as mclust's": miss <= their_miss,
        "0.87 with K given": given >= 0.87,
    }
    verdicts = [f"{target}, {'met' if met else '**missed**'}" for target, met in targets.items()]
    yield f"\nTargets: {'; '.join(verdicts)}."


def _population(kind: str, shape: tuple[int, int], seed: int) -> Array:
    n, size = shape
    rng = np.random.default_rng([seed, n, _KINDS.index(kind)])
    X = rng.normal(size=shape)
    if seed % 2:
        X = X @ (np.eye(size) + rng.normal(size=(size, size)) / np.sqrt(size)) * 10 ** rng.random(size)
    if kind == "Student":
        return X / np.sqrt(rng.chisquare(4, (n, 1)) / 4)
    return X.round() if kind == "rounded" else X


def one_population() -> Iterator[str]:
    cases = list(product(_KINDS, _SHAPES, range(_N_POPULATIONS)))
    with warnings.catch_warnings(action="ignore", category=sb.InferenceWarning):
        n_right = sum(sb.select_components(_population(*case)).best.occupied_.sum() == 1 for case in cases)
    found = f"in {n_right} of {len(cases)} data sets"
    yield known_answer(
        "One population, from 20 × 4 to 5,000 × 20", "one component", found, "95%", n_right >= 0.95 * len(cases)
    )


if __name__ == "__main__":
    for line in labelled_tables(Path(sys.argv[1])):
        print(line, flush=True)
