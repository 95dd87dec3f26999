"""One gray frame with its smoothed copy and integral images."""

import cv2
import numpy as np
from numpy.typing import NDArray

from edgetrack.core.array_types import Float32Array, Image

BLUR_SIZE = 7  # of the Gaussian kernel; its sigma is 1.4 pixels
PATCH_SIZE = 15
POSITIONS = (
    np.indices((PATCH_SIZE, PATCH_SIZE), np.float32)[::-1].reshape(2, 1, -1) + 0.5
) / PATCH_SIZE
RAMP_BASIS = np.linalg.qr((POSITIONS[:, 0] - np.float32(0.5)).T)[0]


class IntegralImage:
    """`boxes` is always an array whose four rows are x, y, w and h."""

    def __init__(self, gray: Image) -> None:
        self.gray = gray
        self.smoothed = cv2.GaussianBlur(gray, (BLUR_SIZE, BLUR_SIZE), 0).view(np.uint8)
        self._sums = cv2.integral2(gray)

    def extract_patches(self, boxes: Float32Array) -> Float32Array:
        """One row for each box: its normalized patch of PATCH_SIZE squared pixels."""
        if not boxes.size:
            return np.empty((0, PATCH_SIZE * PATCH_SIZE), np.float32)
        x, y = boxes[:2, :, None] + boxes[2:, :, None] * POSITIONS - 0.5
        rows = sample_pixels(self.smoothed, x, y).astype(np.float32)
        # A brightness gradient is mostly lighting, and makes unrelated patches correlate.
        return normalize_rows(rows - rows @ RAMP_BASIS @ RAMP_BASIS.T)

    def compute_variances(self, boxes: Float32Array) -> NDArray[np.float64]:
        corners = np.rint([boxes[:2], boxes[:2] + boxes[2:]]).astype(np.intp)
        (left, top), (right, bottom) = corners.clip(0, np.array(self.gray.shape)[::-1, None])
        area = np.maximum((right - left) * (bottom - top), 1)
        mean, mean_square = (
            (sums[bottom, right] - sums[bottom, left] - sums[top, right] + sums[top, left]) / area
            for sums in self._sums
        )
        return mean_square - mean**2


def sample_pixels(gray: Image, x: Float32Array, y: Float32Array) -> Image:
    return cv2.remap(gray, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).view(np.uint8)


def normalize_rows(rows: Image | Float32Array) -> Float32Array:
    """Normalize to zero mean and unit length, so that a dot product is a correlation."""
    centered = rows.astype(np.float32)
    centered -= centered.sum(axis=1, keepdims=True) / rows.shape[1]
    return centered / np.sqrt(np.einsum("ij,ij->i", centered, centered) + np.float32(1e-6))[:, None]
