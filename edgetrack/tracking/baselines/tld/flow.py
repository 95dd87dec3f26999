"""Median flow: move a box with those of its points that track equally well both ways."""

import cv2
import numpy as np
from numpy.typing import NDArray

from edgetrack.core.array_types import Float32Array, Image
from edgetrack.core.box import Box
from edgetrack.tracking.baselines.tld.integral_image import normalize_rows, sample_pixels

POINTS = (np.indices((7, 7), np.float32).reshape(2, -1).T + 0.5) / 7  # in a unit box
INNER = 0.5  # of the box's sides; its rim is mostly background
NEIGHBORS = np.indices((9, 9), np.float32).reshape(2, 1, -1) - 4
WINDOW, LEVELS = (9, 9), 3
MARGIN = 48  # pixels around the points; only this part of the image gets a pyramid
MAX_ERROR = 10.0  # pixels
MAX_SCALE_CHANGE = 1.04  # in one frame; motion blur suggests more


def median_flow(before: Image, after: Image, box: Box) -> Box | None:
    """Where the box went between two gray images; None if its points disagree."""
    x, y, w, h = box.scale_about_center(INNER, INNER)
    left, top = max(int(x) - MARGIN, 0), max(int(y) - MARGIN, 0)
    part = np.s_[top : int(y + h) + MARGIN, left : int(x + w) + MARGIN]
    before, after = before[part], after[part]
    start = (POINTS * (w, h) + (x - left - 0.5, y - top - 0.5)).astype(np.float32)
    end, found = _track_flow(before, after, start)
    back, found_back = _track_flow(after, before, end)
    found &= found_back
    if found.sum() < 8:
        return None
    start, end, back = start[found], end[found], back[found]
    error = np.hypot(*(back - start).T)
    correlation = (_extract_neighborhoods(before, start) * _extract_neighborhoods(after, end)).sum(
        axis=1
    )
    median_error = _median(error)
    reliable = (error <= median_error) & (correlation >= _median(correlation))
    if median_error > MAX_ERROR or reliable.sum() < 2:
        return None
    start, end = start[reliable], end[reliable]
    shift_x, shift_y = map(_median, (end - start).T)
    spans, new_spans = _compute_distances(start), _compute_distances(end)
    scale = _median(new_spans[spans > 0] / spans[spans > 0])
    scale = min(max(scale, 1 / MAX_SCALE_CHANGE), MAX_SCALE_CHANGE)
    return Box(box.x + shift_x, box.y + shift_y, box.w, box.h).scale_about_center(scale, scale)


def _track_flow(
    before: Image, after: Image, points: Float32Array
) -> tuple[Float32Array, NDArray[np.bool_]]:
    # OpenCV's default threshold gives up on dark video; the backward error filters instead.
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        before, after, points, points.copy(), winSize=WINDOW, maxLevel=LEVELS, minEigThreshold=4e-8
    )
    return np.asarray(moved, np.float32), found.ravel() > 0


def _extract_neighborhoods(gray: Image, points: Float32Array) -> Float32Array:
    x, y = points.T[..., None] + NEIGHBORS
    return normalize_rows(sample_pixels(gray, x, y))


def _compute_distances(points: Float32Array) -> Float32Array:
    x, y = points.T
    return np.hypot(x - x[:, None], y - y[:, None])


def _median(values: Float32Array) -> float:
    return float(np.sort(values)[len(values) // 2])  # np.median takes ten times as long
