"""Median flow: move a box by its points that have a low forward-backward error."""

import cv2
import numpy as np
from numpy.typing import NDArray

from edgetrack.core.array_types import Float32Array, Image
from edgetrack.core.box import Box
from edgetrack.tracking.baselines.tld.integral_image import normalize_rows, sample_pixels

POINTS = (np.indices((7, 7), np.float32).reshape(2, -1).T + 0.5) / 7  # in a unit box
INNER_FRACTION = 0.5  # of the box's size; its border is mostly background
NEIGHBOR_OFFSETS = np.indices((9, 9), np.float32).reshape(2, 1, -1) - 4
FLOW_WINDOW_SIZE = (9, 9)
MAX_PYRAMID_LEVEL = 3
MARGIN_PIXELS = 48  # around the points; only this region of the image gets a pyramid
MAX_ERROR_PIXELS = 10.0  # of the median forward-backward error
MAX_SCALE_CHANGE = 1.04  # per frame; larger estimates come from motion blur


def track_median_flow(before: Image, after: Image, box: Box) -> Box | None:
    """The position in the gray image `after` of `box` in `before`; None if the flow fails."""
    x, y, w, h = box.scale_about_center(INNER_FRACTION, INNER_FRACTION)
    left, top = max(int(x) - MARGIN_PIXELS, 0), max(int(y) - MARGIN_PIXELS, 0)
    crop = np.s_[top : int(y + h) + MARGIN_PIXELS, left : int(x + w) + MARGIN_PIXELS]
    before, after = before[crop], after[crop]
    start = (POINTS * (w, h) + (x - left - 0.5, y - top - 0.5)).astype(np.float32)
    end, is_tracked = _track_points(before, after, start)
    back, is_tracked_back = _track_points(after, before, end)
    is_tracked &= is_tracked_back
    if is_tracked.sum() < 8:
        return None
    start, end, back = start[is_tracked], end[is_tracked], back[is_tracked]
    error = np.hypot(*(back - start).T)
    products = _extract_neighborhoods(before, start) * _extract_neighborhoods(after, end)
    correlation = products.sum(axis=1)
    median_error = _compute_median(error)
    is_reliable = (error <= median_error) & (correlation >= _compute_median(correlation))
    if median_error > MAX_ERROR_PIXELS or is_reliable.sum() < 2:
        return None
    start, end = start[is_reliable], end[is_reliable]
    dx, dy = map(_compute_median, (end - start).T)
    distances, new_distances = _compute_distances(start), _compute_distances(end)
    scale = _compute_median(new_distances[distances > 0] / distances[distances > 0])
    scale = min(max(scale, 1 / MAX_SCALE_CHANGE), MAX_SCALE_CHANGE)
    return Box(box.x + dx, box.y + dy, box.w, box.h).scale_about_center(scale, scale)


def _track_points(
    before: Image, after: Image, points: Float32Array
) -> tuple[Float32Array, NDArray[np.bool_]]:
    # OpenCV's default threshold rejects dark video's points; filter by backward error instead.
    moved, is_tracked, _ = cv2.calcOpticalFlowPyrLK(
        before,
        after,
        points,
        points.copy(),
        winSize=FLOW_WINDOW_SIZE,
        maxLevel=MAX_PYRAMID_LEVEL,
        minEigThreshold=4e-8,
    )
    return np.asarray(moved, np.float32), is_tracked.ravel() > 0


def _extract_neighborhoods(gray: Image, points: Float32Array) -> Float32Array:
    x, y = points.T[..., None] + NEIGHBOR_OFFSETS
    return normalize_rows(sample_pixels(gray, x, y))


def _compute_distances(points: Float32Array) -> Float32Array:
    x, y = points.T
    return np.hypot(x - x[:, None], y - y[:, None])


def _compute_median(values: Float32Array) -> float:
    return float(np.sort(values)[len(values) // 2])  # np.median takes ten times as long
