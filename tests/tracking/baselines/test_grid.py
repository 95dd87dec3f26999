import numpy as np
import pytest

from edgetrack.core.box import Box
from edgetrack.models.ferns import generate_pixel_pairs
from edgetrack.tracking.baselines.grid import WindowGrid

TARGET = Box(10, 8, 30.07, 60.14)


@pytest.fixture(scope="module")
def grid():
    return WindowGrid(97, 80, TARGET)


def test_grid_boxes_cover_frame_at_each_valid_scale(grid):
    x, y, w, h = grid.boxes
    assert np.unique(w) == pytest.approx([30.07 / 1.2, 30.07, 30.07 * 1.2])
    assert h == pytest.approx(2 * w)
    assert (x + w).max() <= 97 and (y + h).max() <= 80
    assert np.unique(x[abs(w - 30) < 1]) == pytest.approx(np.arange(0, 67, 3.007))


def test_grid_iou_matches_box_iou(grid):
    expected = [TARGET.iou(Box(*window)) for window in grid.boxes.T.tolist()]
    assert grid.compute_iou(TARGET) == pytest.approx(expected, abs=1e-5)


def test_compute_codes_matches_pixel_comparisons(grid):
    rng = np.random.default_rng(0)
    gray = rng.integers(0, 256, (80, 97), np.uint8)
    pairs = (np.floor(generate_pixel_pairs(rng, 3, 10) * 30) + 0.5) / 30  # on the sampled lattice

    codes = grid.compute_codes(grid.build_pyramid(gray), grid.generate_pixel_tests(pairs))

    for window, (x, y, w, h) in enumerate(grid.boxes.T.tolist()):
        columns, rows = np.moveaxis((pairs * (w, h) + (x, y)).astype(int), -1, 0)
        operands = gray[rows, columns]
        bits = operands[..., 0] > operands[..., 1]
        assert codes[:, window].tolist() == (bits @ 2 ** np.arange(9, -1, -1)).tolist()


def test_build_pyramid_rejects_different_frame_shape(grid):
    with pytest.raises(ValueError, match=r"must stay \(80, 97\), not change to \(97, 80\)"):
        grid.build_pyramid(np.zeros((97, 80), np.uint8))


def test_grid_rejects_excess_window_count_before_allocation():
    with pytest.raises(ValueError, match="windows"):
        WindowGrid(8000, 8000, Box(0, 0, 2, 2))
