"""Color mean-shift (Comaniciu, Ramesh and Meer, 2003), at a fixed size."""

import math

import numpy as np
from numpy.typing import NDArray

from edgetrack.core.array_types import Image
from edgetrack.core.box import Box
from edgetrack.core.result import Result, State
from edgetrack.kernels.patches import resample
from edgetrack.tracking.algorithm import ConfidenceMap, TrackingAlgorithm
from edgetrack.tracking.baselines.colors import compute_rgb_bins

PATCH_SIZE = 40
CHANNEL_BITS = 4
MAX_ITERATION_COUNT = 20
MIN_SHIFT = 0.005  # as a fraction of the box's size
MIN_SIMILARITY = 0.6  # the Bhattacharyya coefficient below which the state is uncertain

# Each pixel's x and y, from -0.5 to 0.5.
POSITIONS = (np.indices((PATCH_SIZE, PATCH_SIZE))[::-1].reshape(2, -1) + 0.5) / PATCH_SIZE - 0.5
KERNEL = np.maximum(1 - 4 * np.square(POSITIONS).sum(axis=0), 0)  # Epanechnikov's
KERNEL /= KERNEL.sum()


class MeanShift(TrackingAlgorithm):
    def __init__(self, seed: int = 0) -> None:
        self._patch = np.empty((3, PATCH_SIZE, PATCH_SIZE), np.uint8)

    def initialize(self, frame: Image, box: Box) -> None:
        self.box = box
        _, self._target_histogram = self._compute_histogram(frame)

    def predict_box(self, frame: Image) -> Result:
        for _ in range(MAX_ITERATION_COUNT):
            bins, histogram = self._compute_histogram(frame)
            weights = np.sqrt(self._target_histogram[bins] / (histogram[bins] + 1e-12)) * (
                KERNEL > 0
            )
            dx, dy = (POSITIONS @ weights / (weights.sum() + 1e-12)).tolist()
            self.box = translate_within_frame(self.box, dx, dy, frame)
            if math.hypot(dx, dy) < MIN_SHIFT:
                break
        similarity = min(float(weights @ KERNEL), 1.0)
        return Result(
            State.TRACKING if similarity > MIN_SIMILARITY else State.UNCERTAIN, self.box, similarity
        )

    def update_model(self, frame: Image) -> None:
        """The model is the first frame's histogram and is never updated."""

    def get_score_maps(self) -> dict[str, ConfidenceMap]:
        return {}

    def _compute_histogram(self, frame: Image) -> tuple[NDArray[np.intp], NDArray[np.number]]:
        """The bin of each pixel in the box, and their histogram."""
        resample(frame, self.box, self._patch)
        bins = compute_rgb_bins(self._patch, CHANNEL_BITS).ravel().astype(np.intp)
        return bins, np.bincount(bins, KERNEL, 1 << 3 * CHANNEL_BITS)


def translate_within_frame(box: Box, dx: float, dy: float, frame: Image) -> Box:
    """Translate by (dx, dy) in fractions of the box size, clamping the center to the frame."""
    x, y = box.center
    x = min(max(x + dx * box.w, 0), frame.shape[1])
    y = min(max(y + dy * box.h, 0), frame.shape[0])
    return Box.from_center(x, y, box.w, box.h)
