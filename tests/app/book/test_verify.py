"""`verify`, on altered copies of the published results and on real reruns."""

import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from helpers import BIN, ROOT
from typer.testing import CliRunner

from singular_bayes._app.book import sources
from singular_bayes._app.book.comparison import FALSE_ALARMS, allowed_gap, compare
from singular_bayes._app.book.results import read_run
from singular_bayes._app.cli import app

PUBLISHED = ROOT / "published"
ERROR = "generalization error G, in nats"
NOISE = f"{ERROR}: standard error"


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(PUBLISHED, tmp_path / "run")


def verify(folder):
    result = CliRunner().invoke(app, ["verify", str(folder)])
    return result.exit_code, result.output


def differing(output):
    return [" ".join(line.split()[1:3]) for line in output.splitlines() if line.startswith("  DIFFERS")]


def alter(path, change):
    table = pd.read_csv(path)
    change(table)
    table.to_csv(path, index=False)


def give_another_seed(run):
    path = run / "run.json"
    path.write_text(path.read_text().replace('"seed": "0"', '"seed": "1"'))


def test_the_published_results_are_those_of_the_papers_as_they_stand():
    published = read_run(PUBLISHED)
    current = {
        each.name: {key: repr(value) for key, value in each.parameters().items()} for each in sources.papers(ROOT)
    }
    assert {name: entry.parameters for name, entry in published.items()} == current, "run `make published`"
    assert {path.stem for path in PUBLISHED.glob("*.csv")} == {n for entry in published.values() for n in entry.results}


def test_no_chapter_and_no_computation_reads_the_published_results():
    paths = [*ROOT.glob("lib/**/*.py"), *(each.path for each in sources.chapters(ROOT) if each.is_notebook)]
    naming = {path.name for path in paths if "PUBLISHED" in path.read_text() or "published/" in path.read_text()}
    assert naming == {"sources.py", "cli.py"}


def test_every_figure_table_and_claim_is_reported(run):
    status, output = verify(run.parent)
    n_subjects = len(list(PUBLISHED.glob("*.csv"))) + 20
    assert (status, output.count("\n  agrees ")) == (0, n_subjects)


@pytest.mark.parametrize(("gap", "status"), [(4, 0), (5, 1)])
def test_an_estimate_may_move_as_far_as_so_many_comparisons_allow(run, gap, status):
    def move(table):
        table.loc[7, ERROR] += gap * np.sqrt(2) * table.loc[7, NOISE]

    alter(run / "a_figure_1.csv", move)
    found, output = verify(run)
    assert found == status
    assert differing(output) == status * ["a_figure_1 by"]
    assert ("5.0 standard errors at line 9" in output) == bool(status)


def test_independent_noise_is_called_a_difference_no_more_often_than_stated(tmp_path):
    rng = np.random.default_rng(0)
    paths = [tmp_path / "first.csv", tmp_path / "second.csv"]
    n_alarms = 0
    n_pairs = 300
    for _ in range(n_pairs):
        for path in paths:
            errors = rng.chisquare(1, (100, 50))  # as skewed as a generalization error
            pd.DataFrame({ERROR: errors.mean(axis=0), NOISE: errors.std(axis=0, ddof=1) / 10}).to_csv(path, index=False)
        comparison = compare(*paths, example=False)
        n_alarms += comparison.largest_gap > allowed_gap(comparison.n_estimates)
    expected = FALSE_ALARMS * n_pairs
    assert n_alarms <= expected + 3 * np.sqrt(expected)


@pytest.mark.parametrize(
    ("name", "column", "value"),
    [
        ("a_dirichlet", "prior density", 1.234),
        ("a_figure_1", "concentration phi_0", 0.26),
        ("a_figure_1", "curve", "D = 9"),
        ("a_figure_1", ERROR, np.nan),
        ("a_figure_1", ERROR, np.inf),
        ("a_figure_1", ERROR, "oops"),
        ("a_figure_1", "a new column", 1),
        ("a_extremes", "error there, in nats", 1),
    ],
)
def test_any_other_change_of_a_cell_is_a_difference(run, name, column, value):
    def change(table):
        table[column] = table.get(column, pd.Series()).astype(object)
        table.loc[0, column] = value

    alter(run / f"{name}.csv", change)
    status, output = verify(run)
    assert (status, [each.split()[0] for each in differing(output)]) == (1, [name])


@pytest.mark.parametrize("damage", ["missing", "empty", "cut short", "not text"])
def test_a_damaged_file_is_a_difference_even_for_an_example(run, damage):
    for name in ("a_figure_1", "a_fits"):
        path = run / f"{name}.csv"
        kept = path.read_bytes().splitlines(keepends=True)[: 9 if name == "a_figure_1" else 1]
        path.write_bytes({"cut short": b"".join(kept), "not text": b"\xff\xfe\x00"}.get(damage, b""))
        if damage == "missing":
            path.unlink()
    status, output = verify(run)
    assert (status, len(differing(output))) == (1, 2)


def test_another_random_example_is_undecided_and_alone_is_no_agreement(run):
    alter(run / "b_fitted_lines.csv", lambda table: table.update(-table[["fitted line"]]))
    status, output = verify(run)
    assert status == 0
    assert "undecided  b_fitted_lines" in output
    chapter = "chapters/covariate_shift/introduction"
    (run / "run.json").write_text(json.dumps({chapter: json.loads((run / "run.json").read_text())[chapter]}))
    status, output = verify(run)
    assert status == 1
    assert "Nothing in this run could be compared" in output


def test_a_table_that_is_only_partly_compared_says_so(run):
    alter(run / "a_extremes.csv", lambda table: table.update(table[["concentration found"]] + 1))
    assert re.search("a_extremes .* are not compared", verify(run)[1])


def test_wide_error_bars_do_not_pass_for_agreement(run):
    alter(run / "a_figure_1.csv", lambda table: table.update(table[[ERROR, NOISE]] * [2, 100]))
    assert differing(verify(run)[1]) == ["a_figure_1 its"]
    give_another_seed(run)
    assert "undecided  a_figure_1 " in verify(run)[1]


def test_tiny_exact_numbers_are_compared_too(run):
    column = "error over bound, test mean 10"
    alter(run / "b_bound_tightness.csv", lambda table: table.update(2 * table[[column]]))
    assert differing(verify(run)[1]) == ["b_bound_tightness line"]


@pytest.mark.parametrize(
    ("verdict", "is_reseeded", "word"),
    [("inconclusive", True, "undecided"), ("inconclusive", False, "DIFFERS"), ("conditional", True, "DIFFERS")],
)
def test_other_data_may_leave_a_verdict_inconclusive_but_not_overturn_it(run, verdict, is_reseeded, word):
    claims = json.loads((run / "claims.json").read_text())
    claims[0]["verdict"] = verdict
    (run / "claims.json").write_text(json.dumps(claims))
    if is_reseeded:
        give_another_seed(run)
    status, output = verify(run)
    assert status == (word == "DIFFERS")
    assert f"{word:<9}  claim A1 " in output


def test_the_newest_run_of_a_published_chapter_is_taken_and_a_notebook_names_its_own(run):
    newer = shutil.copytree(run, run.with_name("mine-results"), copy_function=shutil.copyfile)
    (newer / "a_gap.csv").unlink()
    run.with_name("guide-results").mkdir()
    (run.with_name("guide-results") / "run.json").write_text("{}")
    status, output = verify(run.parent)
    assert status == 1
    assert f"name its folder: {run}." in output
    assert verify(run.with_name("mine.ipynb"))[1].startswith(f"Comparing {newer} ")


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "holds no results"), ("{", "is damaged"), ("[]", "is damaged"), ("{}", "no chapter")],
)
def test_a_folder_with_nothing_to_compare_is_an_error(tmp_path, content, message):
    if content:
        (tmp_path / "run.json").write_text(content)
    status, output = verify(tmp_path)
    assert status == 2
    assert message in output


# Half of the penalty on an uncertain mean, and a proposal without its Hastings ratio. Both methods still run.
RERUNS = {
    "variational": (
        ["chapters/variational_bayes/discussion", "-p", "n_datasets", "600"],
        "variational/families/_unit_normal.py",
        ("logit[0] = -size / (2 * precision)", "logit[0] = -size / (4 * precision)"),
        "a_all_truths by",
    ),
    "sampler": (
        ["chapters/covariate_shift/experiments", "-p", "n_datasets", "40", "-p", "n_design_datasets", "30"],
        "mcmc/samplers/_collapsed.py",
        ("math.log(width / own_width)", "0.0"),
        "b_sampler_error by",
    ),
}


@pytest.mark.cold_compile
@pytest.mark.parametrize("method", RERUNS)
def test_another_seed_agrees_and_a_planted_fault_does_not(tmp_path, method):
    words, file, (right, wrong), exposed = RERUNS[method]
    library = shutil.copytree(ROOT / "lib", tmp_path / "lib", ignore=shutil.ignore_patterns("__pycache__"))
    path = library / "singular_bayes" / file
    assert path.read_text().count(right) == 1
    path.write_text(path.read_text().replace(right, wrong))
    for name in ("chapters", "_toc.yml"):
        (tmp_path / name).symlink_to(ROOT / name)

    def rerun(**environment):
        command = [BIN / "singular-bayes", "run", *words, "-p", "seed", "1", "--jobs", "1"]
        subprocess.run(command, cwd=tmp_path, env=os.environ | environment, check=True)
        return verify(tmp_path / "_build")

    status, output = rerun()
    assert status == 0, output
    assert "changed: seed = 1" in output
    status, output = rerun(PYTHONPATH=str(library))
    assert status == 1
    assert exposed in differing(output), output
