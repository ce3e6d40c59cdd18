import csv

import pytest
from PIL import Image

from tests.support import legible

pytestmark = pytest.mark.usefixtures("elsewhere", "few_samples")


def test_compare_races_a_recipe_against_the_users_objective(tmp_path, capsys):
    (tmp_path / "mine.py").write_text(
        "from pipeline.training.objectives.nft import NFT\n"
        "class Idle(NFT):\n"
        "    def learning_rate(self, updates): return 0\n"
    )
    legible("compare grpo,groups=4 mine.py:Idle,groups=2 --seeds 2 --seconds 1 --count 20 --read 1 --out c")
    assert capsys.readouterr().out.count("0/2") == 2
    rows = list(csv.DictReader((tmp_path / "c" / "results.csv").read_text().splitlines()))
    distances = {
        recipe: {row["distance"] for row in rows if (row["recipe"], row["seed"]) == (recipe, "1")}
        for recipe in ("grpo,groups=4", "mine.py:Idle,groups=2")
    }
    assert distances["mine.py:Idle,groups=2"] < distances["grpo,groups=4"], "one start, which only one leaves"
    for picture in ("plots.png", "samples.png"):
        with Image.open(tmp_path / "c" / picture) as image:
            assert len(image.convert("L").getcolors()) > 50
