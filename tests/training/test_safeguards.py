import pytest
import torch

from pipeline import FinetuneConfig
from pipeline.training.safeguards.anchors import Anchors
from pipeline.training.safeguards.variety import Variety
from tests.models import task_for

CONFIG = FinetuneConfig(digits="35", groups=4, group_size=8)


def test_coverage_prefers_a_new_shape_to_a_repeat_and_to_a_scribble(pipe, digits):
    fives, variety = digits[150:180], Variety(task_for(pipe, CONFIG), critic=None)
    scribbled = torch.maximum(fives[0], fives[1].T)
    recent, examples = variety.points(fives[:1].expand(5, 28, 28)), variety.points(fives)
    points = variety.points(torch.stack([fives[0], scribbled, *fives[2:]]))
    repeat, scribble, *others = variety.energy_gain(points, recent, examples, torch.ones(30))
    assert repeat < min(others)
    assert scribble < torch.stack(others).median()


@pytest.mark.parametrize(("label", "held"), [(10, True), (7, True), (3, False)])
def test_anchors_hold_the_null_label_and_untaught_digits(pipe, label, held):
    anchors = Anchors(task_for(pipe, CONFIG))
    pipe.unet.embed_label.weight.data[label] += 1
    loss = anchors.loss(anchors.examples[:100], torch.full((100,), 5), torch.Generator().manual_seed(0))
    assert (loss > 1e-3) == held
