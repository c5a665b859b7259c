"""Every comparison in one run, as a report in Markdown."""

import datetime
import multiprocessing
import os
import platform
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import partial
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any

import joblib
import psutil

import singular_bayes as sb
from benchmarks import (
    alarms,
    any_model,
    clustering,
    evidence,
    groups,
    local_coefficient,
    mcmc,
    scaling,
    shift,
    variational,
    waiting,
)
from benchmarks.measuring import Row, three_figures

Section = Callable[[], Iterable[str]]  # lines of the report
_RATIOS = "\n| Work | Baseline | Ours | Theirs | Ratio | Target |\n|---|---|---:|---:|---:|---|"
_KNOWN_ANSWERS = "\n| Work | Known answer | Found | Target |\n|---|---|---|---|"


def _line(row: Row) -> str:
    target = "" if row.target is None else f"{row.target:g}×, {'met' if row.ratio >= row.target else '**missed**'}"
    return f"| {row.work} | {row.baseline} | {row.ours} | {row.theirs} | {three_figures(row.ratio)}× | {target} |"


def _machine() -> str:
    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    peers = ("scikit-learn", "stepmix", "emcee", "numpyro", "dynesty", "nautilus-sampler")
    packages = ", ".join(f"{each} {version(each)}" for each in ("numpy", "numba", *peers))
    processor = f"{name[1] if name else platform.processor()} ({platform.machine()}, {psutil.cpu_count()} cores)"
    return f"Measured on {datetime.date.today()}: {processor}, Python {platform.python_version()}, {packages}."


def _speed() -> Iterator[str]:
    notes: list[str] = []
    for row in chain(variational.rows(), clustering.rows(notes), mcmc.rows(notes), [any_model.against_numpyro()]):
        yield _line(row)
    yield ""
    yield from (f"- {note}" for note in [*notes, scaling.machine_limit(), waiting.compile_times()])


def _growth() -> list[str]:
    with warnings.catch_warnings(action="ignore", category=sb.InferenceWarning):  # fits are cut short on purpose
        return ["", *scaling.growth()]


def _take_a_core(free_cores: Any) -> None:
    core = free_cores.get()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [sorted(os.sched_getaffinity(0))[core]])


def _collected(section: Section) -> list[str]:
    return list(section())


def _side_by_side(sections: dict[str, Section]) -> dict[str, list[str]]:
    """Two at a time, each in a process that has one core. A section holds both sides of its comparisons."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    context = multiprocessing.get_context("spawn")
    n_processes = min(2, joblib.cpu_count())
    free_cores = context.SimpleQueue()
    for core in range(n_processes):
        free_cores.put(core)
    start = time.perf_counter()
    results = {}
    with ProcessPoolExecutor(n_processes, context, _take_a_core, (free_cores,)) as pool:
        names = {pool.submit(_collected, section): name for name, section in sections.items()}
        for future in as_completed(names):
            if future.exception():
                pool.shutdown(wait=False, cancel_futures=True)
            results[names[future]] = future.result()
            minutes = (time.perf_counter() - start) / 60
            print(f"After {minutes:.0f} minutes: {names[future]}", *future.result(), sep="\n", file=sys.stderr)
    return results


def report(tables: Path | None, nist: Path | None, with_books: bool) -> list[str]:
    notes: list[str] = []
    on_all_cores = [waiting.first_fit(), scaling.two_workers(notes)]
    sections: dict[str, Section] = {  # the longest first, but for the one that is likeliest to stop the run
        "speed": _speed,
        "peers": evidence.beside_peers,
        "evidence": partial(evidence.known_answers, tables),
        "shift": shift.lines,
        "local": local_coefficient.known_answers,
        "nist": partial(any_model.on_nist, nist) if nist else list,
        "alarms": alarms.known_answers,
        "population": groups.one_population,
        "tables": partial(groups.labelled_tables, tables) if tables else list,
        "growth": _growth,
    }
    done = _side_by_side(sections)
    books = list(waiting.books()) if with_books else []
    lines = [_machine(), _RATIOS, *map(_line, books + on_all_cores), *done["speed"], *(f"- {note}" for note in notes)]
    lines += chain(*(done[name] for name in ("peers", "shift", "growth", "tables")))
    lines += chain([_KNOWN_ANSWERS], *(done[name] for name in ("evidence", "local", "alarms", "nist", "population")))
    return lines
