"""A color descriptor that tells objects of one class apart, whichever tracker follows them."""

import cv2
import numpy as np

from edgetrack.core.array_types import Float32Array, Image
from edgetrack.core.box import Box

PATCH_SIZE, STRIPE_COUNT = (16, 36), 3
CORE_SCALE = 0.6, 0.9  # of the box's width and height; the rest is mostly background
BIN_COUNTS, BIN_RANGES = [6, 5, 5], [0, 256, 98, 158, 98, 158]  # of Y, Cr and Cb


def compute_descriptor(image: Image, box: Box) -> Float32Array:
    """Return the square roots of each horizontal stripe's histogram, as a unit vector."""
    x, y, w, h = box.scale_about_center(*CORE_SCALE)
    patch = cv2.resize(image[int(y) : int(y + h) + 1, int(x) : int(x + w) + 1], PATCH_SIZE)
    patch = cv2.cvtColor(np.dstack([patch] * 3) if patch.ndim == 2 else patch, cv2.COLOR_BGR2YCrCb)
    patch[..., 1:] = patch[..., 1:].clip(BIN_RANGES[2], BIN_RANGES[3] - 1)
    histograms = np.ravel(
        [
            cv2.calcHist([stripe], [0, 1, 2], None, BIN_COUNTS, BIN_RANGES)
            for stripe in np.split(patch, STRIPE_COUNT)
        ]
    )
    return np.sqrt(histograms / histograms.sum())


def blend_descriptors(old: Float32Array, new: Float32Array, weight: float) -> Float32Array:
    return np.sqrt((1 - weight) * old**2 + weight * new**2)
