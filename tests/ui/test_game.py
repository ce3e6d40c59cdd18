import base64

import numpy as np
import torch
from playwright.sync_api import expect

from benchmarks.harness import SECRET
from pipeline import LegiblePipeline
from pipeline.readers.strokes import thickness
from pipeline.rewards.picks import Picks
from pipeline.runs.game import dozen
from pipeline.runs.run import Run
from tests.support import wait_until
from tests.ui.looking import PHONE, alike, button, expect_in_sight, expect_no_problem, field

READ_DOZEN = """() => [...document.querySelectorAll(".dozen canvas")].map(canvas =>
    btoa(String.fromCharCode(...canvas.getContext("2d").getImageData(0, 0, 28, 28).data)))"""
ALICE, BOB = "alice-token", "bob-token"


def dealt(page, number):
    page.locator(f".dozen[data-round='{number}']").wait_for()
    pixels = [np.frombuffer(base64.b64decode(cell), np.uint8) for cell in page.evaluate(READ_DOZEN)]
    return np.array(pixels).reshape(12, 28, 28, 4)[..., 0]


def boldest(images):
    return sorted(thickness(torch.tensor(images)).topk(3).indices.tolist())


def picked(page):
    return [
        i for i, cell in enumerate(page.locator(".dozen button").all()) if cell.get_attribute("aria-pressed") == "true"
    ]


def test_two_rounds_by_mouse_and_keyboard_then_a_reload_and_undo(app, visit, pipe):
    page = visit(f"{app.url}/?tab=game#secret={SECRET}")
    cells, first = page.locator(".dozen button"), dealt(page, 0)
    assert alike(first, pipe.sample(dozen(5, 0, pipe.info)).numpy())
    for place in boldest(first):
        cells.nth(place).click()
    button(page, "Next").dblclick()
    second = dealt(page, 1)
    run = Run(app.home / "runs" / field(page, "Game model").input_value())
    assert alike(second, LegiblePipeline.from_pretrained(run.folder).sample(dozen(5, 1, pipe.info)).numpy())
    assert thickness(torch.tensor(second)).mean() > 1.1 * thickness(pipe.sample(dozen(5, 1, pipe.info))).mean()
    expect(page.locator(".extremes img")).to_have_count(8)

    cells.first.focus()
    for place in range(12):
        page.keyboard.type(" " * (place in boldest(second)))
        page.keyboard.press("ArrowRight")
    page.reload()
    assert alike(dealt(page, 1), second)
    assert picked(page) == boldest(second)
    cells.first.press("Enter")
    dealt(page, 2)
    expect(page.locator(".mind .bars > div")).to_have_count(1)
    with page.expect_download() as download:
        button(page, "Download picks").click()
    picks = Picks.load(download.value.path())
    assert alike(picks.images.numpy(), np.concatenate([first, second]))
    assert picks.picked.nonzero().flatten().tolist() == [*boldest(first), *(12 + i for i in boldest(second))]

    button(page, "Undo the last round").click()
    assert alike(dealt(page, 1), second)
    assert (picked(page), run.picks().rounds) == (boldest(second), [0])
    wait_until(lambda: not run.busy())
    assert run.verdict().improved
    expect_no_problem(page)
    cells.first.press("u")
    assert alike(dealt(page, 0), first)
    assert (picked(page), run.folder.exists()) == (boldest(first), False)


def test_on_a_phone_picking_none_shows_others_and_trains_nothing(app, visit):
    page = visit(f"{app.url}/?tab=game", viewport=PHONE, has_touch=True)
    first = dealt(page, 0)
    expect_in_sight(page.locator(".dozen"), page.locator("#next"))
    button(page, "Show me others").tap()
    assert not alike(dealt(page, 1), first)
    field(page, "Game model").select_option("fashion")
    expect(page.locator("[data-labels]")).to_contain_text("Ankle boot")
    dealt(page, 0)
    page.locator(".dozen button").first.tap()
    assert picked(page) == [0]
    expect(page.locator("#next")).to_have_text("Next")


def test_a_visitors_picks_are_theirs_alone(app):
    def play(token, checkpoint="base", **changes):
        asked = {"checkpoint": checkpoint, "label": 3, "round": 0}
        version = app.call("GET", "game_dozen", token, **asked).json()["version"]
        move = {"picked": "110000000000", "version": version, "going": False}
        return app.call("POST", "game_next", token, **asked | move | changes)

    assert "Pick some" in play(ALICE, picked="1" * 12).text
    assert "has changed" in play(ALICE, version="other").text
    id = play(ALICE).json()
    assert "already have a run" in play(ALICE).text
    for method, route in [("GET", "game_picks"), ("GET", "game_taste"), ("GET", "game_status"), ("POST", "game_undo")]:
        assert app.call(method, route, BOB, checkpoint=id).is_client_error
    wait_until(lambda: not app.call("GET", "game_status", ALICE, checkpoint=id).json()["busy"])
    assert "next one" in play(ALICE, id, going=1).text
    assert app.call("POST", "game_undo", ALICE, checkpoint=id).json()["goes_on"] is False
