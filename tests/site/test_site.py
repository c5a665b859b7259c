"""The built site's files."""

import functools
import inspect
import json
import os
import re
import subprocess
import sys
from importlib.metadata import version
from urllib.parse import unquote, urlsplit

import nbformat
import numpy as np
import pandas as pd
import pytest
import yaml
from bs4 import BeautifulSoup
from helpers import ROOT
from scipy import stats

import singular_bayes as sb
from singular_bayes._app.book import sources

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("site")]  # one worker, so one build
CHAPTERS = sources.chapters(ROOT)
IN_NATS = re.compile(r"error|energy|loss|divergence|n ?G|BIC")
HAS_UNIT = re.compile(r"nats|ratio|over|fraction|%")
every_page = pytest.mark.parametrize("chapter", CHAPTERS, ids=lambda chapter: chapter.name)


@functools.cache
def parsed(path):
    return BeautifulSoup(path.read_text(), "html.parser")


def test_every_claim_has_a_verdict_and_is_on_the_front_page(site):
    claims = json.loads((site / "results/claims.json").read_text())
    assert [claim["id"] for claim in claims] == [f"A{j}" for j in range(1, 11)] + [f"B{j}" for j in range(1, 11)]
    front = parsed(site / "chapters/index.html")
    for claim in claims:
        assert list(claim) == ["id", "claim", "verdict", "evidence"]
        assert claim["verdict"] in front.select_one(f'a[href$="#claim-{claim["id"].lower()}"]').find_parent("tr").text


def test_a_verdicts_box_stands_alone(site):
    pages = [parsed(site / f"{chapter.name}.html") for chapter in CHAPTERS]
    boxes = [(page, box) for page in pages for box in page.select('.admonition[id^="claim-"]')]
    assert len(boxes) == 20
    for page, box in boxes:
        assert [each.text for each in box.select("p > em:first-child")] == ["In the paper.", "Rule.", "Found."]
        targets = [page.find(id=link["href"].removeprefix("#")).name for link in box.select("a.reference")]
        assert targets
        assert set(targets) <= {"figure", "table"}


@every_page
def test_links_figures_and_downloads(site, chapter):
    path = site / f"{chapter.name}.html"
    page = parsed(path)
    for link in (urlsplit(element["href"]) for element in page.select("a[href]")):
        if not link.scheme:
            target = (path.parent / unquote(link.path)).resolve() if link.path else path
            assert target.exists(), link
            assert not link.fragment or parsed(target).find(id=unquote(link.fragment)), link
    for figure in page.select("article figure"):
        assert len(figure.img["alt"]) > 40
        assert f"singular-bayes run {chapter.name}" in figure.figcaption.text
        assert len(pd.read_csv(path.parent / figure.select_one('a[href$=".csv"]')["href"])) > 1
    assert bool(page.select('article a[href$=".ipynb"]')) == chapter.is_notebook
    captions = " ".join(each.text for each in page.select("article :is(h1, figcaption, caption)"))
    assert not re.search(r"(?<!aper [AB]'s )Figures? \d|a3x|a_tanh_bx", captions.replace("’", "'"))
    prose = " ".join(text for each in page.select("article p") for text in each.strings if not text.find_parent("code"))
    assert not [debris for debris in ("{{", "$", "np.float", ":::", " nan") if debris in prose]
    assert not [place for place in (str(ROOT), "site-packages", "/tmp/") if place in page.article.text]


def test_a_downloaded_notebook_runs_as_it_is(site, tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SINGULAR_BAYES")}
    notebook = site / "_sources/chapters/covariate_shift/introduction.ipynb"
    command = [sys.executable, "-m", "papermill", notebook, "again.ipynb"]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    assert "image/png" in (tmp_path / "again.ipynb").read_text()


@every_page
def test_no_table_has_a_negative_zero_and_no_address_is_invented(site, chapter):
    page = parsed(site / f"{chapter.name}.html")
    assert [cell.text for cell in page.select("td") if re.match(r"-0(\.0+)?(?![.\d])", cell.text)] == []
    assert "SINGULAR_BAYES_SITE" in os.environ or not page.select('article a[href*="github"], a[href*="mybinder"]')


@pytest.mark.parametrize("chapter", [each for each in CHAPTERS if each.is_notebook], ids=lambda chapter: chapter.name)
def test_a_downloaded_notebook_reads_as_its_page_does(site, chapter):
    cells = nbformat.read(site / f"_sources/{chapter.name}.ipynb", 4).cells
    page = parsed(site / f"{chapter.name}.html")
    shown = [output.get("data", {}).get("text/markdown", "") for cell in cells for output in cell.get("outputs", [])]
    text = "\n".join([cell.source for cell in cells if cell.cell_type == "markdown"] + shown)
    text = re.sub(r"```.*?```", "", text, flags=re.DOTALL)
    assert re.findall(r"\{[\w:]+\}`|^:::|^\([\w-]+\)=|\{\{ |\]\((?!http)[\w.#]|href=", text, re.MULTILINE) == []
    assert [f"({number})" for number in re.findall(r"\\tag\{(\d+)\}", text)] == [
        each.contents[0] for each in page.select(".eqno")
    ]
    assert [each.text for each in page.select(".caption-number") if f"**{each.text.strip()}.** " not in text] == []
    assert ("## References" in text) == bool(page.select('article a[href*="references.html#"]'))


def test_the_page_and_the_citation_file_agree(site):
    text = parsed(site / "chapters/appendix/references.html").article.text
    cited = yaml.safe_load((site / "CITATION.cff").read_text())
    assert cited.items() >= yaml.safe_load((ROOT / "CITATION.cff").read_text()).items()
    assert cited["version"] == version("singular-bayes")
    opening = f"{cited['authors'][0]['name']} ({cited['date-released'].year}). {cited['title']}"
    assert f"{opening}, version {cited['version']}, commit {cited['commit']}." in text
    assert f"title = {{{{{cited['title']}}}}}" in text


def test_csv_files_hold_plain_numbers_under_plain_headers_with_units(site):
    faults = []
    for path in sorted(site.glob("results/*.csv")):
        table = pd.read_csv(path)
        for header, cells in table.items():
            quantity = header.removesuffix(": standard error")
            is_text = not pd.api.types.is_numeric_dtype(cells)
            found = {
                "markup": re.search(r"[$\\{]|\bhat |\d,\d|^Unnamed|^standard error$", header),
                "no unit": not is_text and IN_NATS.search(quantity) and not HAS_UNIT.search(quantity),
                "a number as text": is_text and cells.str.fullmatch(r"-?\d+(,\d{3})+|-?[\d.]+\s?[±%].*").any(),
                "markup in a cell": is_text and cells.str.contains(r"[$\\]").any(),
                "no value for its standard error": quantity not in table,
            }
            faults += [(path.name, header, fault) for fault, is_found in found.items() if is_found]
    assert faults == []


def test_no_label_covers_data_or_another_label(site):
    if "Preview" in parsed(site / "chapters/index.html").text:
        pytest.skip("labels are placed for the curves of the full build")
    pages = [parsed(site / f"{chapter.name}.html") for chapter in CHAPTERS]
    assert [figure["id"] for page in pages for figure in page.select("figure.has-overlaps")] == []


@every_page
def test_prose_points_to_no_line_of_an_equation(site, chapter):
    """Lines break differently on each screen."""
    text = " ".join(parsed(site / f"{chapter.name}.html").article.text.split())
    assert re.findall(r"(?:[Ii]ts|[Tt]he) (?:first|second|third|last|top|bottom) line (?:of|is|says)", text) == []


def test_the_api_shows_no_private_arguments(site):
    pages = [parsed(path) for path in site.glob("chapters/appendix/api/*.html")]
    shown = [each.text for page in pages for each in page.select(".sig-param .n")]
    assert "n_draws" in shown
    assert [name for name in shown if name.startswith("_") or name == "marginal"] == []


def test_terms_and_names_lead_to_their_pages(site):
    page = parsed(site / "chapters/guide/own_data.html")
    assert page.select('.term a[href*="glossary.html#term-"]')
    assert page.select('a[href$="api/mixtures.html#singular_bayes.read_table"]')


def source_of_methods(kind):
    """`inspect` cannot find a class's own source, since its `__module__` is the public one."""
    methods = inspect.getmembers(kind, inspect.isfunction)
    return "".join(inspect.getsource(each) for _, each in methods if os.path.exists(each.__code__.co_filename))


def test_every_documented_name_exists_and_is_described(site):
    X = np.random.default_rng(0).normal(size=(30, 2))
    examples = {
        sb.VariationalMixture: [sb.VariationalMixture().fit(X), sb.VariationalMixture(family="categorical").fit(X > 0)],
        sb.Mixture: [sb.Mixture([1], [[0]])],
        sb.Model: [sb.Model(lambda x, w: x * w, {"w": stats.norm()})],
    }
    pages = [parsed(path) for path in site.glob("chapters/appendix/api/*.html")]
    headings = [each for page in pages for each in page.select('dt.sig[id^="singular_bayes."]')]
    assert len(headings) > 100
    for heading in headings:
        thing = functools.reduce(getattr, heading["id"].split(".")[1:], sb)
        for field in heading.find_next_sibling("dd").select(":scope > dl.field-list > dt"):
            body = field.find_next_sibling("dd")
            for entry in (
                (body.select(":scope > ul > li") or [body]) if field.text[:-1] in ("Parameters", "Variables") else []
            ):
                assert len(entry.text.partition("–")[2].split()) > 2, (heading["id"], entry.text)
                name = entry.strong.text
                if field.text == "Variables:" and thing in examples:
                    assert any(hasattr(each, name) for each in examples[thing]), (heading["id"], name)
                elif field.text == "Variables:":
                    known = hasattr(thing, name) or name in getattr(thing, "__dataclass_fields__", ())
                    assert known or re.search(rf"self\.{name}\b", source_of_methods(thing)), (heading["id"], name)
