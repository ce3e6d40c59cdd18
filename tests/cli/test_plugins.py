import json
import pickle
import sys

import pytest
import torch

from pipeline.cli.plugins import load_plugin

pytestmark = pytest.mark.usefixtures("elsewhere")


def test_a_reward_file_imports_its_sibling_and_uses_other_processes(tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/measures.py").write_text("def mean(image):\n    return image.mean()\n")
    (tmp_path / "code/pooled.py").write_text(
        "from concurrent.futures import ProcessPoolExecutor\n"
        "from multiprocessing import get_context\n"
        "import measures\n"
        "def one(image): return measures.mean(image)\n"
        "def ink(images, labels):\n"
        "    with ProcessPoolExecutor(1, get_context('spawn')) as pool:\n"
        "        return list(pool.map(one, images.numpy()))\n"
    )
    assert load_plugin("code/pooled.py:ink")(torch.full((2, 28, 28), 7, dtype=torch.uint8), None) == [7, 7]


@pytest.mark.parametrize("name", ["json.py", "my reward.v2.py"])
def test_a_reward_file_may_have_any_name(tmp_path, name):
    (tmp_path / name).write_text("def one(): return 1")
    assert pickle.loads(pickle.dumps(load_plugin(f"{name}:one")))() == 1
    assert sys.modules["json"] is json
