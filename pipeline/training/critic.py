"""A small network that learns to predict the reward during the run. Unlike Tesseract, it has a gradient."""

import math
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional as F

from pipeline.options import ALL_DIGITS
from pipeline.seeds import stream

CROP, COARSE = 20, 7
WIDTHS = (CROP**2 + COARSE**2 + 4, 256, 128, len(ALL_DIGITS))
LAYERS = [(inputs + 1, outputs) for inputs, outputs in pairwise(WIDTHS)]  # the extra row is the bias
MEMORY = 8192  # scored images kept to learn from
FIRST_STEPS, STEPS, BATCH = 30, 5, 128  # in an iteration; a new critic has the most to learn
LEARNING_RATE, WEIGHT_DECAY, SMOOTHING = 2e-3, 0.05, 0.5
EVIDENCE = 16  # successes
ADAM_STATE = ("exp_avg", "exp_avg_sq", "step")


def view(images: Tensor) -> Tensor:
    """What Tesseract sees: the thresholded ink, cropped and scaled. Then, for other rewards, what that leaves out."""
    pixels = images[:, None] / 255
    ink, places = torch.sigmoid(12 * (pixels - 0.5)), torch.linspace(-27 / 28, 27 / 28, 28)
    # The box comes from the moments of the ink's shadows, since its edges would have no gradient.
    shadows = (torch.stack([ink[:, 0].amax(1), ink[:, 0].amax(2)], 1) - 0.01).clamp(min=1e-5)
    shadows = shadows / shadows.sum(2, keepdim=True)
    centre = shadows @ places
    half = (3 * (shadows * (places - centre[:, :, None]) ** 2).sum(2) + 1e-3).sqrt()
    zoom = 1.15 * half[:, 1, None, None] * torch.eye(2)
    grid = F.affine_grid(torch.cat([zoom, centre[:, :, None]], 2), [len(images), 1, CROP, CROP], align_corners=False)
    crop = F.grid_sample(ink, grid, align_corners=False)
    return torch.cat([crop.flatten(1), F.adaptive_avg_pool2d(pixels, COARSE).flatten(1), 4 * centre, 8 * half - 5], 1)


def perceptron(weights: Tensor, views: Tensor, labels: Tensor) -> Tensor:
    """The weights are one flat tensor, which makes optimising, averaging and saving them one operation each."""
    h = views
    for i, (layer, shape) in enumerate(zip(weights.split(list(map(math.prod, LAYERS))), LAYERS, strict=True)):
        matrix, bias = layer.view(shape).split([shape[0] - 1, 1])
        h = torch.addmm(bias, F.silu(h) if i else h, matrix)
    return h.gather(1, labels[:, None])[:, 0]


class Critic:
    """It starts from nothing in every run, and its tensors live in the objective's `state`."""

    def __init__(self, state: dict[str, Tensor], seed: int) -> None:
        self.state, generator = state, stream("critic", seed)
        weights = torch.cat([torch.randn(n * m, generator=generator) / math.sqrt(3 * n) for n, m in LAYERS])
        state |= {"critic.weights": weights, "critic.average": weights.clone()}

    def __call__(self, images: Tensor, labels: Tensor) -> Tensor:
        """The logit of the scaled reward."""
        return perceptron(self.state["critic.average"], view(images), labels)

    @property
    def span(self) -> Tensor:
        """Of the rewards remembered."""
        return self.state["critic.rewards"].max() - self.state["critic.rewards"].min()

    def scaled(self, rewards: Tensor) -> Tensor:
        """From 0 for the worst remembered to 1 for the best.

        Cubing flattens the differences among failures, or a digit that is rarely read settles for being misread.
        """
        return ((rewards - self.state["critic.rewards"].min()) / self.span.clamp(min=1e-5)) ** 3

    def trust(self, labels: Tensor) -> Tensor:
        """From 0 to 1 as it sees successes of each digit. Fitted to one or two, its gradient erases the ink."""
        merits = self.scaled(self.state["critic.rewards"])
        successes = self.state["critic.labels"].bincount(merits, minlength=len(ALL_DIGITS))
        return (successes[labels] / EVIDENCE).clamp(max=1) ** 2

    def learn(self, images: Tensor, labels: Tensor, rewards: Tensor, generator: torch.Generator) -> None:
        state = self.state
        for name, new in {"views": view(images).half(), "labels": labels, "rewards": rewards}.items():
            state[f"critic.{name}"] = torch.cat([new, state.get(f"critic.{name}", new[:0])])[:MEMORY]
        targets = self.scaled(state["critic.rewards"])
        weights = state["critic.weights"].clone().requires_grad_()
        adam = torch.optim.AdamW([weights], LEARNING_RATE, (0.9, 0.99), weight_decay=WEIGHT_DECAY, fused=True)
        if "critic.step" in state:
            adam.state[weights] = {name: state[f"critic.{name}"].clone() for name in ADAM_STATE}
        steps = max(STEPS, int(FIRST_STEPS * math.sqrt(len(images) / len(targets))))
        # Squaring favours the newest images, which show where the policy has found the critic wrong.
        for rows in (torch.rand(steps, BATCH, generator=generator) ** 2 * len(targets)).long():
            with torch.enable_grad():
                logits = perceptron(weights, state["critic.views"][rows].float(), state["critic.labels"][rows])
                F.binary_cross_entropy_with_logits(logits, targets[rows]).backward()
            adam.step()
            adam.zero_grad()
        state |= {f"critic.{name}": adam.state[weights][name] for name in ADAM_STATE}
        state["critic.weights"] = weights.detach()
        state["critic.average"] = state["critic.average"].lerp(weights.detach(), SMOOTHING)
