import numpy as np
import pytest

from edgetrack.kernels.inputs import write_crop_input, write_input


@pytest.mark.parametrize(("size", "margin"), [(21, 0), (32, 8)])
def test_input_matches_the_definition(size, margin):
    rng, center = np.random.default_rng(0), slice(margin, size - margin)
    yuv = rng.integers(256, size=(3, size, size), dtype=np.uint8)
    bins, table = rng.integers(4096, size=(size, size), dtype=np.uint16), rng.random(4096, "f4")
    out = np.empty((size - 2 * margin, size - 2 * margin + 4, 4), np.float32)[:, 2:-2]
    write_input(yuv, bins, table, out)
    luma = (yuv[0] - yuv[0].mean()) / (yuv[0].std() + 10)
    expected = np.dstack([luma, *(yuv[1:] - 128.0) / 16, table[bins]])
    np.testing.assert_allclose(out, expected[center, center], atol=1e-5)


def test_output_larger_than_the_patch_is_rejected():
    yuv, bins = np.zeros((3, 8, 8), np.uint8), np.zeros((8, 8), np.uint16)
    with pytest.raises(ValueError, match="one size"):
        write_input(yuv, bins, np.zeros(4096, np.float32), np.empty((9, 9, 4), np.float32))


# tests/models/test_networks.py compares its values with PyTorch's.
@pytest.mark.parametrize(
    ("size", "cell_count", "bin_count"), [(63, 16, 4096), (64, 15, 4096), (64, 16, 8)]
)
def test_crop_of_the_wrong_size_is_rejected(size, cell_count, bin_count):
    yuv, colors = np.zeros((3, size, size), np.uint8), np.zeros((2, bin_count), np.float32)
    image, cells = np.empty((64, 64, 4), "f4"), np.empty((cell_count, cell_count, 2), "f4")
    with pytest.raises(ValueError, match="64 a side"):
        write_crop_input(yuv, colors, True, image, cells)
