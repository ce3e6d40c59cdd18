"""Every tab, at every width and in both themes: nothing is clipped, and axe-core finds nothing serious."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from benchmarks.harness import SECRET
from tests.ui.looking import LAPTOP, PHONE, button, choose, expect_in_sight, expect_view, field, open_tab

WIDTHS = (360, 641, 721, 920, 1021, 1200, 1920)  # the narrowest of each layout, among others
COLOUR_RULES = ["color-contrast", "link-in-text-block"]  # the only ones of axe-core that a theme can affect
# What shows that each tab has drawn itself.
TABS = {
    "Before and after": ".stage .verdict",
    "Methods": "[data-gallery=projected] .label",
    "Trade-off": ".strip img",
    "Studio": "[data-part=comparison] table",
    "Your taste": ".dozen[data-round]",
    "How it works": "#tab-how canvas",
}
CLIPPED = """() => [...document.querySelectorAll("html, #page *")].filter(element => {
    // Ticks hang outside their plot, and a field scrolls its own text.
    if (!element.checkVisibility() || element.closest(".plot, svg, input, select, .sr-only")) return false;
    const { left, right, width } = element.getBoundingClientRect();
    return width > 1 && (left < -1 || right > innerWidth + 1 || element.scrollWidth > element.clientWidth + 2);
}).map(element => element.outerHTML.slice(0, 120))"""


def expect_sound(page):
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 800})
        assert not (clipped := page.evaluate(CLIPPED)), "\n".join([f"At {width} px:", *clipped])
    page.set_viewport_size(LAPTOP)
    for is_dark in (True, False):
        page.evaluate("dark => document.body.classList.toggle('dark', dark)", is_dark)  # as Gradio does
        page.wait_for_function("!document.getAnimations().some(animation => animation instanceof CSSTransition)")
        options = {"resultTypes": ["violations"]} | ({"runOnly": COLOUR_RULES} if is_dark else {})
        violations = [
            v for v in Axe().run(page, options=options).response["violations"] if v["impact"] in ("serious", "critical")
        ]
        assert [(v["id"], node["html"][:150]) for v in violations for node in v["nodes"]] == [], f"dark: {is_dark}"


@pytest.fixture(scope="module")
def page(app, stay, named_run):
    page = stay(f"{app.url}/?after={named_run}&run={named_run}&tab=studio#secret={SECRET}")
    choose(page, "Second", named_run)
    field(page, "Digits to measure").fill("5")
    button(page, "Measure both").click()
    page.get_by_text("Expert settings").click()
    return page


def test_the_first_screen_has_all_that_a_newcomer_needs(app, visit):
    expect_view(page := visit(app.url, viewport=LAPTOP))
    sides = [page.locator(f"[data-gallery={side}]") for side in ("before", "after")]
    tabs = [page.get_by_role("tab", name=name) for name in TABS]
    expect_in_sight(page.locator("#guidance"), *sides, *tabs, page.locator("#start"))
    expect(sides[0]).to_contain_text("never rewarded")
    expect(sides[1]).to_contain_text("after being rewarded")
    page.set_viewport_size(PHONE)
    expect_in_sight(page.locator("#guidance"), *sides, *tabs, page.locator("#start"))


@pytest.mark.parametrize("tab", TABS)
def test_a_tab(page, tab):
    open_tab(page, tab)
    expect(page.locator(TABS[tab]).first).to_be_visible()
    expect_sound(page)


def test_an_open_sample(page):
    open_tab(page, "Before and after")
    page.locator(".pair .sample").first.click()
    expect(page.locator("dialog[open]")).to_be_visible()
    expect_sound(page)
    page.keyboard.press("Escape")


def test_long_class_names_errors_and_menus(page):
    open_tab(page, "Before and after")
    choose(page, "Before", "colour")
    expect(page.locator(".pair .label").last).to_contain_text("a very long name")
    field(page, "Seed").fill("-1")
    expect(page.locator(".fault:visible")).to_have_count(1)
    page.get_by_text("Sampling", exact=True).click()
    expect_sound(page)
