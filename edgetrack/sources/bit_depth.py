"""Conversion of 16-bit and floating-point images, as from thermal cameras, to 8-bit BGR."""

from typing import cast

import cv2
import numpy as np

from edgetrack.core.array_types import Image

RANGE_SMOOTHING = 0.05  # per frame, so that a hot object entering does not step the contrast

ValueRange = tuple[float, float]


class BitDepthConverter:
    """Maps the range of values that a sequence uses to 0..255. 8-bit values are unchanged."""

    def __init__(self) -> None:
        self.value_range: ValueRange | None = None

    def convert_to_bgr(self, image: np.ndarray) -> Image:
        if image.dtype != np.uint8:
            image = self._map_range(image.astype(np.float32))
        return cast(Image, cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.ndim == 2 else image)

    def _map_range(self, values: np.ndarray) -> Image:
        is_finite = np.isfinite(values)
        if not is_finite.all():
            values[~is_finite] = values[is_finite].min() if is_finite.any() else 0
        filtered = cv2.medianBlur(values, 3)  # a dead pixel must not set the range
        measured = np.array([filtered.min(), filtered.max()], float)
        if measured[0] < measured[1]:  # a closed shutter gives a constant image
            previous = measured if self.value_range is None else np.array(self.value_range)
            self.value_range = tuple((previous + RANGE_SMOOTHING * (measured - previous)).tolist())
        if self.value_range is None:
            return np.zeros(values.shape, np.uint8)
        low, high = self.value_range
        return ((values - low) * (255 / (high - low)) + 0.5).clip(0, 255).astype(np.uint8)
