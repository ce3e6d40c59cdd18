import pytest
import torch

from pipeline.learning.optimizer import Muon


@pytest.mark.parametrize("shape", [(16, 40), (40, 16)])
def test_muon_agrees_with_torchs(shape):
    start, *gradients = torch.randn(4, *shape, generator=torch.Generator().manual_seed(0))
    ours, theirs = start.clone(), start.clone()
    optimizers = (
        Muon([ours], torch.bfloat16),
        torch.optim.Muon([theirs], weight_decay=0.01, adjust_lr_fn="match_rms_adamw"),
    )
    for gradient in gradients:
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = 0.1
            optimizer.step()
    assert (ours - start).abs().max() > 0.05
    assert torch.allclose(ours, theirs, atol=1e-3)
