"""Detects a change of the whole image, which lowers the same scores as an occlusion."""

import cv2
import numpy as np

from edgetrack.core.array_types import Image
from edgetrack.core.box import Box
from edgetrack.tracking.default.window import BOX_SLICES, CELL_SIZE, SearchWindow

MAX_COLOR_SIMILARITY = 0.45  # of the surroundings, after a step of color or exposure
MIN_CORRELATION = 0.6  # of the box across that step; an occluder has less
MAX_SHARPNESS_RATIO = 0.6  # along the axis of a pan
BLUR_LENGTH = 9  # cells
MAX_BLUR_RESIDUAL = 0.4  # as a fraction of the blurred box's variance


def has_color_step(before: SearchWindow, after: SearchWindow, color_similarity: float) -> bool:
    if color_similarity > MAX_COLOR_SIMILARITY:
        return False
    old, new = before.planes[0][BOX_SLICES], after.planes[0][6:-6, 6:-6]
    return bool(cv2.matchTemplate(new, old, cv2.TM_CCOEFF_NORMED).max() > MIN_CORRELATION)


def locate_in_motion_blur(before: SearchWindow, after: SearchWindow) -> Box | None:
    """The box, if a pan has blurred one axis. The views would find an edge of its smear."""
    ratios = [
        _measure_sharpness(after.pixels[0], axis) / _measure_sharpness(before.pixels[0], axis)
        for axis in (0, 1)
    ]
    if min(ratios) > MAX_SHARPNESS_RATIO * min(1.4 * max(ratios), 1):
        return None
    kernel = (1, BLUR_LENGTH) if ratios[0] < ratios[1] else (BLUR_LENGTH, 1)
    old, new = cv2.blur(np.dstack(list(before.planes)), kernel), np.dstack(list(after.planes))
    error, _, (column, row), _ = cv2.minMaxLoc(
        cv2.matchTemplate(new, old[BOX_SLICES], cv2.TM_SQDIFF)
    )
    if error > MAX_BLUR_RESIDUAL * old[BOX_SLICES].var((0, 1)).mean() * old[BOX_SLICES].size:
        return None
    x, y = before.get_target_center()
    x, y = (
        x + CELL_SIZE * (column - BOX_SLICES[1].start),
        y + CELL_SIZE * (row - BOX_SLICES[0].start),
    )
    return after.move_box(after.box, x, y)


def _measure_sharpness(luma: Image, axis: int) -> float:
    return float(np.sqrt(np.square(np.diff(luma.astype(np.float32), axis=axis)).mean() + 1))
