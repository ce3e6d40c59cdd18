"""`legible app`: serve the page."""

from argparse import Namespace
from importlib import import_module

from pipeline.devices import on_zerogpu


def main(args: Namespace) -> None:
    if on_zerogpu():
        import_module("spaces")  # before any library looks for CUDA
    from pipeline.ui.server import serve

    serve(args.host, args.port, args.share, args.checkpoint, args.device)
