import cv2
import numpy as np
import pytest

from edgetrack.kernels.descriptors import sample_grid


def test_box_that_is_not_finite_is_rejected():
    features, out = np.zeros((2, 4, 4, 8), np.float32)
    with pytest.raises(ValueError, match="not finite"):
        sample_grid(features, np.nan, 1, 2, 2, out)


@pytest.mark.parametrize(("x", "y"), [(4.25, 3.5), (0, 9)])
def test_grid_matches_opencv(x, y):
    features = np.random.default_rng(0).standard_normal((7, 9, 4), np.float32)
    out = np.empty((2, 4, 4), np.float32)
    sample_grid(features, x, y, 6, 3, out)
    matrix = np.array([[1.5, 0, x - 2.75], [0, 1.5, y - 1.25]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    expected = cv2.warpAffine(
        features, matrix, (4, 2), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    np.testing.assert_allclose(out, expected, atol=1e-5)
