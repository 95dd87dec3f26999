"""Background subtraction that is invariant to illumination, for a static camera."""

import math
from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

from edgetrack.core.box import Box
from edgetrack.multitarget.motion.edges import (
    MIN_BOX_SIZE,
    EdgeMap,
    compute_contrast,
    compute_ratio,
    find_components,
    remove_specks,
)
from edgetrack.sources.source import Frame

WIDTH = 240  # of the downscaled images, in whose pixels all lengths are
SAMPLE_COUNT, MIN_SAMPLE_COUNT = 9, 3  # the background is their median
MIN_SAMPLE_INTERVAL_SECONDS = 0.45
# The offset of 12 gray levels limits the noise of dark pixels.
LOGARITHM_TABLE = np.array([82 * math.log1p(value / 12) for value in range(256)]).astype(np.uint8)

MIN_EDGE_CONTRAST = MIN_TEXTURE_CONTRAST = 3
BACKGROUND_EDGE_TOLERANCE = 0.2  # a shadow or a vibration also changes the background's edges
SHADOW_CONTRAST_DECAY = 0.9  # per image
MIN_VISIBLE_TEXTURE = 0.4  # the fraction of a pixel's texture that remains if it is visible
MIN_STATIC_TRANSPARENCY = 0.4  # of the whole image; less means that the camera has moved


class Blob(NamedTuple):
    box: Box
    sharpness: float  # its edges' contrast within 3 pixels, over that within 9
    change: float  # its maximum change since the previous image, over that contrast
    transparency: float  # the fraction of the background's texture that is visible through it


class BackgroundModel:
    """It takes the images of `preprocess_frame`, which must all have one shape."""

    def __init__(self) -> None:
        self._samples: deque[MatLike] = deque(maxlen=SAMPLE_COUNT)
        self._sampled_time = -math.inf
        self._shadow_contrast = 0.0  # a colorless edge must exceed it

    def find_blobs(self, image: MatLike, time: float) -> list[Blob]:
        """Return the largest foreground blobs, and update the background."""
        is_ready = len(self._samples) >= MIN_SAMPLE_COUNT
        blobs = self._segment_image(image) if is_ready else []
        if not is_ready or time - self._sampled_time > MIN_SAMPLE_INTERVAL_SECONDS:
            self._sampled_time = time
            self._add_sample(image)
        self._previous_image: MatLike = image
        return blobs

    def refine_box(self, box: Box, images: Iterable[tuple[MatLike, Box]]) -> Box | None:
        """Segment one object again, in the median of images that are aligned on its boxes."""
        height, width = self._background.shape[:2]
        x, y, w, h = map(int, box.scale_about_center(2, 2).intersection(Box(0, 0, width, height)))
        if min(w, h) < MIN_BOX_SIZE:
            return None
        ratios = []
        for image, other in images:
            dx, dy = round(other.x - box.x), round(other.y - box.y)
            center = x + dx + (w - 1) / 2, y + dy + (h - 1) / 2
            patches = [cv2.getRectSubPix(i, (w, h), center) for i in (image, self._background)]
            ratios.append(compute_ratio(*patches))
        newest_mask, mask = (
            EdgeMap(ratio).compute_mask(
                self._thresholds[y : y + h, x : x + w], self._shadow_contrast
            )
            for ratio in (ratios[-1], remove_specks(compute_median(ratios)))
        )
        if 2 * np.count_nonzero(newest_mask) < np.count_nonzero(mask):  # it has just disappeared
            return None
        boxes = (each.translate(x, y) for each in find_components(mask))
        return max(boxes, key=box.iou, default=None)

    def _add_sample(self, image: MatLike) -> None:
        self._samples.append(image)
        self._background = compute_median(self._samples)
        contrast = compute_contrast(self._background, 3)
        self._thresholds = cv2.convertScaleAbs(
            contrast, alpha=BACKGROUND_EDGE_TOLERANCE, beta=MIN_EDGE_CONTRAST
        )
        self._texture = compute_texture(self._background)
        self._is_textured = abs(self._texture) >= MIN_TEXTURE_CONTRAST

    def _segment_image(self, image: MatLike) -> list[Blob]:
        is_textured, texture = self._is_textured, self._texture
        residual_texture = compute_texture(image) - MIN_VISIBLE_TEXTURE * texture
        is_visible = is_textured & (residual_texture * texture > 0)
        # The constant retains a background that has little texture, such as the sky.
        visible_count, textured_count = map(np.count_nonzero, (is_visible, is_textured))
        if visible_count + WIDTH < MIN_STATIC_TRANSPARENCY * textured_count:
            self._samples.clear()
            return []
        edges = EdgeMap(remove_specks(compute_ratio(image, self._background)))
        self._shadow_contrast = max(
            SHADOW_CONTRAST_DECAY * self._shadow_contrast, edges.estimate_shadow_contrast()
        )
        mask, blobs = edges.compute_mask(self._thresholds, self._shadow_contrast), []
        for box in find_components(mask):
            area, center = get_slices(box), get_slices(box.scale_about_center(0.6, 0.6))
            contrast = cv2.mean(edges.contrast[area], mask[area])[0]
            wide_contrast = max(cv2.mean(edges.wide_contrast[area], mask[area])[0], 1)
            ratio = cv2.medianBlur(compute_ratio(image[area], self._previous_image[area]), 3)
            change = max(int(ratio.max()) - 128, 128 - int(ratio.min()))
            transparency = is_visible[center].sum() / (is_textured[center].sum() + 1)
            blobs.append(Blob(box, contrast / wide_contrast, change / wide_contrast, transparency))
        return blobs


def preprocess_frame(frame: Frame) -> MatLike:
    """Return the logarithm of a downscaled image."""
    height = min(max(round(WIDTH * frame.size[1] / frame.size[0]), 2), 4 * WIDTH)
    image = cv2.resize(frame.image, (2 * WIDTH, 2 * height))  # INTER_AREA is fast only for halving
    image = cv2.resize(image, (WIDTH, height), interpolation=cv2.INTER_AREA)
    return cv2.LUT(image, LOGARITHM_TABLE)


def compute_median(images: Iterable[MatLike]) -> MatLike:
    """A partial bubble sort, which is many times faster than `np.median`."""
    ranks = list(images)
    for end in range(len(ranks) - 1, len(ranks) // 2 - 1, -1):
        for index in range(end):
            a, b = ranks[index : index + 2]
            ranks[index : index + 2] = cv2.min(a, b), cv2.max(a, b)
    return ranks[len(ranks) // 2]


def compute_texture(image: MatLike) -> NDArray[Any]:
    gray = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    return cv2.subtract(gray, cv2.blur(gray, (5, 5)), dtype=cv2.CV_32F)


def get_slices(box: Box) -> tuple[slice, slice]:
    x, y, w, h = map(round, box)
    return np.s_[y : y + h, x : x + w]
