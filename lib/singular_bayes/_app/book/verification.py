"""A run beside the published results: what `verify` says of each figure, table and claim."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from singular_bayes._app.book.comparison import Comparison, allowed_gap, compare
from singular_bayes._app.book.results import ChapterRun, read_run, read_verdicts, runs_in
from singular_bayes._app.book.sources import BookError

Status = Literal["agrees", "DIFFERS", "undecided"]
_MOST_NOISE = 3  # times the published standard errors; a noisier run would agree with almost anything


class Check(NamedTuple):
    status: Status
    subject: str
    detail: str


@dataclass(frozen=True)
class Report:
    folder: Path
    checks: dict[str, list[Check]]  # by chapter
    changes: dict[str, list[str]]  # of each chapter's parameters
    n_estimates: int
    n_chapters_not_run: int
    other_runs: list[Path]

    @property
    def agrees(self) -> bool:
        tally = self._tally()
        return tally["agrees"] > 0 and not tally["DIFFERS"]

    def _tally(self) -> Counter[Status]:
        return Counter(check.status for checks in self.checks.values() for check in checks)

    def __str__(self) -> str:
        lines = [f"Comparing {self.folder} with the published results."]
        for chapter, checks in self.checks.items():
            lines += ["", chapter]
            lines += [f"  changed: {change}" for change in self.changes[chapter]]
            lines += [f"  {check.status:<9}  {check.subject:<20}  {check.detail}" for check in checks]
        return "\n".join([*lines, "", *self._remarks(), self._conclusion()])

    def _remarks(self) -> Iterator[str]:
        if self.n_estimates:
            limit = allowed_gap(self.n_estimates)
            yield f"Among {self.n_estimates:,} estimates, a gap of {limit:.1f} standard errors is allowed."
        if self.n_chapters_not_run:
            yield f"This run leaves out {self.n_chapters_not_run} of the published chapters."
        if self.other_runs:
            yield f"To compare another run, name its folder: {', '.join(map(str, self.other_runs))}."
        if self._tally()["DIFFERS"] and any(self.changes.values()):
            yield "A changed parameter can explain a difference, unless it is the seed."

    def _conclusion(self) -> str:
        tally = self._tally()
        counts = f"{tally['agrees']} agree, {tally['DIFFERS']} differ, {tally['undecided']} undecided"
        if tally["DIFFERS"]:
            return f"The run differs from the published results: {counts}."
        if tally["agrees"]:
            return f"The run agrees with the published results: {counts}."
        return f"Nothing in this run could be compared: {counts}."


def verify(published_folder: Path, path: Path) -> Report:
    """Of the newest run at `path` that has a published chapter."""
    published = read_run(published_folder)
    folders = [folder for folder in runs_in(path) if published.keys() & read_run(folder).keys()]
    if not folders:
        raise BookError(f"{path} holds no chapter of Part I or II, and only their results are published")
    folder, *other_runs = folders
    run = read_run(folder)
    shared = {chapter: entry for chapter, entry in published.items() if chapter in run}
    comparisons = {
        name: compare(published_folder / f"{name}.csv", folder / f"{name}.csv", name in entry.examples)
        for entry in shared.values()
        for name in entry.results
    }
    n_estimates = sum(each.n_estimates for each in comparisons.values() if each)
    published_verdicts = read_verdicts(published_folder)
    verdicts = read_verdicts(folder)
    changes = {chapter: _changes(entry, run[chapter]) for chapter, entry in shared.items()}
    checks = {}
    for chapter, entry in shared.items():
        # With the published parameters a run has the same data sets, so it has no excuse for being less precise.
        if_noisy: Status = "undecided" if changes[chapter] else "DIFFERS"
        checks[chapter] = [_check_result(name, comparisons[name], n_estimates, if_noisy) for name in entry.results]
        checks[chapter] += [_check_claim(id, published_verdicts[id], verdicts.get(id), if_noisy) for id in entry.claims]
    return Report(folder, checks, changes, n_estimates, len(published) - len(shared), other_runs)


def _check_result(name: str, comparison: Comparison | None, n_estimates: int, if_noisy: Status) -> Check:
    if comparison is None:
        return Check("undecided", name, "an example whose numbers have changed, and have no standard error")
    if comparison.mismatch:
        return Check("DIFFERS", name, comparison.mismatch)
    gap = f"{comparison.largest_gap:.1f} standard errors"
    if comparison.largest_gap > allowed_gap(n_estimates):
        return Check("DIFFERS", name, f"by {gap} at {comparison.where}")
    if comparison.noise_ratio > _MOST_NOISE:
        return Check(if_noisy, name, f"its standard errors are {comparison.noise_ratio:.0f} times the published ones")
    if comparison.is_partial:
        return Check("agrees", name, f"within {gap}, but its numbers without one have changed and are not compared")
    return Check("agrees", name, f"within {gap}" if comparison.largest_gap else "the same numbers")


def _check_claim(id: str, published: str, verdict: str | None, if_noisy: Status) -> Check:
    """A verdict is decided by three standard errors. So noise can make it inconclusive, but will not overturn it."""
    if verdict == published:
        return Check("agrees", f"claim {id}", published)
    status = if_noisy if verdict == "inconclusive" else "DIFFERS"
    return Check(status, f"claim {id}", f"{verdict or 'no verdict'} here, and published as {published}")


def _changes(published: ChapterRun, run: ChapterRun) -> list[str]:
    return [
        f"{name} = {run.parameters.get(name)}, published with {value}"
        for name, value in published.parameters.items()
        if run.parameters.get(name) != value
    ]
