"""The edges of ratio images, which show how a frame differs from the background.

In the logarithm of that ratio, a change of illumination is smooth and colorless, whereas an
object has a sharp contour. Lengths are in downscaled pixels, and a contrast of 1 is 2.4%.
"""

from functools import reduce

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

from edgetrack.core.box import Box

MIN_SHARPNESS, CONTOUR_SHARPNESS = 0.5, 0.8  # the contrast within 3 pixels, over that within 9
MIN_CONTOUR_CONTRAST = 4
MAX_SHADOW_TINT = 0.35  # skylight is blue: the contrast in color, over that in intensity
SHADOW_PERCENTILE, SHADOW_MARGIN = 99, 1.3
KERNEL = np.ones((3, 3), np.uint8)
CLOSING_KERNEL = np.ones((9, 5), np.uint8)  # the gaps within a person are mostly vertical
MIN_BOX_SIZE, MAX_BOX_COUNT = 3, 32


class EdgeMap:
    def __init__(self, ratio: MatLike) -> None:
        self.contrast, self.wide_contrast = compute_contrast(ratio, 3), compute_contrast(ratio, 9)
        self._is_colored = np.zeros(self.contrast.shape, bool)
        if ratio.ndim == 3:
            blue, green, red = cv2.split(ratio)
            colors = cv2.merge([cv2.addWeighted(green, 1, each, -1, 128) for each in (blue, red)])
            max_tint = cv2.convertScaleAbs(self.contrast, alpha=MAX_SHADOW_TINT, beta=0.5)
            self._is_colored = compute_contrast(colors, 3) > max_tint

    def estimate_shadow_contrast(self) -> float:
        """Return a contrast that the soft, colorless edges of this image rarely reach."""
        is_contour = self._is_colored | self._find_sharp_pixels(CONTOUR_SHARPNESS)
        is_contour &= self.contrast > MIN_CONTOUR_CONTRAST
        soft_contrast = self.contrast * (cv2.dilate(is_contour.view(np.uint8), KERNEL) == 0)
        return SHADOW_MARGIN * float(np.percentile(soft_contrast[::2, ::2], SHADOW_PERCENTILE))

    def compute_mask(self, thresholds: MatLike, shadow_contrast: float) -> MatLike:
        is_edge = self._find_sharp_pixels(MIN_SHARPNESS) & (self.contrast > thresholds)
        return (is_edge & (self._is_colored | (self.contrast > int(shadow_contrast)))).view(
            np.uint8
        )

    def _find_sharp_pixels(self, sharpness: float) -> NDArray[np.bool_]:
        return self.contrast > cv2.convertScaleAbs(self.wide_contrast, alpha=sharpness)


def compute_ratio(image: MatLike, reference: MatLike) -> MatLike:
    """Both are logarithms. In the result, 128 means that they are equal."""
    return cv2.addWeighted(image, 0.5, reference, -0.5, 128)


def remove_specks(image: MatLike) -> MatLike:
    """Erase whatever is thinner than 3 pixels."""
    opened = cv2.morphologyEx(image, cv2.MORPH_OPEN, KERNEL)
    return cv2.morphologyEx(opened, cv2.MORPH_CLOSE, KERNEL)


def compute_contrast(image: MatLike, size: int) -> MatLike:
    """Return the range of each `size` x `size` neighborhood, in the channel where it is widest."""
    ranges = cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((size, size), np.uint8))
    return reduce(cv2.max, cv2.split(ranges))


def find_components(mask: MatLike) -> list[Box]:
    """Return the boxes of connected edges, largest first, without those mostly inside another."""
    closed = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, CLOSING_KERNEL)
    contours = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    # An edge extends one pixel beyond its object.
    boxes = [Box(x + 1, y + 1, w - 2, h - 2) for x, y, w, h in map(cv2.boundingRect, contours)]
    boxes = [box for box in boxes if min(box.w, box.h) >= MIN_BOX_SIZE]
    components: list[Box] = []
    for box in sorted(boxes, key=lambda box: -box.area)[:MAX_BOX_COUNT]:
        if all(box.intersection(other).area < 0.5 * box.area for other in components):
            components.append(box)
    return components
