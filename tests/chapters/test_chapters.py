import pytest
from helpers import ROOT

from singular_bayes._book import records, sources
from singular_bayes._book.execution import Resources, execute

NOTEBOOKS = [chapter for chapter in sources.chapters(ROOT) if chapter.is_notebook]


@pytest.mark.parametrize("chapter", NOTEBOOKS, ids=lambda chapter: chapter.name)
def test_chapter_runs_at_the_quick_profile(chapter, shared_cache):
    overrides = sources.profile(ROOT, "quick").get(chapter.name, {})
    runs = execute([(chapter, overrides)], Resources(shared_cache, jobs=1))
    assert list(records.records(runs, "figure", "table"))
