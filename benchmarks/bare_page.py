"""The least that a Gradio page with a slider can be."""

import sys

import gradio as gr

with gr.Blocks(analytics_enabled=False) as page:
    gr.Slider(0, 10)
page.launch(server_port=int(sys.argv[-1]), ssr_mode=False)
