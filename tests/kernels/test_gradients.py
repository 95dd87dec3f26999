import cv2
import numpy as np
import pytest

from edgetrack.kernels.gradients import compute_hog_features, compute_orientation_histograms


def compute_expected_cells(yuv):
    """Pixel by pixel, in floating point."""
    _, height, width = yuv.shape
    planes = yuv * np.array([1.0, 2, 2])[:, None, None]
    axes = np.array([[41, 38, 29, 16, 0, -16, -29, -38], [0, 16, 29, 38, 41, 38, 29, 16]]) / 41
    cells = np.zeros((12, height // 4, width // 4))
    for y, x in np.ndindex(height - 2, width - 2):
        y, x = y + 1, x + 1
        dx, dy = (
            planes[:, y, x + 1] - planes[:, y, x - 1],
            planes[:, y + 1, x] - planes[:, y - 1, x],
        )
        best = np.argmax(abs(dx) + abs(dy))
        projections = np.clip([dx[best], dy[best]], -180, 180) @ axes
        votes = np.maximum(abs(projections) - np.cos(np.radians(27)) * abs(projections).max(), 0)
        votes = np.r_[votes, (votes * np.sign(projections)).reshape(4, 2).sum(1)]
        y_weights, x_weights = (
            np.maximum(1 - abs(np.arange(size // 4) - (position - 1.5) / 4), 0)
            for size, position in ((height, y), (width, x))
        )
        cells += votes[:, None, None] * np.outer(y_weights, x_weights)
    return cells


def assert_histograms_match_definition(yuv):
    cells = np.empty((12, yuv.shape[1] // 4, yuv.shape[2] // 4), np.float32)
    compute_orientation_histograms(yuv, cells)
    np.testing.assert_allclose(cells, compute_expected_cells(yuv), rtol=0.01, atol=0.9)


@pytest.mark.parametrize("level_count", [16, 256])
@pytest.mark.parametrize("shape", [(4, 4), (12, 20), (24, 8), (8, 256)])
def test_orientation_histograms_of_noise_match_definition(shape, level_count):
    rng = np.random.default_rng(shape)
    assert_histograms_match_definition(rng.integers(level_count, size=(3, *shape), dtype=np.uint8))


@pytest.mark.parametrize("degrees", range(0, 180, 11))
def test_orientation_histograms_of_max_gradients_do_not_overflow(degrees):
    y, x = np.indices((3, 16, 16))[1:]
    phase = x * np.cos(np.radians(degrees)) + y * np.sin(np.radians(degrees))
    assert_histograms_match_definition(np.uint8(127.5 + 127.5 * np.sin(1.5 * phase)))


def test_compute_hog_features_matches_definition():
    rng = np.random.default_rng(0)
    cells = 30 * rng.random((12, 6, 9), np.float32) ** 4
    yuv, window = rng.integers(256, size=(3, 6, 9), dtype=np.uint8), rng.random((6, 9), np.float32)
    features = np.empty((6, 9, 16), np.float32)

    compute_hog_features(cells, yuv, window, features)

    undirected, directed = np.split(np.moveaxis(cells, 0, 2), [8], 2)
    energy = (undirected**2).sum(-1)
    neighborhood_energy = 4 * cv2.GaussianBlur(energy, (3, 3), 0, borderType=cv2.BORDER_REPLICATE)
    gain = (neighborhood_energy + 100)[..., None] ** -0.5
    y, u, v = yuv - yuv.mean((1, 2), keepdims=True)
    expected = np.dstack(
        [
            np.minimum(undirected * gain, 0.25),
            0.4 * directed * gain,
            0.15 * y / (y.std() + 8),
            *(0.25 * np.array([u, v]) / np.sqrt(u * u + v * v + 200)),
            0.5 * (np.sqrt(energy)[..., None] * gain - 0.45),
        ]
    )
    np.testing.assert_allclose(features, expected * window[..., None], atol=1e-4)


@pytest.mark.parametrize(("index", "name"), [(0, "cells"), (1, "yuv"), (2, "window"), (3, "out")])
def test_compute_hog_features_rejects_wrong_shape(index, name):
    shapes = [(12, 6, 9), (3, 6, 9), (6, 9), (6, 9, 16)]
    shapes[index] = (*shapes[index][:-1], 5)
    with pytest.raises(ValueError, match=rf"^{name} must have shape .* not \(.*, 5\)"):
        compute_hog_features(*map(np.zeros, shapes, ["f4", "u1", "f4", "f4"]))
