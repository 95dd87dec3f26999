"""Box and score-map geometry on arrays."""

import numpy as np
from numpy.typing import NDArray


def compute_iou(first: NDArray[np.floating], second: NDArray[np.floating]) -> NDArray:
    """IoU of x, y, w, h boxes along the last axis, with broadcasting; 0 where either is NaN."""
    (x, y, w, h), (other_x, other_y, other_w, other_h) = first.T, second.T
    width = np.minimum(x + w, other_x + other_w) - np.maximum(x, other_x)
    height = np.minimum(y + h, other_y + other_h) - np.maximum(y, other_y)
    intersection = np.maximum(width, 0) * np.maximum(height, 0)
    union = w * h + other_w * other_h - intersection
    iou = np.divide(intersection, union, out=np.zeros_like(union), where=intersection > 0)
    return iou.clip(max=1).T


def compute_pairwise_iou(first: NDArray[np.floating], second: NDArray[np.floating]) -> NDArray:
    """A row for each of the boxes `first`, and a column for each of `second`."""
    return compute_iou(first[:, None], second[None])


def interpolate_peak(before: float, peak: float, after: float) -> float:
    """The offset, from -0.5 to 0.5, of the parabola's vertex through three adjacent scores."""
    return min(max((before - after) / min(2 * (before + after - 2 * peak), -1e-9), -0.5), 0.5)
