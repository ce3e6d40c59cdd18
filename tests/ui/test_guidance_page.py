import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from pipeline import SampleSettings
from tests.ui.looking import alike, expect_gallery, expect_view, gallery, open_tab

RANGE, TYPED = "#guidance input[type=range]", "#guidance input[type=number]"


@pytest.fixture
def page(app, visit):
    page = visit(app.url)
    expect_view(page)
    return page


def test_dragging_fast_ends_on_the_right_picture(app, visit):
    expect_view(page := visit(app.url, all_stops=True))
    page.get_by_label("Seed").first.fill("101")
    box, layout = page.locator(RANGE).bounding_box(), page.locator("#start").bounding_box()
    y = box["y"] + box["height"] / 2
    page.mouse.move(box["x"] + 0.2 * box["width"], y)
    page.mouse.down()
    for share in (0.9, 0.05, 0.6, 1.05):
        page.mouse.move(box["x"] + share * box["width"], y, steps=8)
        gallery(page, "after")
        assert page.locator("#start").bounding_box() == layout
    page.mouse.up()
    expect_view(page, guidance=10, seed=101)


def test_keyboard_typing_and_reset(page):
    page.locator(RANGE).focus()
    for _ in range(3):
        page.keyboard.press("ArrowLeft")
    expect_view(page, guidance=0.5)
    page.locator(TYPED).fill("")
    page.locator(TYPED).press_sequentially("3.3")
    expect_view(page, guidance=3.3)
    page.locator("#guidance").get_by_label("Reset to default value").click()
    expect_view(page)


def test_changing_the_seed_while_stops_fill_and_then_scrubbing_offline(app, visit):
    expect_view(page := visit(app.url, all_stops=True))
    for seed in ("201", "202"):
        page.get_by_label("Seed").first.fill(seed)
        expect_view(page, seed=seed)
    expect(page.locator("[data-stops='21']")).to_be_visible()
    page.context.set_offline(True)
    page.locator(TYPED).fill("7.5")
    expect_view(page, guidance=7.5, seed=202)


def test_a_bad_field_is_explained_and_recovers(page):
    page.get_by_label("Digits").first.fill("five")
    expect(page.get_by_text("classes cannot be 'five'")).to_be_visible()
    page.get_by_label("Digits").first.fill("3, 5")
    expect_view(page, digits="35")
    expect(page.get_by_text("classes cannot be")).to_have_count(0)


def test_the_link_the_snippet_and_the_sheet_reproduce_the_view(page, visit):
    view = {"digits": "027", "seed": 8, "guidance": 4.5, "method": "interval"}
    page.get_by_label("Digits").first.fill("027")
    page.get_by_label("Seed").first.fill("8")
    page.locator(TYPED).fill("4.5")
    page.get_by_label("Before checkpoint").first.select_option("tuned")
    page.get_by_text("Sampling settings").last.click()
    page.get_by_role("radio", name="interval").check()
    expect_gallery(page, "before", "tuned", **view)
    with page.expect_download() as download:
        page.get_by_text("Download sheet").click()
    with Image.open(download.value.path()) as sheet:
        assert np.array_equal(np.asarray(sheet)[32:116:3, 6:90:3, 0], gallery(page, "before")[0])

    page.get_by_text("Link and code").click()
    names = {}
    exec(page.locator("[data-code=python]").inner_text(), names)
    assert alike(np.stack(names["after"]), gallery(page, "after"))
    other = visit(page.locator("[data-code=link]").inner_text())
    expect_gallery(other, "before", "tuned", **view)
    expect(other.locator(TYPED)).to_have_value("4.5")
    expect(other.get_by_label("Digits").first).to_have_value("027")


def test_a_sample_opens_from_the_keyboard(page):
    cell = page.locator("[data-gallery=after] .sample").nth(6)
    cell.press("Enter")
    dialog = page.locator("dialog[open]")
    expect(dialog).to_contain_text("“3” from tuned")
    expect(dialog.locator(".label")).to_have_text(cell.inner_text())
    expect(dialog.locator("[data-row=difference] img")).to_have_count(SampleSettings().steps)
    page.keyboard.press("Escape")
    expect(dialog).to_have_count(0)


def test_methods_share_their_noise(page):
    page.locator(TYPED).fill("5")
    open_tab(page, "Methods")
    for method in ("classifier-free", "classifier", "interval", "projected"):
        expect_gallery(page, method, "base", method=method, guidance=5)


def test_the_trade_off_shows_progress_and_its_marker_follows_the_slider(page):
    open_tab(page, "Trade-off")
    expect(page.get_by_text("2 of 9 scales")).to_be_visible()
    page.locator(TYPED).fill("5")
    page.wait_for_function(
        """() => { const marker = document.querySelector(".marker");
                   return Math.abs(marker.offsetLeft / marker.parentNode.offsetWidth - 0.5) < 0.01 }"""
    )
    heights = [float(p.split(",")[1]) for p in page.locator(".plot .line-2").first.get_attribute("points").split()]
    assert heights[0] > 70, "unconditional samples are rarely the digit asked for"
    assert heights[-1] < 10


def test_formulas_render(page):
    open_tab(page, "How it works")
    expect(page.locator(".katex-display").first).to_be_visible()


def test_a_phone_needs_no_sideways_scrolling(app, visit):
    page = visit(app.url, viewport={"width": 390, "height": 800})
    expect_view(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
