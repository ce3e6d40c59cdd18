import os
import re
import subprocess
import sys

import numpy as np
import pytest
import torch

from pipeline import DigitPipeline, EDMHeunScheduler
from pipeline.cli import main

WITHOUT_LEGIBLE = """
import sys
sys.modules.update(dict.fromkeys(["pipeline", "gradio", "pytesseract", "platformdirs", "accelerate"]))
"""


@pytest.mark.parametrize("own_scheduler", [False, True])
def test_the_cards_example_gives_the_same_images_without_legible(pipe, tmp_path, own_scheduler):
    if own_scheduler:
        pipe.scheduler = EDMHeunScheduler.from_config(pipe.scheduler.config)
    pipe.save_pretrained(tmp_path / "saved")
    main(["export", str(tmp_path / "saved"), "--out", str(tmp_path / "digits")])
    assert "pydantic" not in re.findall(
        r"(?m)^(?:from|import) (\w+)", (tmp_path / "digits/legible_digits.py").read_text()
    )

    example = re.search("```python\n(.*?)```", (tmp_path / "digits/README.md").read_text(), re.S)[1]
    script = f"{WITHOUT_LEGIBLE}{example}import numpy\nnumpy.save('images.npy', numpy.stack(images))"
    subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env={**os.environ, "HF_HOME": str(tmp_path)}, check=True
    )
    for opened in (pipe, DigitPipeline.from_pretrained(tmp_path / "digits")):
        expected = opened([3, 1, 4], generator=torch.Generator().manual_seed(0)).images
        assert np.array_equal(np.load(tmp_path / "images.npy"), np.stack(expected))
