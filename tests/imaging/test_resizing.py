import numpy as np
import pytest

from edgetrack.imaging.resizing import resize_image


@pytest.mark.parametrize("size", [(400, 300), (213, 160), (64, 300), (31, 17), (320, 240)])
def test_gradient_keeps_its_position_and_noise_is_averaged(size):
    def render_gradient(width, height):
        y, x = np.indices((height, width)) + 0.5
        return 64 + 64 * x / width + 64 * y / height

    noise = np.random.default_rng(0).uniform(-60, 60, (480, 640))
    image = (render_gradient(640, 480) + noise).round().astype(np.uint8)
    error = resize_image(image, size) - render_gradient(*size)
    averaged_pixel_count = image.size / (size[0] * size[1])
    assert abs(error.mean()) < 1
    assert error.std() < 1.3 * noise.std() / np.sqrt(averaged_pixel_count)
