"""The package as it is installed elsewhere."""

import os
import subprocess
import sys

import pytest
from helpers import ROOT

from singular_bayes._app.book import sources

pytestmark = pytest.mark.packaging


def install(source, target):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "--target", target, source], check=True)
    return target / "singular_bayes/_app/book/source"


def test_a_wheel_carries_the_whole_book_and_runs_it(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT], check=True)
    shipped = install(next(tmp_path.glob("*.whl")), tmp_path / "packages")
    for path in [*ROOT.glob("_*.yml"), *ROOT.glob("chapters/**/*.*"), *ROOT.glob("published/*")]:
        if ".ipynb_checkpoints" not in path.parts:
            assert (shipped / path.relative_to(ROOT)).read_bytes() == path.read_bytes()
    chapter = "chapters/covariate_shift/introduction"
    with (shipped / f"{chapter}.md").open("a") as file:
        file.write("\nFrom the installed copy.\n")
    command = [tmp_path / "packages/bin/singular-bayes", "run", chapter, "-p", "n_samples", "50"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path / "packages")}, check=True)
    assert "From the installed copy" in (tmp_path / "_build/introduction.ipynb").read_text()


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this copy is not a git checkout")
def test_an_install_from_git_carries_the_book(tmp_path):
    shipped = install(f"git+{ROOT.as_uri()}", tmp_path)
    assert all(chapter.path.exists() for chapter in sources.chapters(shipped))
    assert (shipped / "_config.yml").exists()
