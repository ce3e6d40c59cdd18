import pytest
import torch

from pipeline.errors import InputError
from pipeline.system.devices import choose_device


@pytest.mark.parametrize("name", ["gpu", "cuda:99", "cpu:x", ""])
def test_a_device_that_is_not_here_is_refused(name):
    with pytest.raises(InputError, match="choose from auto, cpu"):
        choose_device(name)
    assert choose_device(torch.device("cpu")).type == "cpu"
