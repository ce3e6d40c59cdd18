"""`legible export`: write a model for plain diffusers."""

from argparse import Namespace

from pipeline.diffusion.digit_pipeline import DigitPipeline
from pipeline.errors import InputError
from pipeline.publish import export as exporting
from pipeline.publish import hub


def main(args: Namespace) -> None:
    if not (args.out or args.push):
        raise InputError("Give --out, --push or both")
    if args.push:
        hub.check_name(args.push)
    pipe = DigitPipeline.from_pretrained(args.checkpoint)
    if args.out:
        exporting.export(pipe, args.out, args.push or args.out.name)
        print(f"Wrote {args.out}")
    if args.push:
        print(
            "Uploaded", hub.upload(args.push, "model", lambda to: exporting.export(pipe, to, args.push), args.private)
        )
