"""The command line."""

import io
import json
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

app = typer.Typer(
    help="Bayesian learning in singular models: rerun the book or a part of it, verify a run, or fit your own data.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_BUILD = Path("_build")
_STRUCTURES = ("auto", "full", "tied", "diag", "spherical")
_PASS_EXTRAS = {"allow_extra_args": True, "ignore_unknown_options": True}
Profile = Annotated[str, Option(help="paper, or quick for a preview from fewer data sets.")]
Jobs = Annotated[int | None, Option(min=1, help="Worker processes. [default: one a core]")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run experiments on this Dask scheduler.")]


@app.callback()
def _print_any_character() -> None:
    # Redirected output is in cp1252 on Windows, which lacks most of the characters that a column's name may hold.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


@contextmanager
def _plain_errors(subject: str = "", status: int = 1) -> Iterator[None]:
    """A user's mistake gets a message, not a traceback."""
    try:
        yield
    except (ValueError, OSError) as error:
        typer.echo(f"Error: {subject}{error}", err=True)
        raise typer.Exit(status) from None


@contextmanager
def _book_tools() -> Iterator[Path]:
    """The book's sources. The modules that work on them can be imported inside the block."""
    with _plain_errors():
        try:
            from singular_bayes._app.book import build, sources  # noqa: F401
        except ModuleNotFoundError as error:
            raise ValueError(
                f'{error.name} is missing: install the extra "book", as in pip install ".[book]"'
            ) from None
        stops = (signal.SIGINT, signal.SIGTERM)  # a shell's background jobs start out ignoring the first
        handlers = {stop: signal.signal(stop, signal.default_int_handler) for stop in stops}
        try:
            yield sources.default_root()
        except KeyboardInterrupt:
            typer.echo("Interrupted. Finished chunks are kept, and the next run resumes from them.", err=True)
            raise typer.Exit(130) from None
        finally:
            for stop, handler in handlers.items():
                signal.signal(stop, handler)


def _resources(out: Path, jobs: int | None, scheduler: str | None) -> Any:
    from singular_bayes._app.book.execution import Resources

    return Resources(Path(os.environ.get("SINGULAR_BAYES_CACHE") or out / "cache"), jobs, scheduler)


@app.command()
def book(
    profile: Profile = "paper",
    out: Annotated[Path, Option(metavar="DIR", help="The site goes in DIR/html, the cache in DIR/cache.")] = _BUILD,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    pdf: Annotated[bool, Option("--pdf", help="Make DIR/singular-bayes.pdf instead of the site.")] = False,
    source: Annotated[Path | None, Option(metavar="DIR", help="Build from this copy of the book's sources.")] = None,
    with_pdf: Annotated[bool, Option("--with-pdf", help="Make the site and the PDF from one execution.")] = False,
    repository: Annotated[
        str | None,
        Option(metavar="URL", envvar="SINGULAR_BAYES_REPOSITORY", help="Link each page to its source there."),
    ] = None,
) -> None:
    """Execute every chapter and render the book."""
    with _book_tools() as root:
        from singular_bayes._app.book.build import build_book

        resources = _resources(out, jobs, scheduler)
        formats = ["pdf"] if pdf else ["html"]
        if with_pdf:
            formats = ["html", "pdf"]
        for built in build_book(source or root, profile, out, resources, formats, repository):
            typer.echo(f"Built {built}")


def _overrides(words: list[str]) -> dict[str, str]:
    """Typer has no repeatable option of two values, so these are picked from the leftover words."""
    flags = words[::3]
    names = words[1::3]
    values = words[2::3]
    if len(words) % 3 or not set(flags) <= {"-p", "--parameter"}:
        raise ValueError(f"give each parameter as -p NAME VALUE, not as {' '.join(words)!r}")
    return dict(zip(names, values, strict=True))


@app.command(context_settings=_PASS_EXTRAS)
def run(
    context: typer.Context,
    chapter: Annotated[str, Argument(help="As in _toc.yml, such as chapters/guide/own_data; or a .md or .ipynb file.")],
    out: Annotated[Path | None, Option(metavar="FILE.ipynb", help="[default: _build/NAME.ipynb]")] = None,
    profile: Profile = "paper",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Execute one chapter. Each -p NAME VALUE after it sets a parameter to a Python literal, or else to text."""
    target = out or _BUILD / f"{Path(chapter).stem}.ipynb"
    with _book_tools() as root:
        from singular_bayes._app.book.rerunning import outcome, run_chapter
        from singular_bayes._app.book.results import results_folder

        resources = _resources(_BUILD, jobs, scheduler)
        executed = run_chapter(root, chapter, profile, _overrides(context.args), target, resources, keep=not out)
        written = f"Wrote {target}, and its page and results in {results_folder(target)}"
        typer.echo("\n".join([*outcome([executed]), written]))


@app.command()
def papers(
    out: Annotated[Path, Option(metavar="DIR", help="Results go in DIR/papers, the cache in DIR/cache.")] = _BUILD,
    seed: Annotated[int | None, Option(min=0, help="For every chapter. [default: the published one]")] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Execute Parts I and II in full, which reproduce the two papers, and print the verdicts."""
    with _book_tools() as root:
        from singular_bayes._app.book.rerunning import outcome, run_papers

        runs = run_papers(root, seed, out / "papers", _resources(out, jobs, scheduler))
        typer.echo("\n".join([*outcome(runs), f"Wrote the pages and results in {out / 'papers'}"]))


@app.command()
def verify(
    folder: Annotated[Path, Argument(help="A run's results or notebook, or a folder of runs for its newest.")] = _BUILD,
) -> None:
    """Compare a run with the published results, within Monte Carlo error. The exit status is 0 only if they agree."""
    with _book_tools() as root, _plain_errors(status=2):
        from singular_bayes._app.book import sources, verification

        report = verification.verify(root / sources.PUBLISHED, folder)
    typer.echo(report)
    if not report.agrees:
        raise typer.Exit(1)


@app.command(context_settings={"allow_extra_args": True})
def fit(
    context: typer.Context,
    file: Annotated[Path, Argument(exists=True, dir_okay=False, help="At most 500 MB and 2,000,000 rows.")],
    columns: Annotated[
        list[str] | None, Option(help="Up to 200 names or positions; put it after the file. [default: all numeric]")
    ] = None,
    components: Annotated[int | None, Option(min=1, max=50, metavar="K", help="[default: lowest free energy]")] = None,
    max_components: Annotated[
        int | None, Option(min=1, max=50, help="The largest K to try. [default: 8, and more while they help]")
    ] = None,
    family: Annotated[str, Option(help="auto, normal, student, categorical, bernoulli or poisson.")] = "auto",
    weights: Annotated[str | None, Option(metavar="COLUMN", help="How many times each row was seen.")] = None,
    covariance: Annotated[str, Option(help="full, tied, diag, spherical, or auto to choose.")] = "auto",
    resolution: Annotated[
        float | None, Option(min=0, metavar="STEP", help="The values' rounding step. By default it is found.")
    ] = None,
    concentration: Annotated[float, Option(help="The hyperparameter of the weights' Dirichlet prior.")] = 1.0,
    starts: Annotated[int, Option(min=1, help="Further k-means starts, for the best K.")] = 10,
    seed: Annotated[int, Option(min=0)] = 0,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of the report.")] = False,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw the fit, as .png, .pdf or .svg.")] = None,
    labels: Annotated[Path | None, Option(metavar="FILE", help="Write the rows back, with their components.")] = None,
    missing: Annotated[str, Option(help="For missing values: auto, error, drop or integrate.")] = "auto",
    impute: Annotated[bool, Option("--impute", help="Fill in the missing values in the --labels file.")] = False,
    drop_missing: Annotated[bool, Option("--drop-missing", help="The same as --missing drop.")] = False,
    delimiter: Annotated[str | None, Option(help="One character, or the word tab.")] = None,
    decimal: Annotated[str | None, Option(help="The decimal mark: . or ,")] = None,
    header: Annotated[bool | None, Option("--header/--no-header", help="Whether the first row is names.")] = None,
    comments: Annotated[
        bool | None, Option("--comments/--no-comments", help="Whether to leave out rows that begin with #.")
    ] = None,
    skip_rows: Annotated[int, Option(min=0, help="Lines to skip at the top.")] = 0,
    skip_footer: Annotated[int | None, Option(min=0, help="Rows to skip at the end.")] = None,
    encoding: str = "utf-8-sig",
    units_row: Annotated[bool, Option("--units-row", help="Skip a row of units under the header.")] = False,
) -> None:
    """Fit a mixture to a CSV, Excel or Parquet file by variational Bayes: by default, to its numeric columns."""
    # Imported here, so that --help is quick.
    from singular_bayes._app.fit import families, outputs, reading
    from singular_bayes._core import checks as check
    from singular_bayes._io import ReadOptions

    with _plain_errors():
        check.positive("--concentration", concentration)
        check.one_of("--covariance", covariance, _STRUCTURES)
        if covariance != "auto" and family not in families.OF_MEASUREMENTS:
            raise ValueError("--covariance is for --family normal or student")
        if context.args and not columns:
            raise ValueError(f"unexpected {context.args[0]!r}: give one file, and put column names after --columns")
        columns = (columns or []) + context.args
        options = ReadOptions(
            columns=columns,
            delimiter=delimiter,
            decimal=decimal,
            header=header,
            skip_rows=skip_rows,
            skip_footer=skip_footer,
            encoding=encoding,
            units_row=units_row,
            missing=missing,
            drop_missing=drop_missing,
            weights=weights,
            comments=comments,
        )
        integrates = families.reading_for(family, options.missing)["missing"] == "integrate"
        if impute and not (labels and integrates):
            raise ValueError("--impute needs --missing integrate, and --labels FILE to write to")
        outputs.check_paths(file, plot, labels)

    with _plain_errors(f"{file}: "):
        source = reading.read_for_family(file, options, family)
        from singular_bayes._app.fit import report  # after reading, so that a bad file is refused at once

        model, result = report.fit_table(
            source.table,
            components,
            max_components,
            seed,
            n_init=starts,
            family=family,
            covariance_type=covariance,
            weight_concentration_prior=concentration,
            missing="integrate" if integrates else "error",
            resolution="auto" if resolution is None else resolution,
        )
    typer.echo(json.dumps(result, indent=2) if as_json else report.as_text(result, model.components_type_.reported_as))
    if labels:
        with _plain_errors(f"{labels}: "):
            outputs.save_labels(labels, source, model, impute)
    if plot:
        with _plain_errors(f"{plot}: "):
            outputs.save_plot(plot, source, model)
