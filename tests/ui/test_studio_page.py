import zipfile

from PIL import Image
from playwright.sync_api import expect

from pipeline import FinetuneConfig
from pipeline.runs.run import Run
from tests.support import QUICK, wait_until
from tests.ui.looking import (
    alike,
    expect_gallery,
    expect_owner,
    expect_status,
    gallery,
    open_tab,
    refresh,
    watch_gallery,
)


def shown_run(app, page):
    return Run(app.home / "runs" / page.get_by_label("After checkpoint").first.input_value())


def test_a_run_changes_the_after_gallery_and_outlives_a_reload_and_a_stop(app, visit):
    page = visit(app.owners_url)
    expect_owner(page)
    page.get_by_label("Seconds", exact=True).fill("600")
    page.locator("#start").click()
    expect_status(page, "running")
    expect_gallery(page, "before", "base", digits=5)
    before = gallery(page, "before")
    watch_gallery(page, "after", until=lambda after: len(after) and not alike(after, before))
    assert len(page.locator(".live .plot polyline").first.get_attribute("points").split()) > 2
    run = shown_run(app, page)

    page.goto(app.url)
    expect_status(page, "running")
    page.get_by_role("button", name="Stop").click()
    expect_status(page, "stopped")
    expect_gallery(page, "after", run.folder, digits=5)
    stopped_at = run.latest()["iteration"]

    page.get_by_role("button", name="Resume").click()
    wait_until(lambda: run.latest()["iteration"] > stopped_at)
    page.get_by_role("button", name="Stop").click()
    expect_status(page, "stopped")
    page.get_by_label("Seconds", exact=True).fill("1")
    page.locator("#start").click()
    expect_status(page, "finished")
    assert shown_run(app, page) != run


def test_the_studio_from_reward_to_download(app, visit, pipe, tmp_path):
    name = "<img src=x onerror=alert(1)> ../é"
    page = visit(app.owners_url)
    expect_owner(page)
    open_tab(page, "Studio")
    page.get_by_role("spinbutton", name="Seconds").fill("1")
    page.get_by_role("radio", name="no-safeguards:").check()
    expect(page.get_by_label("number input for Classifier")).to_have_value("0")
    page.get_by_label("number input for Bold").fill("1.5")
    page.get_by_label("Name").fill(name)
    page.get_by_text("Start with this reward").click()
    expect(page.locator("[data-part=verdict]")).to_contain_text("reward: bold")
    run = shown_run(app, page)
    assert run.stored().config == FinetuneConfig(recipe="no-safeguards", bold=1.5, digits=5, seconds=1).fitted(
        pipe.info
    )
    expect(page.locator(".runs b").first).to_have_text(name)
    expect(page.locator(".group figure")).to_have_count(run.stored().config.group_size)
    expect(page.locator("[data-part=curves] .chart")).to_have_count(5)
    expect(page.locator("[data-code=command]")).to_contain_text(f"--iterations {run.latest()['iteration']}")

    expect_gallery(page, "snapshot", run.folder, digits=5)
    page.get_by_label("Snapshot").press("Home")
    expect_gallery(page, "snapshot", "base", digits=5)
    with page.expect_download() as gif:
        page.get_by_text("Download GIF").click()
    with Image.open(gif.value.path()) as animation:
        assert animation.n_frames == len(run.snapshots())

    with page.expect_download() as download:
        page.get_by_text("Download run").click()
    with zipfile.ZipFile(download.value.path()) as archive:
        archive.extractall(tmp_path)
    expect_copy = tmp_path / run.stored().id
    page.get_by_label("Snapshot").press("End")
    expect_gallery(page, "snapshot", expect_copy, digits=5)

    other = app.call("POST", "start", checkpoint=run.stored().id, name="second", iterations=2, **QUICK).json()
    wait_until(Run(app.home / "runs" / other).group)
    refresh(page)
    page.get_by_label("Before checkpoint").last.select_option(other)
    page.get_by_text("Measure both").click()
    expect(page.locator("[data-part=comparison] .legend").first).to_contain_text(f"after: {name}")
    expect(page.locator("[data-part=comparison] .legend").first).to_contain_text("before: second")

    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_label("After checkpoint").last).to_have_value(other)
    assert not run.folder.exists()


def test_a_bad_setting_is_explained(app, visit):
    page = visit(app.url)
    page.get_by_label("Seconds", exact=True).fill("")
    page.locator("#start").click()
    expect(page.get_by_text("seconds cannot be empty")).to_be_visible()
