"""A model folder that needs only diffusers and torch."""

import ast
import json
from pathlib import Path

from pipeline import __version__
from pipeline.diffusion.checkpoint import EXPORTED_MODULE, INDEX
from pipeline.diffusion.core import CorePipeline
from pipeline.diffusion.digit_pipeline import DigitPipeline
from pipeline.evaluation import FIGURES, evaluate
from pipeline.files import write_folder, write_json
from pipeline.locations import PACKAGE
from pipeline.publish.sources import is_own_import, needed_by
from pipeline.readers import tesseract
from pipeline.settings import SampleSettings

CARD = """\
---
library_name: diffusers
license: mit
datasets: [ylecun/mnist]
tags: [edm, class-conditional, legible]
---

# Handwritten digits from Legible

A class-conditional EDM diffusion model that writes 28×28 digits, white on black. Exported by Legible {version}.

```python
import torch
from diffusers import DiffusionPipeline

pipe = DiffusionPipeline.from_pretrained("{name}", trust_remote_code=True)
images = pipe([3, 1, 4], guidance_scale=2.0, generator=torch.Generator().manual_seed(0)).images
```

`trust_remote_code` runs `{module}.py`, which is in this folder. Legible's own `DigitPipeline.from_pretrained` opens
the folder without running it, and adds classifier guidance.

## Measured

On {count} samples at the default settings. "read" is the share that Tesseract {tesseract} reads as the digit asked for,
with a 95% interval.

| figure | value | meaning |
| --- | --- | --- |
{rows}

MNIST is by Yann LeCun, Corinna Cortes and Christopher J. C. Burges.
"""


def single_module() -> str:
    """core.py and the files that it imports, end to end, less their imports of each other."""
    parts = []
    for path in needed_by(PACKAGE / "diffusion" / "core.py"):
        text = path.read_text(encoding="utf-8").replace("from __future__ import annotations\n", "")
        lines = text.splitlines(keepends=True)
        for node in reversed(list(filter(is_own_import, ast.parse(text).body))):
            del lines[node.lineno - 1 : node.end_lineno]
        parts.append(f"# ---- {path.relative_to(PACKAGE.parent).as_posix()}\n{''.join(lines)}")
    return "\n\n".join(parts)


def export(pipe: DigitPipeline, folder: Path, name: str) -> None:
    """`name` is what the card's example loads."""
    write_folder(folder, lambda scratch: write_export(pipe, scratch, name))


def write_export(pipe: DigitPipeline, folder: Path, name: str) -> None:
    pipe.save_pretrained(folder)
    index, code_folders = json.loads((folder / INDEX).read_bytes()), [folder]
    index["_class_name"] = [EXPORTED_MODULE, CorePipeline.__name__]
    for component in pipe.components:
        if index[component][0] == PACKAGE.name:  # diffusers looks for its code beside it
            index[component][0] = EXPORTED_MODULE
            code_folders.append(folder / component)
    write_json(folder / INDEX, index)
    code = single_module()
    for place in code_folders:
        (place / f"{EXPORTED_MODULE}.py").write_text(code, encoding="utf-8")

    report = evaluate(pipe, SampleSettings(count=50))
    rows = "\n".join(f"| {row} | {value} | {FIGURES.get(row, '')} |" for row, value in report.rows(FIGURES).items())
    details = {"version": __version__, "module": EXPORTED_MODULE, "tesseract": tesseract.version()}
    (folder / "README.md").write_text(
        CARD.format(name=name, count=report.count, rows=rows, **details), encoding="utf-8"
    )
