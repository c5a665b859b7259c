"""The whole book, as a site or a PDF."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat
from filelock import FileLock

from singular_bayes._app.book import records, sources, typesetting
from singular_bayes._app.book.execution import Executed, Resources, execute_in_order, without_colours
from singular_bayes._app.book.extension import NUMBERS_FILE
from singular_bayes._app.book.repository import Repository
from singular_bayes._app.book.sources import BookError
from singular_bayes._app.book.staging import stage
from singular_bayes._app.book.standalone import Labels, standalone
from singular_bayes._app.book.summaries import summaries
from singular_bayes._io import replacing, require_writable

_SITE_LOCK = ".html-lock"  # the first file that publishing a site writes
# Sphinx's trees have so many nodes that, by default, a third of its time goes to searching them for garbage.
_JUPYTER_BOOK = "import gc; gc.set_threshold(200_000); from jupyter_book.cli.main import main; main()"


def build_book(
    root: Path,
    profile: str,
    out: Path,
    resources: Resources,
    formats: Sequence[str] = ("html",),
    address: str | None = None,
) -> list[Path]:
    """Execute once, and render each of `formats`: "html", "pdf" or both.

    A format's last good copy stays in `out` until every chapter has run and rendered.
    """
    overrides = sources.profile(root, profile)
    site = out / "html"
    repository = Repository.at(address, root) if address else None
    if "pdf" in formats:
        typesetting.require_tex()
    if "html" in formats and site.exists() and any(site.iterdir()) and not (site / "results/claims.json").exists():
        raise BookError(f"{site} holds files that are not a built book; move them or choose another --out")
    out.mkdir(parents=True, exist_ok=True)
    for each in formats:
        require_writable(out / (typesetting.PDF_NAME if each == "pdf" else _SITE_LOCK))
    notebooks = [chapter for chapter in sources.chapters(root) if chapter.is_notebook]
    runs = execute_in_order(root, notebooks, overrides, resources)
    if profile == "paper":
        records.require_agreement(runs)
    with ThreadPoolExecutor() as pool:
        renderings = [pool.submit(render_book, root, runs, profile, out, each == "pdf", repository) for each in formats]
    return [rendering.result() for rendering in renderings]


def render_book(
    root: Path, runs: list[Executed], profile: str, out: Path, pdf: bool = False, repository: Repository | None = None
) -> Path:
    values = records.glued(runs) | summaries(runs, root, profile, repository)
    with tempfile.TemporaryDirectory(prefix="singular-bayes-") as temporary:
        folder = Path(temporary).resolve()
        stage(root, runs, values, folder, profile, pdf, repository)
        rendered = _render(folder, "latex" if pdf else "html")
        if pdf:
            typeset = typesetting.typeset(rendered)
            with replacing(out / typesetting.PDF_NAME) as draft:
                shutil.copyfile(typeset, draft)
            return out / typesetting.PDF_NAME
        labels = Labels(root, json.loads((folder / NUMBERS_FILE).read_text(encoding="utf-8")))
        for run in runs:
            nbformat.write(standalone(run, values, labels), rendered / f"_sources/{run.chapter.name}.ipynb")
        _add_scripts_for_saving(rendered)
        _publish(rendered, out / "html")
    return out / "html/index.html"


def _add_scripts_for_saving(site: Path) -> None:
    """A page opened from disk may load a script, but may neither read nor save a file. See book.js."""
    for path in [*site.glob("_sources/**/*.*"), site / "results/claims.json", *site.glob("*.cff")]:
        script = f"saveFile({json.dumps(path.name)}, {json.dumps(path.read_text(encoding='utf-8'))});"
        path.with_name(f"{path.name}.js").write_text(script, encoding="ascii")


def _render(folder: Path, builder: str) -> Path:
    jupyter_book = [sys.executable, "-X", "utf8", "-c", _JUPYTER_BOOK]
    flags = ["--builder", builder, "--warningiserror", "--nitpick", "--keep-going", "--quiet"]
    result = subprocess.run(
        [*jupyter_book, "build", folder, *flags], capture_output=True, encoding="utf-8", errors="replace"
    )
    if result.returncode:
        report = without_colours(result.stderr).replace(f"{folder}/", "")
        causes = [line for line in report.splitlines() if re.search("WARNING|ERROR|CRITICAL", line)]
        raise BookError("Sphinx could not render the book:\n" + ("\n".join(causes) or report))
    return folder / "_build" / builder


def _publish(rendered: Path, site: Path) -> None:
    new = site.with_name(".html-new")
    old = site.with_name(".html-old")
    with FileLock(site.with_name(_SITE_LOCK)):
        for leftover in (new, old):
            shutil.rmtree(leftover, ignore_errors=True)
        shutil.move(rendered, new)
        if site.exists():
            site.rename(old)
        new.rename(site)
        shutil.rmtree(old, ignore_errors=True)
