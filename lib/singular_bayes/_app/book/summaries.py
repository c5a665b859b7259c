"""Tables about the whole book, which any page may place: claims and provenance."""

import datetime
import platform
from collections import Counter
from importlib.metadata import version
from pathlib import Path

from singular_bayes._app.book.execution import Executed
from singular_bayes._app.book.repository import Repository, citation, commit
from singular_bayes._app.book.results import claims
from singular_bayes.page import VERDICTS, Claim

_PACKAGES = ("singular-bayes", "numpy", "scipy", "numba", "pandas", "scikit-learn", "arviz-stats", "jupyter-book")


def _table(widths: dict[str, int], rows: list[list[str]]) -> str:
    """`widths` maps each column's heading to its percentage."""
    lines = [list(widths), ["---"] * len(widths), *rows]
    body = "\n".join("| " + " | ".join(line) + " |" for line in lines)
    return f":::{{table}}\n:widths: {' '.join(map(str, widths.values()))}\n:class: longtable\n\n{body}\n:::"


def _provenance(runs: list[Executed], root: Path, profile: str) -> str:
    facts = [
        ["Built", f"{datetime.datetime.now(datetime.UTC):%Y-%m-%d %H:%M} UTC"],
        ["Profile", f"`{profile}`"],
        ["Commit", commit(root)],
        ["Python", f"{platform.python_version()} on {platform.system()} ({platform.machine()})"],
        *([package, version(package)] for package in _PACKAGES),
    ]
    chapters = _table({"Chapter": 30, "Seconds": 12, "Parameters": 58}, list(map(_chapter_row, runs)))
    return _table({"Item": 25, "Value": 75}, facts) + "\n\n" + chapters


def _chapter_row(run: Executed) -> list[str]:
    parameters = ", ".join(f"`{name}={value!r}`" for name, value in run.parameters.items())
    return [f"[](/{run.chapter.name}.ipynb)", f"{run.seconds:.0f}", parameters]


def _claim_row(claim: Claim) -> list[str]:
    outcome = claim.outcome.replace(claim.verdict, f"**{claim.verdict}**", 1)
    return [f"[{claim.id}](#claim-{claim.id.lower()})", claim.claim, outcome]


def claim_tables(runs: list[Executed]) -> dict[str, str]:
    values = {}
    for paper in "AB":
        own = [claim for claim in claims(runs) if claim.id.startswith(paper)]
        values[f"claims_{paper}"] = _table({"No.": 8, "Claim": 58, "Verdict": 34}, list(map(_claim_row, own)))
        tally = Counter(claim.verdict for claim in own)
        values[f"tally_{paper}"] = ", ".join(f"{tally[verdict]} {verdict}" for verdict in VERDICTS if tally[verdict])
    return values


def summaries(runs: list[Executed], root: Path, profile: str, repository: Repository | None) -> dict[str, str]:
    return {"provenance": _provenance(runs, root, profile), "citation": citation(root, repository)} | claim_tables(runs)
