import cv2
import numpy as np
import pytest

from edgetrack.kernels.downscaling import halve_to_i420


@pytest.mark.parametrize(("width", "height"), [(4, 4), (36, 12), (640, 8), (16384, 4)])
def test_halve_to_i420_matches_opencv(width, height):
    rng = np.random.default_rng(width)
    blocks = rng.choice(np.uint8([0, 90, 255]), (height // 2, width // 2, 3))
    extremes = blocks.repeat(2, 0).repeat(2, 1)
    for image in extremes, rng.integers(0, 256, (height, width, 3), np.uint8):
        image.flags.writeable = False
        actual = np.empty((height * 3 // 4, width // 2), np.uint8)
        halve_to_i420(image, actual)
        half = cv2.resize(image, (width // 2, height // 2), interpolation=cv2.INTER_AREA)
        assert abs(actual.astype(int) - cv2.cvtColor(half, cv2.COLOR_BGR2YUV_I420)).max() <= 2


@pytest.mark.parametrize(
    ("shape", "out_shape"), [((6, 8, 3), (3, 4)), ((8, 8, 1), (6, 4)), ((8, 8, 3), (4, 4))]
)
def test_halve_to_i420_rejects_other_shapes(shape, out_shape):
    with pytest.raises(ValueError, match="must"):
        halve_to_i420(np.zeros(shape, np.uint8), np.zeros(out_shape, np.uint8))
