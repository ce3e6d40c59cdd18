"""A fine-tune from the page: how soon it starts and stops, and what it and the slider cost each other."""

import statistics
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import Page

from benchmarks.harness import chromium, serving
from benchmarks.timing import Rows, median_seconds, ms, seconds_of, wait_for_quiet
from pipeline.runs.run import Run

SECONDS, TURNS = 20, 3  # the command line and the page take turns, since a machine's speed drifts


def pace(run: Run) -> float:
    return run.latest()["iteration"] / run.latest()["seconds"]


def until(page: Page, selector: str) -> None:
    page.wait_for_function("s => document.querySelector(s)", arg=selector, polling=20, timeout=120_000)


def click_seconds(page: Page, button: str, selector: str) -> float:
    return seconds_of(page.get_by_role("button", name=button).first.click) + seconds_of(lambda: until(page, selector))


def new_value_seconds(page: Page, first: float) -> float:
    def type_value(i: int) -> None:
        page.locator("#guidance input[type=number]").fill(value := f"{first + i / 4:g}")
        until(page, f"[data-shown='{value}']")

    return median_seconds(type_value, 15)


def command_line_pace(out: Path) -> float:
    command = ["finetune", "--digits", "5", "--seconds", str(SECONDS), "--out", str(out)]
    subprocess.run([sys.executable, "-m", "pipeline", *command], check=True, capture_output=True)
    return pace(Run(out))


def page_run(page: Page, home: Path) -> tuple[float, float]:
    """Its pace, and the seconds from the click to the first point on its curve."""
    page.locator("#teach").get_by_label("Seconds").fill(str(SECONDS))
    starting = click_seconds(page, "Start a fine-tune", "[data-status=running]:not([data-iteration='0'])")
    page.wait_for_timeout(1000 * SECONDS)
    until(page, ".verdict")
    wait_for_quiet()
    return pace(Run(home / "runs" / page.get_by_label("After model").input_value())), starting


def measure(home: Path) -> Rows:
    alone = command_line_pace(home / "alone")
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
        try:
            crowded = command_line_pace(home / "crowded")
        finally:
            other.kill()
    yield "Iterations a second, CLI, with one core busy", f"{crowded:.2f}", f"{crowded / alone:.0%} of its pace alone"

    with serving(home) as app, chromium() as browser:
        page = browser.new_page()
        page.goto(app.owners_url)
        until(page, "[data-stops='21']")
        wait_for_quiet()
        idle = new_value_seconds(page, 2.01)
        yield "A new slider value, app idle", ms(idle), ""

        turns = [(command_line_pace(home / f"cli-{i}"), *page_run(page, home)) for i in range(TURNS)]
        from_cli, from_page, starting = map(statistics.mean, zip(*turns, strict=True))
        shares = ", ".join(f"{ours / theirs:.0%}" for theirs, ours, _ in turns)
        yield "Click to the first point on the curve", ms(starting), ""
        yield "Iterations a second, page", f"{from_page:.2f}", f"{from_page / from_cli:.0%} of the CLI's ({shares})"

        page.locator("#teach").get_by_label("Seconds").fill("300")  # so that it outlasts the slider's moves
        page.locator("#start").click()
        until(page, "[data-status=running]:not([data-iteration='0'])")
        busy = new_value_seconds(page, 2.02)
        yield "A new slider value, during a run", ms(busy), f"{busy / idle:.1f}× its idle time"
        yield "Click on Stop to stopped", ms(click_seconds(page, "Stop", "[data-status=stopped]")), ""
