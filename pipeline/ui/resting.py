"""Keeping Gradio still while nothing happens. Whatever else uses a core stalls all of a fine-tune's threads."""

import gradio as gr

QUEUE_SECONDS = 0.02  # between its looks for work, which are otherwise a thousand a second

# The stopwatch of Gradio's loading screen outlives that screen, and asks for every frame from then on.
# Its script keeps the `requestAnimationFrame` that it finds at first, so this must come before it.
NO_STOPWATCH = rb"""<script>{
  const ask = requestAnimationFrame, stopwatch = /\(performance\.now\(\)-\w+\(\w+\)\)\/1e3\),\w+&&/;
  window.requestAnimationFrame = (draw) => (stopwatch.test(draw) ? 0 : ask(draw));
}</script>"""


def without_stopwatch(html: bytes) -> bytes:
    return html.replace(b"<head>", b"<head>" + NO_STOPWATCH, 1)


def slow_polling(page: gr.Blocks) -> None:
    page._queue.sleep_when_free = page._queue.progress_update_sleep_when_free = QUEUE_SECONDS
