import shutil

import pytest
from playwright.sync_api import sync_playwright

from foreseal.render import render_html
from tests.render.studies import MARKUP, STUDIES
from tests.render.views import Page, note

DRAWN_SIZES = """texts => texts.map(text => {
    const {a, b} = text.getScreenCTM();
    return Math.hypot(a, b) * parseFloat(getComputedStyle(text).fontSize);
})"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def tab(browser, server):
    """A phone that can reach the server alone. Any other request, and any error, fails the test."""
    tab = browser.new_page(
        viewport={"width": 360, "height": 740}, extra_http_headers={"Authorization": f"Bearer {server.token}"}
    )
    tab.set_default_timeout(180_000)  # a busy machine is slow, which is no fault of the page
    faults = []

    def refuse(route):
        faults.append(route.request.url)
        route.abort()

    tab.route(lambda url: not url.startswith(f"{server.url}/"), refuse)
    tab.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)
    tab.on("pageerror", lambda error: faults.append(error.message))
    yield tab
    tab.close()
    assert faults == []


@pytest.mark.parametrize("study", ["current_care", "markup"])
def test_a_served_report_opens_alone_and_fits_a_phone(tab, server, report_of, study):
    report, requests = report_of(study), []
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto(url := f"{server.url}/v1/evaluations/{report.evaluation}/report.html")
    assert requests == [url]
    assert tab.text_content("h1") == report.plan.title
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    assert min(tab.eval_on_selector_all("svg text", DRAWN_SIZES)) >= 10.5


def test_the_api_docs_open_without_the_internet(tab, server):
    tab.goto(f"{server.url}/docs")
    assert tab.locator(".opblock-summary-path").first.text_content().startswith("/")


def test_a_retraction_stays_in_sight(tab, report_of):
    tab.set_content(render_html(report_of("score"), [note("retraction")]))
    tab.locator("footer").scroll_into_view_if_needed()
    assert tab.evaluate("scrollY") > 0
    assert "Not approved: retracted" in tab.evaluate("document.elementFromPoint(180, 10).textContent")


def test_folded_matter_is_printed(tab, report_of):
    tab.set_content(render_html(report_of("many_levels"), []))
    shown = "[...document.querySelectorAll('details table')].map(table => table.checkVisibility())"
    assert set(tab.evaluate(shown)) == {False}
    tab.emulate_media(media="print")
    assert set(tab.evaluate(shown)) == {True}


@pytest.mark.parametrize("study", STUDIES)
def test_a_page_has_nothing_to_run_or_fetch(report_of, study):
    for tag, attributes in Page(report_of(study)).elements:
        assert tag != "script" and not any(name == "src" or name.startswith("on") for name in attributes)
        assert attributes.get("href", "#").startswith(("#", "data:"))


def test_users_text_stays_text(report_of):
    page = Page(report_of("markup"), [note("retraction", MARKUP)])
    assert page.within("h1") == [MARKUP] and MARKUP in page.within("bdi") and MARKUP in page.within("p")
    assert f"Errors ({MARKUP})" in page.plots
    assert "script" not in {tag for tag, _ in page.elements}
