"""The built site's pages in a real browser."""

import math
import re

import pytest
from bokeh import plotting, resources

from singular_bayes.page import _explorer

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("site")]  # one worker, so one build
NEXT_FRAME = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
LAYOUT_FAULTS = """[...document.querySelectorAll('article :is(div, pre, a, mjx-container, caption, img)')]
.flatMap(each => {
    const scrolls = each.scrollWidth > each.clientWidth + 1 && /auto|scroll/.test(getComputedStyle(each).overflowX);
    const width = each.getBoundingClientRect().width;
    const faults = {
        'a formula is cut off': scrolls && each.matches('div.math, div.math > *'),
        'scrolls with no cue': scrolls && !getComputedStyle(each, '::before').content.includes('scrolls'),
        'has a cue, and does not scroll': !scrolls && getComputedStyle(each, '::before').content.includes('scrolls'),
        'prose output scrolls': scrolls && each.matches('.cell_output pre') && !/\\S {2,}\\S/.test(each.textContent),
        'is wider than the desktop column': scrolls && innerWidth >= 1280,
        'a caption scrolls': each.matches('caption') && width > each.closest('div').clientWidth + 1,
        'a figure is too small to read': each.matches('figure img') && width < 540,
    };
    return Object.keys(faults).filter(name => faults[name]).map(name => `${name}: ${each.outerHTML.slice(0, 80)}`);
})"""
CLIPPED = """[...document.querySelectorAll('article :is(p, img, table, .math svg)')].filter(each => {
    for (let box = each; box.tagName != 'ARTICLE'; box = box.parentElement)
        if (getComputedStyle(box).overflowX == 'auto' && box.getBoundingClientRect().right <= 376) return false;
    return each.getBoundingClientRect().right > 376;
}).map(each => each.outerHTML.slice(0, 80))"""
LOST_ROW_LABELS = """[...document.querySelectorAll('.pst-scrollable-table-container')].filter(box => {
    box.scrollLeft = box.scrollWidth;
    const label = box.querySelector('td').getBoundingClientRect();
    const isLost = label.left < box.getBoundingClientRect().left - 2 || label.width > 0.7 * box.clientWidth;
    const scrolled = box.scrollLeft > 0;
    box.scrollLeft = 0;
    return scrolled && isLost;
}).map(box => box.textContent.slice(0, 80))"""
CUT_OFF = """[...document.querySelectorAll('article pre')].filter(each => each.scrollWidth > each.clientWidth + 1)
.map(each => each.textContent.slice(0, 80))"""
IS_IN_VIEW = "each => { const top = each.getBoundingClientRect().top; return top >= 0 && top < 0.6 * innerHeight }"
# The strokes of formulas are hidden from screen readers, but would take much of axe's time. They are set aside for it.
VIOLATIONS = """async () => {
    const drawings = [...document.querySelectorAll('mjx-container > svg[aria-hidden]')];
    const strokes = drawings.map(each => [...each.children]);
    drawings.forEach(each => each.replaceChildren());
    const results = await axe.run({resultTypes: ['violations']});
    drawings.forEach((each, place) => each.replaceChildren(...strokes[place]));
    return results.violations;
}"""


def show(page, width, mode="light", unfolded=False):
    page.evaluate(f"document.documentElement.dataset.theme = '{mode}'")
    page.evaluate("open => document.querySelectorAll('details').forEach(each => each.open = open)", unfolded)
    page.set_viewport_size({"width": width, "height": 740})
    page.evaluate(NEXT_FRAME)


def test_a_page_renders_on_a_phone_without_the_network(every_page):
    page = every_page
    show(page, 375, unfolded=True)
    assert page.locator(".math:not(:has(mjx-container))").all_text_contents() == []
    assert page.locator('[data-mjx-error], mjx-container [fill="red"]').count() == 0
    assert page.evaluate("[...document.images].filter(image => !image.naturalWidth).map(image => image.src)") == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert page.evaluate(CLIPPED) == []
    assert page.evaluate(LAYOUT_FAULTS) == []
    assert page.evaluate(LOST_ROW_LABELS) == []
    page.emulate_media(media="print")
    cut_off_on_paper = page.evaluate(CUT_OFF)
    page.emulate_media(media="screen")
    assert cut_off_on_paper == []
    show(page, 1280, unfolded=True)
    assert page.evaluate(LAYOUT_FAULTS) == []


def test_axe_finds_nothing_in_either_colour_mode(axe, every_page):
    every_page.add_script_tag(path=axe)
    for mode, width in [("light", 1280), ("dark", 375)]:
        show(every_page, width, mode)
        found = every_page.evaluate(VIOLATIONS)
        assert [(mode, each["id"], each["nodes"][0]["html"][:300]) for each in found] == []


def follow(page, link):
    link.click()
    page.wait_for_url(lambda url: "/chapters/" in url)
    page.wait_for_selector("body.laid-out")
    page.evaluate(NEXT_FRAME)


def test_a_search_result_opens_at_its_match(phone, address):
    phone.goto(f"{address}/search.html?q=dilemmas")
    follow(phone, phone.locator('#search-results a[href*="own_data"]'))
    assert phone.locator("article .highlighted").first.evaluate(IS_IN_VIEW)
    assert phone.evaluate("scrollY") > 2000


@pytest.mark.parametrize("query", ["free energy", "phi", "λ", "φ₀", "ν"])
def test_search_leads_with_the_definition_and_quotes_only_prose(phone, address, query):
    phone.goto(f"{address}/search.html?q={query}")
    phone.wait_for_function("document.querySelectorAll('#search-results p.context').length > 2")
    assert not re.search(r"\\[a-z(]|Show code|page\.figure", phone.inner_text("#search-results"))
    follow(phone, phone.locator("#search-results a").first)
    assert "/glossary.html" in phone.url
    assert phone.locator(":target").evaluate(IS_IN_VIEW)
    assert phone.locator("article .highlighted").count()


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("sb.free_energy", "free_energy"),
        ("sb.waic()", "waic"),
        ("singular_bayes.variational.free_energy", "variational.free_energy"),
        ("VariationalMixture", "VariationalMixture"),
        ("newton_coefficient", "theory.newton_coefficient"),
    ],
)
def test_search_leads_with_the_api_entry_of_a_name(phone, address, query, name):
    phone.goto(f"{address}/search.html?q={query}")
    assert phone.locator("#search-results a").first.get_attribute("href").endswith(f"#singular_bayes.{name}")


def test_search_marks_no_small_words(phone, address):
    phone.goto(f"{address}/search.html?q=the free energy of a model")
    follow(phone, phone.locator('#search-results a[href*="variational_bayes/introduction"]').first)
    marked = {text.lower() for text in phone.locator(".highlighted").all_text_contents()}
    assert marked == {"free", "energy", "model"}


@pytest.mark.parametrize("label", ["explorer-concentration", "explorer-networks", "citing"])
def test_a_link_to_an_explorer_or_the_citation_lands_on_it(phone, address, label):
    phone.goto(f"{address}/chapters/index.html")
    phone.locator(f'article a[href$="#{label}"]').click()
    phone.wait_for_url(f"**#{label}")
    phone.wait_for_selector("body.laid-out")
    if label != "citing":
        phone.wait_for_function("window.Bokeh?.documents[0]?.is_idle")
    phone.evaluate(NEXT_FRAME)
    assert phone.locator("#citing-this-book" if label == "citing" else ".explorer").evaluate(IS_IN_VIEW)


def test_the_keyboard_keeps_its_place_after_copying(phone, address):
    phone.goto(f"{address}/chapters/primer.html")
    button = phone.locator(".copybtn").nth(1)
    button.press("Enter")
    phone.wait_for_selector(".copybtn.success")
    phone.evaluate(NEXT_FRAME)
    assert button.evaluate("each => each == document.activeElement")


@pytest.mark.parametrize("drawer", ["primary", "secondary"])
def test_the_keyboard_keeps_its_place_after_a_drawer(phone, address, drawer):
    phone.goto(f"{address}/chapters/primer.html")
    button = phone.locator(f"button.{drawer}-toggle:visible")
    button.press("Enter")
    phone.wait_for_selector("dialog[open] :focus")
    phone.keyboard.press("Escape")
    phone.wait_for_selector(f"button.{drawer}-toggle:focus", timeout=3000)


@pytest.mark.parametrize("from_disk", [True, False])
def test_the_download_controls_save_the_notebook(phone, site, address, from_disk):
    phone.goto(f"{site.as_uri() if from_disk else address}/chapters/primer.html")
    button = phone.get_by_role("button", name="Download this page")
    button.focus()
    phone.keyboard.press("Enter")
    assert button.evaluate("each => getComputedStyle(each).outlineStyle") == "solid"
    for control in (".btn-download-source-button", 'article a[href$=".ipynb"]'):
        with phone.expect_download() as download:
            phone.locator(control).click()
        assert download.value.suggested_filename == "primer.ipynb"
        assert download.value.path().read_bytes() == (site / "_sources/chapters/primer.ipynb").read_bytes()


def test_the_contents_drawer_closes_and_hands_the_keyboard_to_the_section(phone, address):
    phone.goto(f"{address}/chapters/primer.html")
    phone.locator("button.secondary-toggle:visible").click()
    phone.locator('dialog[open] a[href="#two-ways-to-write-a-line"]').press("Enter")
    phone.wait_for_selector("#two-ways-to-write-a-line:focus", timeout=3000)
    assert phone.locator("dialog[open]").count() == 0


def test_the_phone_menu_opens_and_leads_on(phone, address):
    phone.goto(f"{address}/index.html")
    phone.wait_for_url("**/chapters/index.html")
    phone.locator("button.primary-toggle:visible").click()
    phone.locator('a.reference.internal[href$="guide/rerunning.html"]:visible').first.click()
    phone.wait_for_url("**/rerunning.html")
    assert "Rerunning" in phone.title()


@pytest.mark.parametrize(
    "chapter",
    ["index", "variational_bayes/experiments", "covariate_shift/tanh", "extensions/shift_limit", "theory/estimating"],
)
def test_an_explorer_responds_with_no_server(phone, site, chapter):
    phone.goto((site / f"chapters/{chapter}.html").as_uri())
    explorer = phone.locator(".explorer")
    readout = "Bokeh.documents[0].get_model_by_name('readout').text"
    phone.wait_for_function("window.Bokeh?.documents[0]?.is_idle")

    def pictures():
        return [panel.screenshot() for panel in explorer.locator(".bk-Figure").all()]

    handles = explorer.get_by_role("slider").all()
    assert len(handles) >= 2
    for handle in handles:
        text = phone.evaluate(readout)
        picture = pictures()
        handle.press("ArrowRight")
        phone.wait_for_function(f"text => {readout} != text", arg=text)
        phone.evaluate(NEXT_FRAME)
        assert pictures() != picture
        assert handle.get_attribute("aria-label")


def test_an_explorer_shows_a_frame_with_gaps(phone, tmp_path, monkeypatch):
    def draw(curve):
        panel = plotting.figure()
        panel.line("x", "y", source=curve)
        return [panel]

    def frame(at):
        return f"at {at}", {"curve": {"x": [0, 1, 2], "y": [at, math.nan, math.inf]}}

    path = tmp_path / "gaps.html"
    monkeypatch.setattr(_explorer, "emit", lambda _, html, **__: path.write_text(resources.INLINE.render_js() + html))
    _explorer.explorer("gaps", {"at": [1, 2, 3]}, frame, draw)
    phone.goto(path.as_uri())
    phone.wait_for_function("window.Bokeh?.documents[0]?.is_idle")
    phone.get_by_role("slider").press("ArrowRight")
    phone.wait_for_function("Bokeh.documents[0].get_model_by_name('readout').text == 'at 3'")
