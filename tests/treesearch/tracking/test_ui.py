import psutil
from browser import browser_page, needs_chromium
from commands import free_port
from playwright.sync_api import expect

import treesearch


@needs_chromium
def test_the_report_shows_inside_the_ui(workspace, searched):
    others, dialogs = set(psutil.Process().children(recursive=True)), []
    with (
        treesearch.ui(port=free_port(), workspace=workspace.root) as url,
        browser_page() as page,
    ):
        page.on("dialog", dialogs.append)
        page.goto(url)
        expect(page.get_by_role("columnheader", name="test/accuracy").first).to_be_visible(
            timeout=90_000
        )
        assert page.get_by_role("link", name="first: encoder 0").count() == 0
        page.get_by_role("link", name="first", exact=True).click()
        page.get_by_role("link", name="Plot its trials").wait_for()
        assert page.get_by_role("link", name="Model registry").count() == 1
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("report.html").first.click()
        report = page.frame_locator("iframe")
        expect(report.locator(".verdict")).to_contain_text("flat ensemble", timeout=90_000)
        for name in searched.facts["classes"]:
            expect(report.locator(".tree")).to_contain_text(name)
        widths = report.locator(".panels img").evaluate_all(
            "images => images.map(i => i.naturalWidth)"
        )
    assert len(widths) >= 3 and min(widths) > 300 and dialogs == []
    assert set(psutil.Process().children(recursive=True)) <= others
