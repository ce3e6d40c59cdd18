"""`legible sample`: write a sheet or arrays."""

import io
import sys
from argparse import Namespace

import numpy as np

from pipeline import evaluation
from pipeline.devices import choose_device
from pipeline.diffusion.digit_pipeline import DigitPipeline
from pipeline.errors import InputError
from pipeline.files import check_new, write_new
from pipeline.frames import encode_picture
from pipeline.readers import tesseract
from pipeline.sheets import sheet

MAX_SHEET = 2500


def main(args: Namespace) -> None:
    out, settings = args.out, args.settings
    kind = out.suffix.lower()
    if kind not in (".png", ".npz"):
        raise InputError(f"--out must end in .png or .npz, unlike {out}")
    if kind == ".png" and len(settings.labels) > MAX_SHEET:
        raise InputError(f"A sheet holds at most {MAX_SHEET} samples, not {len(settings.labels)}; write a .npz")
    check_new(out)
    pipe = DigitPipeline.from_pretrained(args.checkpoint).to(choose_device(args.device))
    if kind == ".png":
        write_new(out, encode_picture(sheet(evaluation.sample_and_read(pipe, settings))))
        if not tesseract.executable():
            print(tesseract.INSTALL_HELP, file=sys.stderr)
    else:
        arrays = io.BytesIO()
        np.savez(arrays, images=pipe.sample(settings).numpy(), labels=settings.labels)
        write_new(out, arrays.getvalue())
    print(f"Wrote {len(settings.labels)} samples to {out}")
