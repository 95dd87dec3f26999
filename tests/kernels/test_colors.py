import cv2
import numpy as np
import pytest

from edgetrack.kernels.colors import (
    add_box_means,
    blend_box_histograms,
    compare_box_histograms,
    compute_cell_means,
    compute_color_bins,
)

BINS = 4096


def test_bins_match_the_definition():
    yuv = np.random.default_rng(0).integers(256, size=(3, 23, 41), dtype=np.uint8)
    bins = np.empty((23, 41), np.uint16)
    compute_color_bins(yuv, bins)
    u, v = np.clip(((yuv[1:] - 128.0) * 3 + 8) // 16 + 8, 0, 15)
    assert (bins == yuv[0] // 16 * 256.0 + u * 16 + v).all()


@pytest.mark.parametrize(("x", "y"), [(66, 66), (60.3, 71.8), (3.2, 125), (-400, 9)])
def test_box_histograms_match_bincount(x, y):
    bins = np.random.default_rng(1).choice(np.uint16([0, 7, 8, BINS - 1]), (128, 120))
    before = np.random.default_rng(2).random((2, BINS), np.float32)
    coefficients, after = compare_box_histograms(bins, x, y, 30.5, 41, before), before.copy()
    blend_box_histograms(bins, x, y, 30.5, 41, 0.25, after)
    dy, dx = np.indices(bins.shape) + 0.5 - np.reshape([y, x], (2, 1, 1))
    radius = 2 * np.maximum(abs(dx) / 30.5, abs(dy) / 41)
    in_context = (np.minimum(dx, dy) > -34) & (np.maximum(dx, dy) <= 30)
    for row, mask in enumerate((radius < 0.85, (radius > 1) & in_context)):
        expected = np.bincount(bins[mask], minlength=BINS) / max(mask.sum(), 1)
        np.testing.assert_allclose(after[row], 0.75 * before[row] + 0.25 * expected, rtol=1e-5)
        assert coefficients[row] == pytest.approx(np.sqrt(expected * before[row]).sum(), rel=1e-5)


def test_cell_means_match_indexing():
    rng = np.random.default_rng(2)
    bins, table = rng.integers(BINS, size=(12, 20), dtype=np.uint16), rng.random(BINS, np.float32)
    out = np.empty((3, 5, 2), np.float32)[..., 1]
    compute_cell_means(bins, table, out)
    np.testing.assert_allclose(out, table[bins].reshape(3, 4, 5, 4).mean((1, 3)), rtol=1e-5)


@pytest.mark.parametrize("shape", [(1, 1), (5, 13), (32, 32), (40, 256)])
@pytest.mark.parametrize(("across", "down"), [(0, 0), (3, 7), (128, 1)])
def test_box_means_match_opencv(shape, across, down):
    cells = np.random.default_rng(3).random(shape, np.float32)
    out = np.ones(shape, np.float32)
    add_box_means(cells, across, down, -2, out)
    means = cv2.blur(cells, (2 * across + 1, 2 * down + 1), borderType=cv2.BORDER_REPLICATE)
    np.testing.assert_allclose(out, 1 - 2 * means, atol=1e-4)
