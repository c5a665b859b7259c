import pytest
from helpers import ROOT

from singular_bayes._book import records, sources

NOTEBOOKS = [chapter for chapter in sources.chapters(ROOT) if chapter.is_notebook]


@pytest.mark.parametrize("chapter", NOTEBOOKS, ids=lambda chapter: chapter.name)
def test_chapter_runs_at_the_quick_profile(chapter, executed):
    assert list(records.records([executed(chapter)], "figure", "table"))
