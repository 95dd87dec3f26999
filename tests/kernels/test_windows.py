import numpy as np
import pytest

from edgetrack.kernels.colors import compute_color_bins
from edgetrack.kernels.gradients import compute_hog_features, compute_orientation_histograms
from edgetrack.kernels.patches import resample
from edgetrack.kernels.windows import extract_window

FRAME = np.random.default_rng(0).integers(256, size=(90, 120, 3), dtype=np.uint8)


def allocate_outputs(size=128):
    return (
        np.empty((3, size, size), np.uint8),
        np.empty((128, 128), np.uint16),
        np.empty((3, 32, 32), np.uint8),
        np.empty((32, 17, 2, 16), np.float32),
    )


@pytest.mark.parametrize("region", [(10, 5, 60, 70), (-40, -20, 300, 150)])
def test_extract_window_matches_separate_kernels(region):
    pixels, bins, planes, spectrum = outputs = allocate_outputs()
    contrast = extract_window(FRAME, region, *outputs)

    expected_pixels, expected_bins, *_ = allocate_outputs()
    resample(FRAME, region, expected_pixels)
    compute_color_bins(pixels, expected_bins)
    assert (pixels == expected_pixels).all() and (bins == expected_bins).all()
    np.testing.assert_allclose(planes, pixels.reshape(3, 32, 4, 32, 4).mean((2, 4)), atol=1)
    assert contrast == pytest.approx(planes.std((1, 2)).max())

    orientations, features = np.empty((12, 32, 32), np.float32), np.empty((32, 32, 16), np.float32)
    hann = np.sin(np.pi * (np.arange(32) + 0.5) / 33) ** 2
    compute_orientation_histograms(pixels, orientations)
    compute_hog_features(orientations, planes, np.float32(np.outer(hann, hann)), features)
    expected = np.fft.rfft2(features, axes=(0, 1))
    np.testing.assert_allclose(spectrum, np.stack([expected.real, expected.imag], 2), atol=1e-3)


@pytest.mark.parametrize(
    ("region", "size", "message"),
    [((0, 0, np.nan, 9), 128, "region"), ((0, 0, 9, 9), 64, r"pixels .* not \(3, 64, 64\)")],
)
def test_extract_window_rejects_invalid_region_or_shape(region, size, message):
    with pytest.raises(ValueError, match=message):
        extract_window(FRAME, region, *allocate_outputs(size))
