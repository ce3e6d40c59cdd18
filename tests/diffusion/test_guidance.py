from functools import partial

import pytest
import torch

from pipeline import SampleSettings
from pipeline.data.spec import DIGITS
from pipeline.diffusion import classifiers
from pipeline.diffusion.guidance import Guide
from pipeline.diffusion.layers import ResidualBlock
from pipeline.diffusion.noisy_classifier import NoisyClassifier
from pipeline.diffusion.tape import Tape
from pipeline.readers.classifier import Classifier
from pipeline.settings.options import METHODS, Options
from pipeline.system.locations import CHECKPOINTS

LABELS = torch.tensor([2, 7, 7])
X = 2 * torch.randn(3, 1, 28, 28, generator=torch.Generator().manual_seed(0))
SIGMA = torch.tensor(2.0)


def guided(pipe, sigma=SIGMA, **settings):
    return Guide(pipe.denoiser, LABELS, Options(**settings))(X, sigma)


def autograd_score(logits, x, sigma, labels):
    probe = x.clone().requires_grad_()
    return torch.autograd.grad(logits(probe, sigma).log_softmax(1).gather(1, labels[:, None]).sum(), probe)[0]


@pytest.mark.parametrize("w", [0, 1e-6, 1, 1 + 1e-6, 3.5])
def test_classifier_free_is_the_line_through_unconditional_and_conditional(pipe, w):
    conditional, unconditional = (pipe.denoiser(X, SIGMA, c) for c in (LABELS, torch.full((3,), DIGITS.null_label)))
    assert (conditional - unconditional).abs().max() > 0.1
    assert torch.allclose(guided(pipe, guidance=w), (1 - w) * unconditional + w * conditional, atol=1e-4)


@pytest.mark.parametrize(("sigma", "w"), [(0.5, 1), (2.0, 6), (5.0, 1)])
def test_interval_guides_only_inside(pipe, sigma, w):
    sigma = torch.tensor(sigma)
    inside = guided(pipe, sigma, method="interval", guidance=6, interval_low=1, interval_high=3)
    assert torch.equal(inside, guided(pipe, sigma, guidance=w))


def test_projected_keeps_only_the_orthogonal_part(pipe):
    conditional = guided(pipe, guidance=1).flatten(1)
    full, projected = (
        guided(pipe, method=m, guidance=6).flatten(1) - conditional for m in ("classifier-free", "projected")
    )
    assert torch.cosine_similarity(projected, conditional).abs().max() < 1e-3
    assert torch.cosine_similarity(full - projected, conditional).abs().min() > 0.999


@pytest.mark.parametrize("w", [1, 4])
def test_classifier_guidance_with_an_exact_classifier_equals_classifier_free(w):
    """Ten point masses: their posterior, and so both denoisers, are known."""
    points = 0.05 * torch.randn(10, 784, generator=torch.Generator().manual_seed(1))

    def logits(x, sigma):
        return -(x.flatten(1)[:, None] - points).square().sum(2) / (2 * sigma**2)

    def denoiser(x, sigma, labels):
        unconditional = logits(x, sigma).softmax(1) @ points
        return torch.where(labels[:, None] == DIGITS.null_label, unconditional, points[labels % 10]).view_as(x)

    denoiser.images = DIGITS
    by_gradient, by_difference = (
        Guide(denoiser, LABELS, Options(method=method, guidance=w), partial(autograd_score, logits))(X, SIGMA)
        for method in ("classifier", "classifier-free")
    )
    assert torch.allclose(by_gradient, by_difference, atol=1e-4)


@pytest.mark.parametrize("sigma", [SIGMA, torch.tensor([0.1, 1, 20])], ids=["one", "each"])
def test_the_classifiers_score_is_autograds_even_in_inference_mode(pipe, sigma):
    expected = autograd_score(NoisyClassifier.from_pretrained(CHECKPOINTS / "base/classifiers/noisy"), X, sigma, LABELS)
    classifiers._parsed.clear()
    with torch.inference_mode():
        score = pipe.classifier_score(X, sigma, LABELS)
    assert expected.abs().max() > 0.01
    torch.testing.assert_close(score, expected)


def test_the_tape_suits_any_size_channels_and_classes():
    torch.manual_seed(0)
    x, embedding, tape = torch.randn(2, 3, 11, 8, requires_grad=True), torch.randn(2, 4), Tape()
    stem, block, head = torch.nn.Conv2d(3, 5, 4, stride=2, padding=1), ResidualBlock(5, 4), torch.nn.Linear(100, 26)
    torch.nn.init.normal_(block.second.weight)
    output = tape.log_softmax(tape.layer(head, tape.flatten(tape.block(block, tape.layer(stem, x), embedding))))
    direction = torch.randn_like(output)
    torch.testing.assert_close(tape.backward(direction), torch.autograd.grad(output, x, direction)[0])


@pytest.mark.parametrize("method", METHODS)
def test_each_method_writes_the_digit_asked_for(pipe, method):
    settings = SampleSettings(method=method, guidance=4, count=5).fitted(pipe.info)
    judged = pipe.classifiers.network("judge", Classifier)(pipe.sample(settings)).argmax(1)
    assert (judged == torch.tensor(settings.labels)).float().mean() >= 0.94
