"""Executing one chapter, or the two papers, and keeping the notebooks, pages and results."""

from pathlib import Path

import nbformat

from singular_bayes._app.book import records, results, sources
from singular_bayes._app.book.execution import Executed, Resources, execute, execute_in_order
from singular_bayes._app.book.plain_page import write_page
from singular_bayes._app.book.results import results_folder
from singular_bayes._app.book.sources import BookError
from singular_bayes._app.book.standalone import Labels, standalone
from singular_bayes._app.book.summaries import claim_tables
from singular_bayes._io import replacing, require_writable
from singular_bayes.page import without_latex


def _flat_name(chapter: str) -> str:
    return "-".join(Path(chapter).parts[1:])


def _set_aside(notebook: Path, chapter: str) -> None:
    """Both papers have an introduction and experiments, whose runs would otherwise replace each other."""
    for earlier in results.earlier_run(results_folder(notebook)):
        if earlier != chapter and earlier.startswith("chapters/") and chapter.startswith("chapters/"):
            aside = notebook.with_stem(_flat_name(earlier))
            while aside.exists() or results_folder(aside).exists():
                aside = aside.with_stem(f"{aside.stem}-again")
            results_folder(notebook).rename(results_folder(aside))
            if notebook.exists():
                notebook.replace(aside)
            print(f"The earlier run of {earlier} is now {aside}")


def run_chapter(
    root: Path, name: str, profile: str, overrides: dict[str, str], out: Path, resources: Resources, keep: bool = False
) -> Executed:
    """With `keep`, another chapter's run at `out` is renamed, and not replaced."""
    chapter = sources.find(root, name)
    if out.suffix != ".ipynb":
        raise BookError(f"--out must name an .ipynb file, not {out}")
    folder = results_folder(out)
    out.parent.mkdir(parents=True, exist_ok=True)
    require_writable(out)
    results.require_own_folder(folder)
    settings = chapter.earlier_overrides() | sources.profile(root, profile).get(chapter.name, {})
    (run,) = execute([(chapter, settings | chapter.typed(overrides))], resources)
    notebook = standalone(run, records.glued([run]), Labels(root, numbers={}))
    if keep:
        _set_aside(out, chapter.name)
    with replacing(out) as draft:
        nbformat.write(notebook, draft)
    results.write_results([run], folder)
    write_page(notebook, folder / f"{out.stem}.html")
    return run


def run_papers(root: Path, seed: int | None, folder: Path, resources: Resources) -> list[Executed]:
    """Parts I and II in full. Each chapter's page is named after its part and itself."""
    folder.mkdir(parents=True, exist_ok=True)
    results.require_own_folder(folder)
    require_writable(folder / results.RUN_FILE)
    chapters = sources.papers(root)
    overrides = {} if seed is None else {chapter.name: {"seed": seed} for chapter in chapters}
    runs = execute_in_order(root, chapters, overrides, resources)
    results.write_results(runs, folder)
    values = records.glued(runs) | claim_tables(runs)
    labels = Labels(root, numbers={})
    for run in runs:
        write_page(standalone(run, values, labels), folder / f"{_flat_name(run.chapter.name)}.html")
    return runs


def outcome(runs: list[Executed]) -> list[str]:
    """The verdicts, and each sentence of the text that these results do not bear out."""
    lines = [f"{claim.id:<3}  {claim.outcome}\n     {without_latex(claim.claim)}" for claim in results.claims(runs)]
    for _, expectation in records.records(runs, "expectation"):
        if not expectation["holds"]:
            lines.append(f"Unlike the text, this run does not show that {expectation['statement']}.")
    return lines
