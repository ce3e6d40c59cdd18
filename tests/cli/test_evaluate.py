import json

import pytest

from tests.support import legible

pytestmark = pytest.mark.usefixtures("elsewhere")


def test_evaluate_sets_checkpoints_beside_real_digits(capsys):
    legible("evaluate base tuned --digits 58 --count 20")
    table = capsys.readouterr().out
    assert all(word in table for word in ("real images", "read 8", "precision", "recall", "distance", "haze"))
    legible("evaluate tuned --digits 5 --count 20 --json")
    result = json.loads(capsys.readouterr().out)
    assert result["checkpoints"]["tuned"]["read"]["value"] > result["real"]["read"]["value"]
