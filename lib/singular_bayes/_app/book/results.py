"""A folder of results: a CSV file for each figure and table, the verdicts, and what made them."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from singular_bayes._app.book.execution import Executed
from singular_bayes._app.book.records import claim_of, records
from singular_bayes._app.book.sources import BookError
from singular_bayes._io import replacing
from singular_bayes.page import Claim

CLAIMS_FILE = "claims.json"
RUN_FILE = "run.json"


@dataclass(frozen=True)
class ChapterRun:
    """A chapter's entry in run.json."""

    parameters: dict[str, str]  # as Python literals
    results: list[str]  # the names of its CSV files
    examples: list[str]  # those among them whose numbers may change with the seed, and yet have no standard error
    claims: list[str]

    @classmethod
    def of(cls, run: Executed) -> "ChapterRun":
        shown = [record for _, record in records([run], "figure", "table")]
        return cls(
            parameters={name: repr(value) for name, value in run.parameters.items()},
            results=[record["name"] for record in shown],
            examples=[record["name"] for record in shown if record["example"]],
            claims=[claim.id for claim in claims([run])],
        )


def claims(runs: list[Executed]) -> list[Claim]:
    """In the order of their labels."""
    found = (claim_of(record) for _, record in records(runs, "claim"))
    return sorted(found, key=lambda claim: (claim.id[0], len(claim.id), claim.id))


def results_folder(notebook: Path) -> Path:
    return notebook.with_name(f"{notebook.stem}-results")


def require_own_folder(folder: Path) -> None:
    """Results replace the files of an earlier run, and must replace no others."""
    if folder.exists() and any(folder.iterdir()) and not (folder / RUN_FILE).exists():
        raise BookError(f"{folder} holds files that are not a run's results; move them or choose another --out")


def write_results(runs: list[Executed], folder: Path) -> None:
    texts = {RUN_FILE: _as_json({run.chapter.name: asdict(ChapterRun.of(run)) for run in runs})}
    fields = ("id", "claim", "verdict", "evidence")
    texts[CLAIMS_FILE] = _as_json([{key: getattr(claim, key) for key in fields} for claim in claims(runs)])
    for chapter, record in records(runs, "figure", "table"):
        name = f"{record['name']}.csv"
        if name in texts:
            raise BookError(f"{chapter}: the name {record['name']!r} is already taken by a figure or table")
        texts[name] = record["csv"]
    folder.mkdir(parents=True, exist_ok=True)
    earlier = {f"{name}.csv" for entry in earlier_run(folder).values() for name in entry.results}
    for path in folder.glob("*.csv"):
        if path.name in earlier - texts.keys():
            path.unlink()
    for name, text in texts.items():
        with replacing(folder / name) as draft:
            draft.write_bytes(text.encode())


def read_run(folder: Path) -> dict[str, ChapterRun]:
    try:
        entries = json.loads((folder / RUN_FILE).read_bytes())
        return {chapter: ChapterRun(**entry) for chapter, entry in entries.items()}
    except (ValueError, TypeError, AttributeError) as error:
        raise BookError(f"{folder / RUN_FILE} is damaged: {error}") from None


def earlier_run(folder: Path) -> dict[str, ChapterRun]:
    """Empty if the folder has none that can be read."""
    try:
        return read_run(folder)
    except (BookError, OSError):
        return {}


def read_verdicts(folder: Path) -> dict[str, str]:
    try:
        return {claim["id"]: claim["verdict"] for claim in json.loads((folder / CLAIMS_FILE).read_bytes())}
    except (ValueError, TypeError, KeyError) as error:
        raise BookError(f"{folder / CLAIMS_FILE} is damaged: {error}") from None


def runs_in(path: Path) -> list[Path]:
    """The folders of results that a path names, the newest first."""
    folder = results_folder(path) if path.suffix == ".ipynb" else path
    if (folder / RUN_FILE).exists():
        return [folder]
    found = [*folder.glob(f"*/{RUN_FILE}"), *folder.glob(f"*/results/{RUN_FILE}")]
    if not found:
        cause = "holds no results" if folder.is_dir() else "is not a folder"
        raise BookError(f"{folder} {cause}; results come from the commands papers, run and book")
    return [each.parent for each in sorted(found, key=lambda each: each.stat().st_mtime, reverse=True)]


def _as_json(content: object) -> str:
    return json.dumps(content, indent=2) + "\n"
