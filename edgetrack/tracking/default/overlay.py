"""Removes a crosshair or text that is burnt into the image over the selected box.

Every view would learn it as part of the target, and the box would stay on it.
"""

from collections import deque

import cv2
import numpy as np
from numpy.typing import NDArray

from edgetrack.core.array_types import Image
from edgetrack.core.box import Box
from edgetrack.kernels.patches import resample
from edgetrack.models.siamese import CROP, SEARCH_CENTER
from edgetrack.tracking.default.window import SearchWindow, compute_region

SIZE = CROP.stop - CROP.start  # lengths and counts are in the pixels of this patch
# Levels of Y, U or V. Noise that reaches MIN_SIDE_CHANGE soon leaves no pixel within MAX_CHANGE.
MIN_CONTRAST, MAX_CHANGE, MIN_SIDE_CHANGE = 40, 12, 28
MEDIAN_SIZE = 11
MIN_PIXEL_COUNT, MIN_ENCLOSED_FRACTION = 30, 0.4
MAX_COLOR_SPREAD = 20  # the median distance of its pixels from their median color
MIN_CHANGED_FRACTION = 0.4  # of the box; a slight shift leaves some of the target's lines in place
OBSERVATION_COUNT, MIN_RETAINED_FRACTION = 4, 0.9  # of its pixels, over that many observations
CLOSING, MARGIN = np.ones((7, 7), np.uint8), np.ones((3, 3), np.uint8)


class OverlayFilter:
    """An overlay is thin, distinct and mostly of one color, and stays while its sides change."""

    def __init__(self, window: SearchWindow) -> None:
        self.is_detected = False
        center = SEARCH_CENTER - CROP.start
        self._region = compute_region(window.box, window.cells, SIZE, center)
        self._first = window.pixels[:, CROP, CROP].copy()
        medians = np.array([cv2.medianBlur(plane, MEDIAN_SIZE) for plane in self._first])
        self._is_thin = cv2.absdiff(self._first, medians).max(0) > MIN_CONTRAST
        self._change = np.zeros((SIZE, SIZE), np.uint8)  # the largest so far
        self._mask = np.zeros((SIZE, SIZE), np.uint8)
        self._inside = tuple(
            slice(max(int(center - side / 2), 0), int(center + side / 2))
            for side in window.box_size[::-1]
        )
        self._counts: deque[int] = deque(maxlen=OBSERVATION_COUNT)
        self._is_possible = True

    def is_near(self, box: Box) -> bool:
        """Whether an overlay can still be there, and close enough to a box to matter."""
        return self._is_possible and self._region.iou(box.scale_about_center(2, 2)) > 0

    def observe(self, frame: Image) -> None:
        patch = np.empty_like(self._first)
        resample(frame, self._region, patch)
        self._change = np.maximum(self._change, cv2.absdiff(patch, self._first).max(0))
        is_static = self._change <= MAX_CHANGE
        is_candidate = self._is_thin & is_static
        count = int(np.count_nonzero(is_candidate[self._inside]))
        self._is_possible = count >= MIN_PIXEL_COUNT
        self.is_detected = self._is_possible and (
            self.is_detected or self._add_evidence(is_candidate, count)
        )
        if self.is_detected:  # some of it may lie over a part of the target that is as bright
            is_similar = _compute_color_distances(self._first, is_candidate) < MIN_CONTRAST
            mask = is_candidate | is_similar & is_static
            self._mask = cv2.dilate(mask.view(np.uint8), MARGIN).view("u1")

    def inpaint_frame(self, frame: Image) -> Image:
        return self._inpaint(frame, self._region)

    def inpaint_template(self, image: Image) -> Image:
        """`image` shows the window that this filter was made from."""
        return self._inpaint(image, Box(CROP.start, CROP.start, SIZE, SIZE))

    def _add_evidence(self, is_candidate: NDArray[np.bool_], count: int) -> bool:
        closed = cv2.morphologyEx(self._change, cv2.MORPH_CLOSE, CLOSING)
        enclosed_count = np.count_nonzero((is_candidate & (closed > MIN_SIDE_CHANGE))[self._inside])
        self._counts.append(count)
        is_slight = (self._change[self._inside] > MIN_SIDE_CHANGE).mean() < MIN_CHANGED_FRACTION
        if is_slight or enclosed_count < max(MIN_PIXEL_COUNT, MIN_ENCLOSED_FRACTION * count):
            self._counts.clear()
        is_full = len(self._counts) == OBSERVATION_COUNT
        if not is_full or count < MIN_RETAINED_FRACTION * self._counts[0]:
            return False
        is_inside = is_candidate[self._inside]
        distances = _compute_color_distances(self._first[:, *self._inside], is_inside)
        return bool(np.median(distances[is_inside]) <= MAX_COLOR_SPREAD)

    def _inpaint(self, image: Image, region: Box) -> Image:
        left, top = max(int(region.x), 0), max(int(region.y), 0)
        image = image.copy()
        part = image[top : int(region.y + region.h) + 1, left : int(region.x + region.w) + 1]
        dx, dy = region.w / SIZE, region.h / SIZE
        x, y = region.x - left + (dx - 1) / 2, region.y - top + (dy - 1) / 2
        mask = cv2.warpAffine(self._mask, np.array([[dx, 0, x], [0, dy, y]]), part.shape[1::-1])
        part[...] = cv2.inpaint(part, mask, 2, cv2.INPAINT_NS)
        return image


def _compute_color_distances(planes: Image, mask: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Of each pixel, from the median color of those in the mask."""
    return np.abs(planes - np.median(planes[:, mask], 1)[:, None, None]).max(0)
