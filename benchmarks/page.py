"""Opening the page and moving its slider, in Chromium."""

import statistics
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser

from benchmarks.harness import chromium, serving
from benchmarks.timing import Rows, ms, seconds_of, wait_for_quiet

# From the input event until the frame after the one that drew the images.
SLIDE = """async value => {
    const range = document.querySelector("#guidance input[type=range]");
    const frame = () => new Promise(requestAnimationFrame);
    await new Promise(done => setTimeout(done, 20 + 17 * Math.random()));
    const started = performance.now();
    range.value = value;
    range.dispatchEvent(new Event("input", { bubbles: true }));
    do await frame(); while (document.querySelector("[data-shown]").dataset.shown != value);
    await new Promise(done => setTimeout(done));
    return (performance.now() - started) / 1000;
}"""


def opening_seconds(browser: Browser, url: str, selector: str) -> float:
    """With an empty cache, on the page's own clock."""
    times = []
    for _ in range(7):
        with browser.new_page() as page:
            page.goto(url, wait_until="commit")
            appeared = page.wait_for_function("s => document.querySelector(s) && performance.now()", arg=selector)
            times.append(appeared.json_value() / 1000)
        wait_for_quiet()
    return statistics.median(times)


def measure(home: Path) -> Rows:
    with chromium() as browser:
        with serving(home, script=Path(__file__).with_name("bare_page.py")) as bare:
            baseline = opening_seconds(browser, bare.url, "input[type=range]")
        yield "A bare Gradio page shows its slider", ms(baseline), ""
        with serving(home) as app:
            wait_for_quiet()
            opening = opening_seconds(browser, app.url, "[data-gallery=after] .label")
            yield (
                "The page shows its labelled galleries",
                ms(opening),
                f"{opening / baseline:.2f}× the bare page's time",
            )

            page = browser.new_page()
            page.set_default_timeout(300_000)  # the finest curve takes long on a slow machine
            page.goto(f"{app.url}/?seed=4242")
            filling = seconds_of(lambda: page.wait_for_selector("[data-stops='21']"))
            yield "All 21 stops filled, from opening with a new seed", f"{filling:.1f} s", ""
            times = [page.evaluate(SLIDE, i * 8 % 21 / 2) for i in range(1, 201)]
            yield "Slider input to painted images, 95th percentile", ms(float(np.percentile(times, 95))), ""

            page.get_by_role("tab", name="Trade-off").click()
            first = seconds_of(lambda: page.wait_for_selector("#tab-tradeoff .plot"))
            rest = seconds_of(lambda: page.wait_for_selector("#tab-tradeoff .progress", state="hidden"))
            yield "Trade-off shows a whole curve; its finest", f"{first:.1f} s; {first + rest:.1f} s", ""
