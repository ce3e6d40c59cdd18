"""`legible evaluate`: measure checkpoints beside real digits."""

import json
from argparse import Namespace
from dataclasses import asdict

from pipeline import evaluation
from pipeline.commands.tables import print_table
from pipeline.devices import choose_device
from pipeline.diffusion.digit_pipeline import DigitPipeline
from pipeline.readers import tesseract


def main(args: Namespace) -> None:
    pipes = {name: DigitPipeline.from_pretrained(name).to(choose_device(args.device)) for name in args.checkpoints}
    reports = {name: evaluation.evaluate(pipe, args.settings) for name, pipe in pipes.items()}
    real = evaluation.evaluate_real(args.settings)
    versions = {"tesseract": tesseract.version(), "real_tesseract": evaluation.reference().tesseract_version}
    if args.json:
        results = {"checkpoints": {name: asdict(report) for name, report in reports.items()}, "real": asdict(real)}
        print(json.dumps({**results, "settings": args.settings.model_dump(), **versions}, indent=2))
        return
    columns = [{"samples": str(r.count), **r.rows(evaluation.FIGURES)} for r in (*reports.values(), real)]
    print_table(["", *reports, "real digits"], ([row, *(column[row] for column in columns)] for row in columns[0]))
    print(
        "read: share that Tesseract {tesseract} reads (real digits: {real_tesseract}), with a 95% interval.".format(
            **versions
        )
    )
    print(*(f"{name}: {meaning}" for name, meaning in evaluation.FIGURES.items()), sep="\n")
