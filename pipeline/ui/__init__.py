"""The page and the HTTP API. Only this package imports Gradio."""
