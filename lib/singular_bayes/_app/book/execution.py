"""Executing notebooks with papermill, several at once."""

import ast
import logging
import math
import re
import tempfile
import time
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import joblib
import papermill
from nbformat import NotebookNode
from papermill.translators import PythonTranslator, papermill_translators
from tqdm import tqdm

from singular_bayes._app.book.kernel import Kernel
from singular_bayes._app.book.sources import BookError, Chapter, longest_first
from singular_bayes._runner import connect

_MOST_AT_ONCE = 4  # with more, the longest chapter would finish alone


@dataclass(frozen=True)
class Resources:
    cache: Path
    jobs: int | None = None
    scheduler: str | None = None

    def shared(self, n_chapters: int) -> tuple[int, "Resources"]:
        """How many chapters to run at once, and with what. A chapter that has one core starts no workers."""
        cores = self.jobs or joblib.cpu_count()
        at_once = max(1, min(cores, n_chapters, _MOST_AT_ONCE))
        return at_once, replace(self, jobs=math.ceil(cores / at_once))

    def environment(self) -> dict[str, str]:
        return {
            "SINGULAR_BAYES_CACHE": str(self.cache.resolve()),
            "SINGULAR_BAYES_JOBS": str(self.jobs or -1),
            "SINGULAR_BAYES_SCHEDULER": self.scheduler or "",
            # The cores go to workers, and the chapter's own sums must not depend on their number.
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
            "VECLIB_MAXIMUM_THREADS": "1",  # Apple's Accelerate heeds nothing else
        }


@dataclass(frozen=True)
class Executed:
    chapter: Chapter
    notebook: NotebookNode
    parameters: dict[str, Any]
    seconds: float


class _Literals(PythonTranslator):
    """Papermill's own translator turns whatever JSON lacks, such as a tuple, into text."""

    @classmethod
    def translate(cls, val: Any) -> str:
        return ast.unparse(_Infinities().visit(ast.parse(repr(val))))


class _Infinities(ast.NodeTransformer):
    """The `repr` of infinity is a name, where the parameters need a literal."""

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Constant(math.inf) if node.id == "inf" else node


papermill_translators.register("python3", _Literals)


def without_colours(text: str) -> str:
    return re.sub(r"\x1b\[[0-9;]*m", "", text)


class _Job:
    def __init__(self, chapter: Chapter, overrides: dict[str, Any]) -> None:
        self.chapter = chapter
        self.overrides = overrides
        self.parameters = chapter.parameters(overrides)
        self.notebook = chapter.notebook()

    def run(self, idle: SimpleQueue[Kernel]) -> Executed:
        kernel = idle.get()
        start = time.perf_counter()
        try:
            notebook = kernel.execute(self.chapter.path.stem, self.notebook, self.overrides)
        except papermill.PapermillExecutionError as error:
            raise BookError(self._failure(error.source, error.ename, error.evalue)) from None
        except RuntimeError as error:
            raise BookError(f"{self.chapter.name}: the kernel stopped: {error}") from None
        finally:
            idle.put(kernel)
        # Papermill takes sys.exit(0) for success.
        for cell in notebook.cells:
            for output in cell.get("outputs", []):
                if output.output_type == "error":
                    raise BookError(self._failure(cell.source, output.ename, output.evalue))
        return Executed(self.chapter, notebook, self.parameters, time.perf_counter() - start)

    def _failure(self, source: str, name: str, value: str) -> str:
        opening = "\n    ".join(source.splitlines()[:4])
        return f"{self.chapter.name}: {name}: {without_colours(value)}\nin the cell that begins\n    {opening}"


def _watch(futures: list[Future[Executed]], kernels: list[Kernel]) -> None:
    """Show progress until all are done, or one fails."""
    pending = set(futures)
    with tqdm(total=len(futures), desc="chapters", disable=None, leave=False) as bar:
        while pending:
            finished, pending = wait(pending, timeout=0.5, return_when=FIRST_EXCEPTION)
            # In the order of starting, since a kernel that one chapter has broken fails the next too.
            for future in sorted(finished, key=futures.index):
                run = future.result()
                bar.write(f"{run.chapter.name}: {run.seconds:.0f} s")
                bar.update()
            bar.set_postfix_str("; ".join(filter(None, (kernel.status() for kernel in kernels))))


def execute(plan: list[tuple[Chapter, dict[str, Any]]], resources: Resources) -> list[Executed]:
    """Run chapters with their overrides. A failure or an interrupt stops them all at once."""
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    jobs = [_Job(*entry) for entry in plan]
    if resources.scheduler:
        connect(resources.scheduler).close()
    at_once, each = resources.shared(len(plan))
    with tempfile.TemporaryDirectory(prefix="singular-bayes-") as folder, ThreadPoolExecutor(at_once) as pool:
        kernels = [Kernel(Path(folder, str(number)), each.environment()) for number in range(at_once)]
        idle: SimpleQueue[Kernel] = SimpleQueue()
        for kernel in kernels:
            idle.put(kernel)
        futures = [pool.submit(job.run, idle) for job in jobs]
        try:
            _watch(futures, kernels)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            # Again and again, since a kernel that is still starting has no process to end.
            while running := [future for future in futures if not future.done()]:
                for kernel in kernels:
                    kernel.kill()
                wait(running, timeout=0.2)
            for kernel in kernels:
                kernel.close()
    return [future.result() for future in futures]


def execute_in_order(
    root: Path, chapters: list[Chapter], overrides: dict[str, dict[str, Any]], resources: Resources
) -> list[Executed]:
    """The longest start first, but the runs come back in the order of `chapters`."""
    plan = [(chapter, overrides.get(chapter.name, {})) for chapter in longest_first(root, chapters)]
    return sorted(execute(plan, resources), key=lambda run: chapters.index(run.chapter))
