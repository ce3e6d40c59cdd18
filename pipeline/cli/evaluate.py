"""`legible evaluate`: measure checkpoints, beside their real images if they have any."""

import json
from argparse import Namespace
from dataclasses import asdict

from pipeline.cli.tables import print_table
from pipeline.diffusion.pipeline import LegiblePipeline
from pipeline.errors import InputError
from pipeline.evaluation.reference import reference_of
from pipeline.evaluation.report import FIGURES, evaluate, evaluate_real
from pipeline.readers import tesseract
from pipeline.system.devices import choose_device


def main(args: Namespace) -> None:
    pipes = {name: LegiblePipeline.from_pretrained(name).to(choose_device(args.device)) for name in args.checkpoints}
    first = pipes[args.checkpoints[0]]
    for name, pipe in pipes.items():
        if (pipe.images.shape, pipe.images.classes) != (first.images.shape, first.images.classes):
            raise InputError(f"{name} and {args.checkpoints[0]} draw different kinds of image; evaluate them apart")
    settings = args.settings.fitted(first.info)
    reports = {name: evaluate(pipe, args.settings) for name, pipe in pipes.items()}
    real = evaluate_real(first, settings)
    versions = {"tesseract": tesseract.description(), "real_tesseract": reference_of(first).tesseract}
    if args.json:
        results = {"checkpoints": {name: asdict(r) for name, r in reports.items()}, "real": real and asdict(real)}
        print(json.dumps({**results, "settings": settings.model_dump(), **versions}, indent=2))
        return
    shown = [*reports.items(), *([("real images", real)] if real else [])]
    columns = [{"samples": str(r.count), "reference": r.relative_to, **r.rows(FIGURES)} for _, r in shown]
    rows = dict.fromkeys(row for column in columns for row in column)
    print_table(
        ["", *(name for name, _ in shown)], ([row, *(column.get(row, "") for column in columns)] for row in rows)
    )
    if "read" in rows:
        print("read: Share that Tesseract {tesseract} reads, with a 95% interval.".format(**versions), end=" ")
        print("The reference was read by {real_tesseract}.".format(**versions))
    print(*(f"{name}: {meaning}" for name, meaning in FIGURES.items() if name in rows), sep="\n")
