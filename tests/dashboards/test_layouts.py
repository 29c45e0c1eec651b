"""Reports in a browser: on a phone, and on paper."""

from pathlib import Path

import pytest
from browser import browser_page, needs_chromium
from large_result import CLASSES, LAYOUT, large_report

import treesearch

pytestmark = needs_chromium

# A4, less the margins.
PAPER, PHONE = 703, 390
# The right edge of what cannot be scrolled to, the smallest text, and the narrowest chart.
MEASURE = """() => {
  const shown = [...document.body.querySelectorAll("*")].filter(e => e.checkVisibility());
  const scrolls = e => getComputedStyle(e.closest(".wide") ?? document.body).overflowX == "auto";
  const least = values => values.reduce((a, b) => Math.min(a, b));
  return {
    right: -least(shown.filter(e => !scrolls(e)).map(e => -e.getBoundingClientRect().right)),
    text: least(shown.map(e => parseFloat(getComputedStyle(e).fontSize))),
    chart: least([...document.querySelectorAll(".panels img")].map(e => e.width)),
  };
}"""


@pytest.fixture(scope="module")
def page():
    with browser_page() as page:
        page.set_content(large_report())
        yield page


def assert_legible(page):
    for media, width in (("screen", PHONE), ("print", PAPER)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        found = page.evaluate(MEASURE)
        assert found["right"] <= width and found["text"] >= 8 and found["chart"] >= 280, media
    assert (
        page.locator(".meter").last.evaluate("e => getComputedStyle(e).printColorAdjust")
        == "exact"
    )


def test_nothing_of_120_classes_is_cut_off_or_too_small_to_read(page):
    assert_legible(page)


def test_nor_is_anything_of_a_real_search(page, workspace, searched):
    report = treesearch.report("first", workspace=workspace.root)["report"]
    other = page.context.browser.new_page()
    other.goto(Path(report).as_uri())
    assert_legible(other)


def test_every_name_is_whole_and_is_text(page):
    for part in (".shape .label > :last-child", ".tree .class", ".matrix .name"):
        texts = page.locator(part).all_text_contents()
        assert len(texts) == 120 and all(map(str.__contains__, texts, CLASSES, strict=True))
    assert all(name in page.locator(".node").first.text_content() for name in CLASSES)
    assert page.locator(".heat .columns").first.inner_text().split() == list(LAYOUT.joints)


def test_a_folds_figures_are_told_from_pooled_ones(page):
    leaf = page.locator(".tree .class").last.text_content()
    assert "recall 80.0% of 250; pooled 90.0% of 500" in leaf
    headings = page.locator("h2").all_text_contents()
    assert {"The tree of B", "Confusions and calibration, pooled over all folds"} <= set(headings)
    counts = page.locator(".matrix td:not(.name)").all_text_contents()
    assert sum(int(count or 0) for count in counts) == 120 * 500
