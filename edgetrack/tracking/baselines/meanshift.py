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

PATCH_SIZE, BITS = 40, 4
MAX_ITERATIONS = 20
MIN_SHIFT = 0.005  # of the box's sides
MIN_SIMILARITY = 0.6  # the Bhattacharyya coefficient below which the state is uncertain

POSITIONS = (
    np.indices((PATCH_SIZE, PATCH_SIZE))[::-1].reshape(2, -1) + 0.5
) / PATCH_SIZE - 0.5  # x and y, by pixel
KERNEL = np.maximum(1 - 4 * np.square(POSITIONS).sum(axis=0), 0)  # Epanechnikov's
KERNEL /= KERNEL.sum()


class MeanShift(TrackingAlgorithm):
    def __init__(self, seed: int = 0) -> None:
        self._patch = np.empty((3, PATCH_SIZE, PATCH_SIZE), np.uint8)

    def initialize(self, frame: Image, box: Box) -> None:
        self.box = box
        _, self._model = self._compute_histogram(frame)

    def predict_box(self, frame: Image) -> Result:
        for _ in range(MAX_ITERATIONS):
            bins, histogram = self._compute_histogram(frame)
            weights = np.sqrt(self._model[bins] / (histogram[bins] + 1e-12)) * (KERNEL > 0)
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
        bins = compute_rgb_bins(self._patch, BITS).ravel().astype(np.intp)
        return bins, np.bincount(bins, KERNEL, 1 << 3 * BITS)


def translate_within_frame(box: Box, dx: float, dy: float, frame: Image) -> Box:
    """Translate by (dx, dy) in fractions of the box size, clamping the center to the frame."""
    x, y = box.center
    x = min(max(x + dx * box.w, 0), frame.shape[1])
    y = min(max(y + dy * box.h, 0), frame.shape[0])
    return Box.from_center(x, y, box.w, box.h)
