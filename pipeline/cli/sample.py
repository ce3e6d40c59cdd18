"""`legible sample`: write a sheet or arrays."""

import io
import sys
from argparse import Namespace
from typing import Any

import numpy as np

from pipeline.diffusion.pipeline import LegiblePipeline
from pipeline.errors import InputError
from pipeline.evaluation.frames import encode_picture, sample_and_read
from pipeline.evaluation.sheets import sheet
from pipeline.readers import tesseract
from pipeline.system.devices import choose_device
from pipeline.system.files import check_new, write_new

MAX_SHEET = 2500


def main(args: Namespace) -> None:
    out, kind = args.out, args.out.suffix.lower()
    if kind not in (".png", ".npz"):
        raise InputError(f"--out must end in .png or .npz, unlike {out}")
    check_new(out)
    pipe = LegiblePipeline.from_pretrained(args.checkpoint).to(choose_device(args.device))
    settings = args.settings.fitted(pipe.info)
    if kind == ".png" and len(settings.labels) > MAX_SHEET:
        raise InputError(f"A sheet holds at most {MAX_SHEET} samples, not {len(settings.labels)}; write a .npz")
    if kind == ".png":
        write_new(out, encode_picture(sheet(sample_and_read(pipe, settings))))
        if pipe.images.alphabet and not tesseract.executable():
            print(tesseract.INSTALL_HELP, file=sys.stderr)
    else:
        arrays = io.BytesIO()
        names: Any = {"classes": pipe.images.classes} if pipe.images.classes else {}
        np.savez(arrays, images=pipe.sample(settings).numpy(), labels=settings.labels, **names)
        write_new(out, arrays.getvalue())
    print(f"Wrote {len(settings.labels)} samples to {out}")
