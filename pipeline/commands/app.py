"""`legible app`: serve the page."""

from argparse import Namespace

from pipeline.ui.server import serve


def main(args: Namespace) -> None:
    serve(args.host, args.port, args.share, args.checkpoint, args.device)
