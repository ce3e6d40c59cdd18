import pytest
import torch

from pipeline.readers import strokes


def bar(width=3, lean=0.0):
    image = torch.zeros(28, 28, dtype=torch.uint8)
    for row in range(4, 24):
        left = 12 + round(lean * (14 - row))
        image[row, left : left + width] = 255
    return image[None]


@pytest.mark.parametrize("width", [2, 4])
def test_thickness_is_near_a_bars_width(width):
    assert strokes.thickness(bar(width)).item() == pytest.approx(width, rel=0.2)


@pytest.mark.parametrize("lean", [-0.5, 0, 0.5])
def test_slant_is_a_bars_slope(lean):
    assert strokes.slant(bar(lean=lean)).item() == pytest.approx(lean, abs=0.03)


def test_haze_is_the_grey_away_from_ink():
    assert strokes.haze(torch.cat([bar(), bar().clamp(min=7)])).tolist() == [0, 7]


@pytest.mark.parametrize(("column", "stray"), [(2, 3), (9, 3), (10, 0)])
def test_stray_ink_is_what_lies_more_than_a_pixel_apart(column, stray):
    marked = bar()
    marked[0, 20:23, column] = 255
    assert strokes.stray_ink(torch.cat([bar(), marked])).tolist() == [0, stray]


def test_isolation_averages_to_the_mean_pairwise_distance(digits):
    found = strokes.isolation(digits[:60], torch.arange(60) // 30)
    assert found[30:].mean() == pytest.approx(torch.pdist(digits[30:60].flatten(1) / 255).mean().item(), rel=1e-4)


def test_a_blank_image_has_finite_statistics():
    blank = torch.zeros(1, 28, 28, dtype=torch.uint8)
    assert all(f(blank).isfinite() for f in (strokes.thickness, strokes.slant, strokes.haze, strokes.stray_ink))
