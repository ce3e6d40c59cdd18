"""`legible app`: serve the page."""

from argparse import Namespace
from importlib import import_module

from pipeline.system.devices import on_zerogpu
from pipeline.system.processes import importing
from pipeline.ui.proxies import bypassing_proxy


def main(args: Namespace) -> None:
    with importing(), bypassing_proxy():  # importing Gradio fails on a SOCKS proxy
        if on_zerogpu():
            import_module("spaces")  # before any library looks for CUDA
        from pipeline.ui.server import serve

    serve(args.host, args.port, args.share, args.checkpoint, args.device)
