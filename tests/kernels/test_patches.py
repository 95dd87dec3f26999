import cv2
import numpy as np
import pytest

from edgetrack.kernels.patches import downsample_2x, resample, sample_cells


@pytest.mark.parametrize("seed", range(20))
def test_resample_matches_opencv_warp(seed):
    rng = np.random.default_rng(seed)
    frame = rng.integers(256, size=(*rng.integers(2, 90, 2), 3), dtype=np.uint8)
    frame = cv2.GaussianBlur(frame, (0, 0), 1)
    frame.flags.writeable = False
    (x, y), (dx, dy) = rng.uniform(-20, 40, 2), rng.uniform(0.2, 2, 2)
    columns, rows = rng.integers(1, 70, 2)
    planes = np.empty((3, rows, columns), np.uint8)

    resample(frame, (x, y, dx * columns, dy * rows), planes)

    warp = np.array([[dx, 0, x + dx / 2 - 0.5], [0, dy, y + dy / 2 - 0.5]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warped = cv2.warpAffine(frame, warp, (columns, rows), None, flags, cv2.BORDER_REPLICATE)
    expected = cv2.cvtColor(warped, cv2.COLOR_BGR2YCrCb).transpose(2, 0, 1)[[0, 2, 1]]
    assert np.abs(planes.astype(int) - expected).max() <= 3


@pytest.mark.parametrize("columns", [1, 13, 256])
def test_resample_of_fortran_order_matches_c_order(columns):
    frame = np.random.default_rng(0).integers(256, size=(40, 300, 3), dtype=np.uint8)
    expected, planes = np.empty((2, 3, 9, columns), np.uint8)
    resample(frame, (-5, 3, 320, 30), expected)
    resample(np.asfortranarray(frame), (-5, 3, 320, 30), planes)
    assert np.array_equal(planes, expected)


def test_resample_when_downscaling_does_not_shift_ramp():
    frame = np.broadcast_to(np.arange(240, dtype=np.uint8)[None, :, None], (50, 240, 3))
    planes = np.empty((3, 2, 20), np.uint8)
    resample(frame, (0, 0, 240, 50), planes)
    assert np.abs(planes[0] - (np.arange(20) * 12 + 5.5)).max() <= 1


@pytest.mark.parametrize("region", [(0, 0, 0, 1), (np.nan, 0, 1, 1), (0, 0, np.inf, 1)])
def test_resample_rejects_empty_or_nonfinite_region(region):
    with pytest.raises(ValueError, match="region"):
        resample(np.zeros((4, 4, 3), np.uint8), region, np.empty((3, 2, 2), np.uint8))


def test_downsample_2x_matches_rounded_block_means():
    planes = np.random.default_rng(0).integers(256, size=(3, 10, 74), dtype=np.uint8)
    out = np.empty((3, 5, 37), np.uint8)
    downsample_2x(planes, out)
    assert (out == np.floor(planes.reshape(3, 5, 2, 37, 2).mean((2, 4)) + 0.5)).all()


@pytest.mark.parametrize("shape", [(1, 1), (7, 12), (128, 128)])
def test_sample_cells_matches_block_means_of_resample(shape):
    frame = np.random.default_rng(0).integers(256, size=(50, 70, 3), dtype=np.uint8)
    pixels, cells = np.empty((3, 2 * shape[0], 2 * shape[1]), "u1"), np.empty((3, *shape), "u1")
    resample(frame, (3, -2, 60, 45), pixels)
    sample_cells(frame, (3, -2, 60, 45), cells)
    means = pixels.reshape(3, shape[0], 2, shape[1], 2).mean((2, 4))
    np.testing.assert_allclose(cells, means, atol=0.5)


def test_sample_cells_rejects_oversized_output():
    frame = np.zeros((50, 70, 3), np.uint8)
    with pytest.raises(ValueError, match=r"at most 128 rows and columns, not \(3, 129, 1\)"):
        sample_cells(frame, (3, -2, 60, 45), np.empty((3, 129, 1), np.uint8))
