import gradio as gr

from pipeline.ui.resting import QUEUE_SECONDS, slow_polling
from tests.ui.looking import expect_view

COUNT_FRAMES = """{
    const ask = (window.askUncounted = requestAnimationFrame.bind(window));
    window.asked = 0;
    window.requestAnimationFrame = draw => (window.asked++, ask(draw));
}"""
ASKED_IN_TEN_FRAMES = """async () => {
    window.asked = 0;
    for (let i = 0; i < 10; i++) await new Promise(askUncounted);
    return window.asked;
}"""


def test_a_page_at_rest_asks_for_no_frames(app, visit):
    expect_view(page := visit(app.url, script=COUNT_FRAMES))
    assert any(page.evaluate(ASKED_IN_TEN_FRAMES) == 0 for _ in range(20))


def test_gradios_queue_still_has_the_intervals_that_are_set():
    page = gr.Blocks(analytics_enabled=False).queue()
    before = dict(vars(page._queue))
    slow_polling(page)
    assert vars(page._queue).keys() == before.keys()
    assert page._queue.sleep_when_free == QUEUE_SECONDS != before["sleep_when_free"]
