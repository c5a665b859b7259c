"""The builder, on a book of one small chapter."""

import errno
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import unicodedata
from pathlib import Path

import nbformat
import psutil
import pytest
from bs4 import BeautifulSoup
from helpers import BIN, ROOT, wait_until

from singular_bayes._app.book import build, rerunning, sources
from singular_bayes._app.book.build import build_book
from singular_bayes._app.book.execution import Resources, execute
from singular_bayes._app.book.rerunning import run_chapter
from singular_bayes._app.book.sources import BookError

CHAPTER = """# One

```{code-cell} ipython3
:tags: [parameters]
n_datasets = 4
pause = 0.0
```

```{code-cell} ipython3
import time
import pandas as pd
import singular_bayes as sb

sb.page.setup()
def model(x):
    return 100 + x

def task(rng):
    time.sleep(pause)
    return model(rng.random())

sb.page.glue(answer=sb.replicate(task, n_datasets).mean())
sb.page.claim("A1", "It works.", verdict="reproduced", described="reproduced", evidence="It ran.")
# more
```

The answer is {{ answer:.12f }}.
"""


class Book:
    def __init__(self, folder):
        self.folder = folder
        self.out = folder / "out"
        self.chapter = folder / "chapters/one.md"
        self.page = self.out / "html/chapters/one.html"
        shutil.copytree(ROOT / "chapters/_static", folder / "chapters/_static")
        for name in ("_config.yml", "chapters/references.bib"):
            shutil.copy(ROOT / name, folder / name)
        toc = "format: jb-book\nroot: chapters/index\nparts: [{chapters: [{file: chapters/one}]}]"
        (folder / "_toc.yml").write_text(toc)
        (folder / "chapters/index.md").write_text("# Front\n\n{{ claims_A }}\n")
        (folder / "chapters/profiles.toml").write_text('[quick]\n"chapters/one" = { n_datasets = 64, pause = 0.1 }')
        self.chapter.write_text(CHAPTER)

    def start(self, *words, **environment):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("SINGULAR_BAYES")}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen([BIN / "singular-bayes", *words], cwd=self.folder, env=inherited | environment, **pipes)

    def build(self, *flags, **environment):
        return self.start("book", "--source", self.folder, "--out", self.out, *flags, **environment)

    def answer(self, *processes):
        for process in processes:
            output = process.communicate()[0]
            assert process.returncode == 0, output
        return float(re.search(r"The answer is (-?[\d.]+)\.", self.page.read_text())[1])

    def chunks(self):
        return {path: path.stat().st_mtime_ns for path in self.out.glob("cache/*/*") if not path.suffix}


@pytest.fixture
def book(tmp_path):
    return Book(tmp_path)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.packaging
def test_an_edit_never_leaves_an_old_number_on_a_page(book):
    library = shutil.copytree(ROOT / "lib", book.folder / "lib", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "CITATION.cff", book.folder)  # a checkout has it beside the library

    def rebuilt():
        return book.answer(book.build("--jobs", "1", PYTHONPATH=str(library)))

    edit(book.chapter, "rng.random())", "rng.random()) + sb.Mixture([0.5, 0.5], [[0], [1]]).log_density([[0]])[0]")
    first = rebuilt()
    edit(book.chapter, "100 + x", "200 + x")
    assert rebuilt() == pytest.approx(first + 100)
    # This helper is compiled into a kernel in another file, which Numba's own cache would not notice.
    edit(library / "singular_bayes/_core/compiled/special.py", "else total + ratio)", "else total)")
    assert rebuilt() == pytest.approx(first + 100 - 0.474077)  # log(1 + exp(-1/2)) is gone


@pytest.mark.cold_compile
def test_compiled_code_follows_a_constant_from_any_module(tmp_path):
    library = shutil.copytree(ROOT / "lib", tmp_path / "lib", ignore=shutil.ignore_patterns("__pycache__"))
    constants = library / "singular_bayes/_core/constants.py"
    (library / "singular_bayes/models/_probe.py").write_text(
        "from singular_bayes._core.compiled import kernel\n"
        "from singular_bayes._core.constants import VALUE\n"
        "@kernel\ndef probe():\n    return VALUE\n"
    )
    command = [sys.executable, "-B", "-c", "from singular_bayes.models._probe import probe; print(probe())"]
    for value in (1, 2):
        constants.write_text(f"VALUE = {value}")
        assert int(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(library)})) == value


@pytest.mark.cold_compile
def test_an_edit_of_a_docstring_or_a_comment_compiles_nothing_again(tmp_path):
    library = shutil.copytree(ROOT / "lib", tmp_path / "lib", ignore=shutil.ignore_patterns("__pycache__"))
    probe = library / "singular_bayes/models/_probe.py"
    program = "from singular_bayes.models._probe import probe; probe(); print(len(probe.stats.cache_hits))"
    environment = os.environ | {"PYTHONPATH": str(library), "NUMBA_CACHE_DIR": str(tmp_path / "compiled")}
    hits = []
    for comment, docstring, value in [("", "One.", 1), ("# A new line.\n", "Another.", 1), ("", "One.", 2)]:
        kernel = f'{comment}@kernel\ndef probe():\n    """{docstring}"""\n    return {value}\n'
        probe.write_text(f"from singular_bayes._core.compiled import kernel\n{kernel}")
        hits.append(int(subprocess.check_output([sys.executable, "-B", "-c", program], env=environment)))
    assert hits == [0, 1, 0]


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("profiles.toml", "pause", "paws", "chapters/one: unknown parameter 'paws'"),
        ("one.md", "pause = 0.0", "pause = n_datasets / 8", "chapters/one: .* only `name = literal`"),
        ("one.md", "import time", "1 / 0", "chapters/one: ZeroDivisionError"),
        ("one.md", "import time", "import sys; sys.exit(0)", "chapters/one: SystemExit"),
        ("one.md", "import time", "import os; os._exit(0)", "chapters/one: the kernel stopped"),
        pytest.param(
            "one.md",
            "The answer",
            "{ref}`nowhere`",
            "chapters/one.*undefined label: 'nowhere'",
            marks=pytest.mark.packaging,
        ),
        ("one.md", "{{ answer", "{{ question", "chapters/one: .*'question'"),
        ("one.md", "{{ answer:.12f }}", "{{question}}", "chapters/one: .*'question'"),
        ("one.md", 'described="reproduced"', 'described="conditional"', "chapters/one: claim A1 came out as"),
        ("one.md", "# more", "sb.page.expect(False, 'it rises')", "chapters/one: .*it rises"),
    ],
)
def test_a_failure_names_its_chapter_and_keeps_the_last_site(book, file, old, new, message):
    marker = book.out / "html/results/claims.json"
    marker.parent.mkdir(parents=True)
    marker.write_text("the last good site")
    edit(book.folder / "chapters" / file, old, new)
    with pytest.raises(BookError, match=message):
        build_book(
            book.folder, "quick" if file == "profiles.toml" else "paper", book.out, Resources(book.out / "cache", 1)
        )
    assert marker.read_text() == "the last good site"


def test_chapters_share_a_kernel_and_nothing_in_it(book):
    probe = "import os, matplotlib\nprint(os.getpid(), 'left' in globals(), matplotlib.rcParams['lines.linewidth'])"
    litter = "left = matplotlib.rcParams['lines.linewidth'] = 9"
    book.chapter.write_text(CHAPTER.partition("import time")[0] + f"{probe}\n{litter}\n```\n")
    plan = 2 * [(sources.find(book.folder, "chapters/one"), {})]
    first, second = (run.notebook.cells[-1].outputs[0].text for run in execute(plan, Resources(book.out, 1)))
    assert first == second
    assert first.split()[1:] == ["False", "1.5"]


def test_a_run_leaves_its_page_and_results_beside_the_notebook_and_prints_its_verdicts(book):
    name = "<b>*x*</b> $y$"
    edit(
        book.chapter, "# more", f"sb.page.table(pd.DataFrame({{{name!r}: [sb.Estimate(1000, 2)]}}), 'one', caption='C')"
    )
    edit(book.chapter, '"It works."', r'r"It grows as $\lambda \log n$."')
    edit(book.chapter, "sb.page.claim", "sb.page.expect(False, 'it rises')\nsb.page.claim")
    printed = book.start("run", book.chapter, "--out", "mine.ipynb", "--jobs", "1").communicate()[0]
    assert "A1   reproduced\n     It grows as lambda log n.\n" in printed
    assert "does not show that it rises." in printed
    folder = book.folder / "mine-results"
    assert (folder / "one.csv").read_text() == f"{name},{name}: standard error\n1000,2\n"
    assert json.loads((folder / "claims.json").read_text())[0]["verdict"] == "reproduced"
    page = BeautifulSoup((folder / "mine.html").read_text(), "html.parser")
    assert page.th.text == name
    assert "The answer is 100." in page.text
    assert page.a["href"] == "one.csv"
    assert "it rises" in page.select_one(".differs").text
    assert (folder / page.select_one("script[src]")["src"]).exists()


def test_a_run_under_the_default_name_keeps_that_of_another_chapter(book):
    book.chapter.write_text(CHAPTER.partition("```{code-cell} ipython3\nimport time")[0])
    namesake = book.folder / "chapters/part/one.md"
    namesake.parent.mkdir()
    namesake.write_text(book.chapter.read_text().replace("# One", "# Namesake"))
    edit(book.folder / "_toc.yml", "{file: chapters/one}", "{file: chapters/one}, {file: chapters/part/one}")
    out = book.out / "one.ipynb"
    for name in ("chapters/part/one", "chapters/one"):
        run_chapter(book.folder, name, "paper", {}, out, Resources(book.out, 1), keep=True)
    assert "# One" in out.read_text()
    assert "Namesake" in (book.out / "part-one.ipynb").read_text()
    assert "Namesake" in (book.out / "part-one-results/one.html").read_text()


def test_a_run_leaves_a_folder_of_other_files_alone(book):
    notes = book.folder / "one-results/one.html"
    notes.parent.mkdir()
    notes.write_text("mine")
    with pytest.raises(BookError, match="not a run's results"):
        run_chapter(book.folder, "chapters/one", "paper", {}, book.folder / "one.ipynb", Resources(book.out, 1))
    assert notes.read_text() == "mine"


def test_a_folder_that_is_not_a_book_is_left_alone(book):
    book.page.parent.mkdir(parents=True)
    with pytest.raises(BookError, match="not a built book"):
        build_book(book.folder, "paper", book.out, Resources(book.out / "cache"))


@pytest.mark.parametrize("command", ["run", "book"])
@pytest.mark.parametrize("fault", ["read-only", "under a file"])
def test_an_unusable_output_folder_is_found_before_the_work(book, monkeypatch, command, fault):
    def refuse(path, *_):
        raise PermissionError(errno.EACCES, "Permission denied", str(path))

    if fault == "read-only":
        # Permissions do not stop root, so the attempt itself is made to fail.
        monkeypatch.setattr(Path, "touch", refuse)
    else:
        book.out.touch()
    monkeypatch.setattr(build, "execute_in_order", lambda *_: pytest.fail("the work began"))
    monkeypatch.setattr(rerunning, "execute", lambda *_: pytest.fail("the work began"))
    out = book.out / "results"
    resources = Resources(book.folder / "cache", 1)
    commands = {
        "run": lambda: run_chapter(book.folder, "chapters/one", "paper", {}, out / "one.ipynb", resources),
        "book": lambda: build_book(book.folder, "paper", out, resources),
    }
    with pytest.raises(OSError, match="results"):
        commands[command]()


def test_a_notebook_that_cannot_be_written_leaves_the_earlier_one(book, monkeypatch):
    def fill_the_disk(_notebook, path):
        Path(path).write_text("half")
        raise OSError("No space left on device")

    book.chapter.write_text(CHAPTER.partition("```{code-cell} ipython3\nimport time")[0])
    out = book.folder / "one.ipynb"
    out.write_text("earlier")
    monkeypatch.setattr(nbformat, "write", fill_the_disk)
    with pytest.raises(OSError, match="No space left"):
        run_chapter(book.folder, "chapters/one", "paper", {}, out, Resources(book.out, 1))
    assert out.read_text() == "earlier"


def test_a_new_pdf_keeps_a_link_to_the_earlier_one(book, monkeypatch):
    typeset = book.folder / "typeset.pdf"
    typeset.write_text("new")
    shared = book.folder / "shared.pdf"
    shared.write_text("earlier")
    book.out.mkdir()
    (book.out / "singular-bayes.pdf").symlink_to(shared)
    monkeypatch.setattr(build, "stage", lambda *_: None)
    monkeypatch.setattr(build, "summaries", lambda *_: {})
    monkeypatch.setattr(build, "_render", lambda *_: None)
    monkeypatch.setattr(build.typesetting, "typeset", lambda _: typeset)
    assert build.render_book(book.folder, [], "paper", book.out, pdf=True).is_symlink()
    assert shared.read_text() == "new"


@pytest.mark.packaging
def test_interrupted_killed_and_simultaneous_builds_agree_with_a_clean_one(book):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    for stop in (signal.SIGINT, signal.SIGKILL):
        before = len(book.chunks())
        process = book.build("--profile", "quick", "--jobs", "2")
        wait_until(lambda before=before: len(book.chunks()) > before)
        family = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(stop)
        assert process.wait() == (130 if stop == signal.SIGINT else -stop)
        wait_until(lambda family=family: not any(map(alive, family)), 30)
        assert len(family) >= 3
        assert len(book.chunks()) < 32
    kept = book.chunks()
    resumed = book.answer(*(book.build("--profile", "quick", "--jobs", "1") for _ in range(2)))
    assert kept.items() < book.chunks().items()
    assert "Preview" in book.page.read_text()
    assert json.loads((book.out / "html/results/claims.json").read_text())[0]["verdict"] == "reproduced"

    run = book.start("run", book.chapter, "-p", "n_datasets", "64", "--jobs", "1", "--out", "one.ipynb")
    assert run.wait() == 0
    assert f"{resumed:.12f}" in nbformat.read(book.folder / "one.ipynb", 4).cells[-1].source


def test_a_parameter_keeps_its_type_and_a_downloaded_notebook_runs_again(book):
    edit(book.chapter, "pause = 0.0", "pause = 0.0\npairs = [(0, 1)]\nname = 'a'")
    edit(book.chapter, "# more", "sb.page.glue(err=sum(pairs[0]), name=name + '!')")
    edit(book.chapter, "{{ answer:.12f }}", "{{err}} for {{name}}, not $x^{{2}}$")
    first = book.folder / "first.ipynb"
    second = book.folder / "second.ipynb"
    resources = Resources(book.out, 1)
    run_chapter(book.folder, "chapters/one", "paper", {"pairs": "[(2, 0.5)]", "name": "2024"}, first, resources)
    assert nbformat.read(first, 4).cells[-1].source == r"The answer is 2.5 for 2024\!, not $x^{{2}}$."
    edit(first, "sum(pairs", "max(pairs")
    run_chapter(book.folder, str(first), "paper", {}, second, resources)
    assert nbformat.read(second, 4).cells[-1].source.startswith("The answer is 2 for 2024")
    with pytest.raises(BookError, match="pairs needs a Python literal"):
        run_chapter(book.folder, "chapters/one", "paper", {"pairs": "[(2, 0.5"}, first, resources)


@pytest.mark.packaging
def test_a_repository_address_gives_links_and_joins_the_citation(book):
    (book.folder / "chapters/index.md").write_text("# Front\n\n{{ citation }}\n")
    address = "https://github.com/owner/name"
    book.answer(book.build("--jobs", "1", SINGULAR_BAYES_REPOSITORY=f"{address}.git"))
    assert f'href="{address}/blob/HEAD/chapters/one.md"' in book.page.read_text()
    assert 'href="https://mybinder.org/v2/gh/owner/name/HEAD?labpath=chapters/one.md"' in book.page.read_text()
    assert address in book.page.with_name("index.html").read_text()
    with pytest.raises(BookError, match="--repository must be"):
        build_book(book.folder, "paper", book.out, Resources(book.out / "cache", 1), address="owner/name")


@pytest.mark.dask
def test_a_scheduler_runs_the_experiments(book, cluster):
    edit(book.chapter, "time.sleep(pause)", "import os; return os.getpid()")
    address, workers = cluster
    pids = [worker.pid for worker in workers]
    assert min(pids) <= book.answer(book.build("--scheduler", address)) <= max(pids)


@pytest.mark.dask
def test_an_unreachable_scheduler_is_a_clear_error(book):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        process = book.build("--scheduler", f"tcp://127.0.0.1:{closed.getsockname()[1]}")
        output = process.communicate()[0]
    assert process.returncode == 1
    assert output.startswith("Error: cannot reach a Dask scheduler")


@pytest.mark.packaging
def test_a_readers_column_names_stay_text(book):
    name = "<b>*x*</b> | $y$ {{ answer }} :::"
    edit(book.chapter, "# more", f"sb.page.table(pd.DataFrame({{{name!r}: [{name!r}]}}), 'names', caption='Names.')")
    edit(book.chapter, "The answer", "$$\na = b\n$$ (numbered)\n\nThe answer")
    build_book(book.folder, "paper", book.out, Resources(book.out / "cache", 1))
    assert book.page.read_text().count("<p>&lt;b&gt;*x*&lt;/b&gt; | $y$ {{ answer }} :::</p>") == 2
    assert "**Table 1.** Names." in (book.out / "html/_sources/chapters/one.ipynb").read_text()


@pytest.mark.packaging
def test_a_solution_holds_its_check_and_what_that_printed(book):
    solution = "\n:::{dropdown} Solution\nBy $6 \\cdot 7$.\n:::\n\n"
    solution += "```{code-cell} ipython3\n:tags: [solution]\nprint(6 * 7)\n```\n"
    book.chapter.write_text(CHAPTER + solution + "\nAfterwards.\n")
    build_book(book.folder, "paper", book.out, Resources(book.out / "cache", 1))
    (dropdown,) = BeautifulSoup(book.page.read_text(), "html.parser").select("article details")
    assert [block.text.strip() for block in dropdown.select("pre")] == ["print(6 * 7)", "42"]
    assert "Afterwards" not in dropdown.text


@pytest.fixture
def tex():
    if not all(map(shutil.which, ("xelatex", "pdftotext"))):
        (pytest.fail if os.environ.get("REQUIRE_TEX") else pytest.skip)("XeLaTeX or pdftotext is not on PATH")


@pytest.mark.packaging
def test_ordinary_characters_reach_the_pdf_from_everywhere(book, tex):
    characters = "−≤≈→±×°½€λΩéßőłЖ中あ∑√∞"
    places = ["## {}", "{}", "**{}**", "*{}*", "`{}`", "$x {}$", "```text\n{}\n```", "| a |\n|---|\n| {} |"]
    book.chapter.write_text("\n\n".join([CHAPTER, *(place.format(characters) for place in places)]), encoding="utf-8")
    assert book.answer(book.build("--with-pdf", "--jobs", "1")) > 0
    text = subprocess.check_output(["pdftotext", book.out / "singular-bayes.pdf", "-"], encoding="utf-8")
    text = unicodedata.normalize("NFC", text)
    assert [each for each in characters if text.count(each) < len(places)] == []


@pytest.mark.packaging
def test_a_long_table_stays_on_the_paper_and_takes_no_number(book, tex):
    rows = "".join(f"| row {number} | {20 * 'several words '} END |\n" for number in range(40))
    captioned = ":::{table} Short.\n| a |\n|---|\n| 1 |\n:::"
    book.chapter.write_text(f"{CHAPTER}\n| name | text |\n|---|---|\n{rows}\n{captioned}\n")
    build_book(book.folder, "paper", book.out, Resources(book.out / "cache", 1), ["pdf"])
    text = subprocess.check_output(["pdftotext", book.out / "singular-bayes.pdf", "-"], text=True)
    assert text.count("END") == 40
    assert "Table 1: Short" in text
    assert text.count("Table") == 1


@pytest.mark.packaging
def test_a_character_in_no_font_is_named(book, tex):
    edit(book.chapter, "The answer", "\N{EGYPTIAN HIEROGLYPH A001}")
    with pytest.raises(BookError, match="fonts has the character \N{EGYPTIAN HIEROGLYPH A001}"):
        build_book(book.folder, "paper", book.out, Resources(book.out / "cache", 1), ["pdf"])


@pytest.mark.parametrize(("cores", "n_chapters", "expected"), [(2, 20, (2, 1)), (2, 1, (1, 2)), (16, 20, (4, 4))])
def test_cores_go_to_chapters_first_and_then_to_workers(tmp_path, cores, n_chapters, expected):
    at_once, each = Resources(tmp_path, cores).shared(n_chapters)
    assert (at_once, each.jobs) == expected
