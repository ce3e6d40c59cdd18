"""What the critic is shown of an image. Each view is smooth in the pixels, as it is used for its gradient."""

import torch
from torch import Tensor
from torch.nn import functional as F

from pipeline.data.spec import ImageSpec, channels_first

CROP, COARSE = 20, 7
PICTURE_COARSE, TEXTURE_SCALES = 4, 3
OUTLINE_COARSE = 14  # for a thing on a plain background. Blind to its outline, the critic would brighten whole regions
TEXTURE_FLOOR = 0.02  # of the range of brightness; fainter detail fades out, or flat parts would rule the gradient
# Brightness and two differences of colour, as eyes and codecs have them.
OPPONENTS = ((0.3, 0.59, 0.11), (0.5, -0.5, 0.0), (0.25, 0.25, -0.5))


def view(images: Tensor, spec: ImageSpec) -> Tensor:
    if spec.alphabet:
        return character_view(spec.as_ink(images))
    return picture_view(images, OUTLINE_COARSE if spec.ink else PICTURE_COARSE)


def character_view(ink_images: Tensor) -> Tensor:
    """What Tesseract sees: the thresholded ink, cropped and scaled. Then, for other rewards, what that leaves out."""
    side = max(ink_images.shape[1:])
    pixels = F.pad(ink_images[:, None] / 255, (0, side - ink_images.shape[2], 0, side - ink_images.shape[1]))
    ink, places = torch.sigmoid(12 * (pixels - 0.5)), torch.linspace(1 / side - 1, 1 - 1 / side, side)
    # The box comes from the moments of the ink's shadows, since its edges would have no gradient.
    shadows = (torch.stack([ink[:, 0].amax(1), ink[:, 0].amax(2)], 1) - 0.01).clamp(min=1e-5)
    shadows = shadows / shadows.sum(2, keepdim=True)
    centre = shadows @ places
    half = (3 * (shadows * (places - centre[:, :, None]) ** 2).sum(2) + 1e-3).sqrt()
    zoom = 1.15 * half[:, 1, None, None] * torch.eye(2)
    grid = F.affine_grid(torch.cat([zoom, centre[:, :, None]], 2), [len(ink), 1, CROP, CROP], align_corners=False)
    crop = F.grid_sample(ink, grid, align_corners=False)
    return torch.cat([crop.flatten(1), F.adaptive_avg_pool2d(pixels, COARSE).flatten(1), 4 * centre, 8 * half - 5], 1)


def picture_view(images: Tensor, side: int) -> Tensor:
    """Its layout, as coarse pixels, and its texture, as the amount of detail at each scale and in each direction."""
    pixels = channels_first(images) / 255 - 0.5
    if pixels.shape[1] == len(OPPONENTS):
        pixels = torch.einsum("oc,nchw->nohw", torch.tensor(OPPONENTS), pixels)
    parts = [F.adaptive_avg_pool2d(pixels, side).flatten(1)]
    for _ in range(TEXTURE_SCALES):
        for axis in (2, 3):
            detail = (pixels.diff(n=min(2, pixels.shape[axis] - 1), dim=axis).square() + TEXTURE_FLOOR**2).sqrt()
            parts.append(2 * (detail.mean((2, 3)) / TEXTURE_FLOOR).log() - 2)
        pixels = F.avg_pool2d(pixels, 2, ceil_mode=True)
    return torch.cat(parts, 1)
