"""A network that predicts the box of the object at a point, from a log-polar image around it.

In that image a change of scale is a shift along the radius, so one pass scores every size.
tools/train_box_proposal trains it.
"""

from functools import cache
from pathlib import Path
from typing import cast

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgetrack.core.array_types import Float32Array, Image
from edgetrack.core.box import Box

WEIGHTS_PATH = Path(__file__).with_name("box_proposer.npz")
RADIUS_COUNT = ANGLE_COUNT = 48
LOG_RADIUS_STEP = 0.12
# Radii and sizes are fractions of the frame's mean side. A size is the root of a box's area.
LOG_RADII = np.log(0.003) + LOG_RADIUS_STEP * np.arange(RADIUS_COUNT)
LOG_SIZES = LOG_RADII[::2] + np.log(2)
LOG_ASPECTS = np.linspace(-1.5, 1.5, 11)  # width over height
# From straight down, so that reversing their order mirrors the image.
ANGLES = (np.arange(ANGLE_COUNT) + 0.5) * 2 * np.pi / ANGLE_COUNT
PYRAMID_LEVEL_COUNT = 7
# Each convolution's stride along the radius and the angle. From FOLD_INDEX, angles are channels.
STRIDES = ((1, 2), (2, 2), (1, 1), (1, 1), (1, 1), (1, 1), (1, 1))
FOLD_INDEX = 3


def build_pyramid(image: Image) -> list[Image]:
    pyramid = [image if image.ndim == 3 else np.dstack([image] * 3)]
    for _ in range(PYRAMID_LEVEL_COUNT - 1):
        pyramid.append(cast(Image, cv2.pyrDown(pyramid[-1])))
    return pyramid


def sample_log_polar(pyramid: list[Image], point: tuple[float, float], radii: np.ndarray) -> Image:
    """A row for each of `radii`, in pixels, from the level whose pixels match the spacing."""
    levels = np.log2(radii * LOG_RADIUS_STEP).round().clip(0, PYRAMID_LEVEL_COUNT - 1).astype(int)
    offsets = radii[:, None, None] * np.column_stack([np.sin(ANGLES), np.cos(ANGLES)])
    positions = ((offsets + point - 0.5) / 2 ** levels[:, None, None]).astype(np.float32)
    rows = [
        cv2.remap(
            pyramid[level],
            positions[levels == level],
            cast(Float32Array, None),
            cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_REFLECT,
        )
        for level in np.unique(levels)
    ]
    return cast(Image, np.vstack(rows))


def run_network(log_polar: Image) -> np.ndarray:
    """For each of LOG_SIZES: a logit for each of LOG_ASPECTS, and the center's offset in sides."""
    weights = _load_weights()
    features = (log_polar - log_polar.mean()) / (log_polar.std() + 10)
    for index, (radius_stride, angle_stride) in enumerate(STRIDES):
        if index == FOLD_INDEX:
            features = features.reshape(len(features), 1, -1)
        kernel = weights[f"kernel{index}"]
        padding = [(size // 2, size // 2) for size in (*kernel.shape[2:], 1)]
        windows = sliding_window_view(np.pad(features, padding), kernel.shape[2:], (0, 1))
        features = np.tensordot(
            windows[::radius_stride, ::angle_stride], np.moveaxis(kernel, 0, -1), 3
        )
        features += weights[f"bias{index}"]
        if index < len(STRIDES) - 1:
            features = np.maximum(features, 0)
    return features[:, 0] + weights["prior"]


def predict_box(image: Image, point: tuple[float, float]) -> Box:
    """The box with the greatest expected IoU with the object's."""
    mean_side = (image.shape[0] * image.shape[1]) ** 0.5
    log_polar = sample_log_polar(build_pyramid(image), point, mean_side * np.exp(LOG_RADII))
    mirrored = run_network(log_polar[:, ::-1])
    mirrored[:, -2] *= -1
    output = (run_network(log_polar) + mirrored) / 2
    probabilities = np.exp(output[:, :-2] - output[:, :-2].max()).ravel()
    cells = _make_sides(LOG_SIZES, LOG_ASPECTS)
    candidates = _make_sides(
        *(np.linspace(x[0], x[-1], 3 * len(x)) for x in (LOG_SIZES, LOG_ASPECTS))
    )
    cells, candidates = cells.astype(np.float32), candidates.astype(np.float32)
    intersections = np.minimum.outer(candidates[:, 0], cells[:, 0])
    intersections *= np.minimum.outer(candidates[:, 1], cells[:, 1])
    ious = intersections / (candidates.prod(axis=1)[:, None] + cells.prod(axis=1) - intersections)
    votes = np.multiply(np.square(ious, out=ious), probabilities, out=ious)
    best = votes.sum(axis=1).argmax()
    size_votes = votes[best].reshape(len(LOG_SIZES), -1).sum(axis=1)
    sides = mean_side * candidates[best]
    center = point + sides * np.average(output[:, -2:], axis=0, weights=size_votes).clip(-0.4, 0.4)
    return Box.from_center(*center.tolist(), *sides.tolist())


def _make_sides(log_sizes: np.ndarray, log_aspects: np.ndarray) -> np.ndarray:
    """The width and height for every combination."""
    return np.exp(log_sizes[:, None, None] + log_aspects[:, None] * [0.5, -0.5]).reshape(-1, 2)


@cache
def _load_weights() -> dict[str, Float32Array]:
    with np.load(WEIGHTS_PATH) as file:
        return {name: file[name].astype(np.float32) for name in file}
