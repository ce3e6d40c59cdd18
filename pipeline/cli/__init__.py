"""The `legible` command. Each subcommand has a module, which is imported late since it needs torch."""

import io
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from pipeline.cli.arguments import parse
from pipeline.errors import explain, is_expected
from pipeline.system.processes import handling_stop_signals, importing, tune_process


def main(argv: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # its encoding may lack σ, or a name that the user chose
    try:
        with handling_stop_signals(signal.default_int_handler):
            args = parse(argv)
            tune_process()
            with importing():
                command = import_module(f"pipeline.cli.{args.command}")
            command.main(args)
    except KeyboardInterrupt:
        print("legible: interrupted", file=sys.stderr)
        sys.exit(130)
    except Exception as error:
        if not is_expected(error):
            raise
        sys.exit(f"legible: {explain(error)}")
