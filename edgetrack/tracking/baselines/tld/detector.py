"""The cascade of variance, ferns and nearest neighbor, with its P-N learning."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgetrack.core.array_types import Float32Array
from edgetrack.core.box import Box
from edgetrack.core.geometry import compute_iou
from edgetrack.kernels.ferns import fern_lookup
from edgetrack.models.ferns import Codes, FernEnsemble, draw_random_pairs, quantize_int8
from edgetrack.tracking.baselines.grid import WindowGrid
from edgetrack.tracking.baselines.tld.integral_image import IntegralImage, sample_pixels
from edgetrack.tracking.baselines.tld.nearest_neighbor import (
    NearestNeighborClassifier,
    Similarities,
)

FERNS, DEPTH = 10, 13
MIN_POSTERIOR = 0.4  # the mean posterior that a window needs to go on,
MIN_SIMILARITY, MIN_CORRELATION = 0.6, 0.65  # and what its patch then needs to be a detection
POSITIVE_THRESHOLD, NEGATIVE_THRESHOLD = (
    0.6,
    0.5,
)  # ferns learn a window on the wrong side of its class's posterior
JITTER = 0.04  # of a box's sides
# Changes of x, y, w and h: none, four shifts, and two sizes.
BOX_PERTURBATIONS = JITTER * np.array(
    [
        [0, 1, -1, 0, 0, 0.5, -0.5],
        [0, 0, 0, 1, -1, 0.5, -0.5],
        [0, 0, 0, 0, 0, -1, 1],
        [0, 0, 0, 0, 0, -1, 1],
    ],
    np.float32,
)
POSTERIOR_LEVELS = 100  # to a posterior of 1, in the byte tables
MAX_CANDIDATE_COUNT = 100  # that reach the nearest-neighbor stage
MIN_POSITIVE_IOU, MAX_NEGATIVE_IOU = 0.6, 0.2
MIN_AREA_FRACTION = 1e-3  # of the image, for a window; it bounds the number of windows

Windows = NDArray[np.intp]


class Detection(NamedTuple):
    box: Box
    confidence: float


class Detector:
    def __init__(self, image: IntegralImage, box: Box, rng: np.random.Generator) -> None:
        height, width = image.gray.shape
        scale = max(math.sqrt(MIN_AREA_FRACTION * width * height / box.area), 1)
        shape = Box(0, 0, min(box.w * scale, width), min(box.h * scale, height))
        self._grid, self._rng = WindowGrid(width, height, shape), rng
        self._pairs = draw_random_pairs(rng, FERNS, DEPTH)
        for axis in range(2):  # each pair lies in one column or one row, as in the original
            self._pairs[:, axis::2, 1, axis] = self._pairs[:, axis::2, 0, axis]
        self._tests = self._grid.tests(self._pairs)
        self._ferns = FernEnsemble(FERNS, DEPTH)
        self._tables = np.zeros((FERNS, 1 << DEPTH), np.int8)
        self._classifier = NearestNeighborClassifier(image.extract_patches(_to_column(box)), rng)
        self._scan(image)
        self._min_variance = image.compute_variances(_to_column(box))[0] / 4
        self._learn_target(box, warps=20, angle=20)
        background = self._filter_by_variance(
            np.flatnonzero(self._grid.compute_iou(box) < MAX_NEGATIVE_IOU)
        )
        self._train_on_errors(self._codes[:, background], positive=False)
        negatives = rng.permutation(background)[:500]
        self._classifier.learn(
            image.extract_patches(self._grid.boxes[:, negatives]), positive=False
        )

    def detect(self, image: IntegralImage) -> list[Detection]:
        # The ferns cost less by the row than the variance does by the window, so they go first.
        self._scan(image)
        votes = self._compute_mean_posteriors(self._codes)
        passed = self._filter_by_variance(np.flatnonzero(votes > MIN_POSTERIOR))
        self._passed = passed[np.argsort(-votes[passed], kind="stable")]
        boxes = self._grid.boxes[:, self._passed[:MAX_CANDIDATE_COUNT]]
        self._patches = image.extract_patches(boxes)
        relative, conservative, correlation = self._classifier.compute_similarities(self._patches)
        found = (relative > MIN_SIMILARITY) & (correlation > MIN_CORRELATION)
        pairs = zip(boxes.T[found].tolist(), conservative[found].tolist(), strict=True)
        return [Detection(Box(*box), confidence) for box, confidence in pairs]

    def compute_similarities(self, box: Box) -> Similarities:
        return self._classifier.compute_similarities(self._image.extract_patches(_to_column(box)))

    def align_box(self, box: Box) -> Box:
        """Move halfway to the perturbation that best matches the early templates, against drift."""
        boxes = _perturb_box(box)
        best = self._classifier.compute_similarities(
            self._image.extract_patches(boxes)
        ).conservative.argmax()
        return Box(*((boxes[:, 0] + boxes[:, best]) / 2).tolist())

    def has_texture(self, box: Box) -> bool:
        return bool(self._image.compute_variances(_to_column(box))[0] >= self._min_variance)

    def learn(self, box: Box) -> None:
        """The target is in this box of the last image (P), and so nowhere else (N)."""
        far = compute_iou(self._grid.boxes[:, self._passed].T, _to_column(box).T) < MAX_NEGATIVE_IOU
        self._learn_target(box, warps=3, angle=10)
        self._train_on_errors(self._codes[:, self._passed[far]], positive=False)
        self._classifier.learn(self._patches[far[:MAX_CANDIDATE_COUNT]], positive=False)

    def _scan(self, image: IntegralImage) -> None:
        self._image = image
        self._codes = self._grid.codes(self._grid.pyramid(image.smooth), self._tests)

    def _filter_by_variance(self, windows: Windows) -> Windows:
        variances = self._image.compute_variances(self._grid.boxes[:, windows])
        return windows[variances >= self._min_variance]

    def _compute_mean_posteriors(self, codes: Codes) -> Float32Array:
        posteriors = np.empty_like(codes, np.int8, order="C")
        fern_lookup(codes, self._tables, posteriors)
        return np.divide(
            posteriors.sum(axis=0, dtype=np.int16), FERNS * POSTERIOR_LEVELS, dtype=np.float32
        )

    def _learn_target(self, box: Box, warps: int, angle: float) -> None:
        """From the ten nearest windows, each randomly translated, rotated and scaled."""
        self._classifier.learn(self._image.extract_patches(_perturb_box(box)[:, :5]), positive=True)
        ious = self._grid.compute_iou(box)
        near = np.flatnonzero(ious > MIN_POSITIVE_IOU)
        nearest = near[np.argsort(-ious[near], kind="stable")[:10]]
        if not len(nearest):
            return
        x, y, w, h = self._grid.boxes[:, np.tile(nearest, warps), None]
        rotation, scale, dx, dy = self._rng.random((4, len(x), 1), np.float32) - 0.5
        cos, sin = (
            f(rotation * math.radians(angle)) * (1 + scale * JITTER) for f in (np.cos, np.sin)
        )
        u, v = self._pairs.reshape(-1, 2).T - 0.5
        ends = sample_pixels(
            self._image.smooth,
            (x + w * (0.5 + dx * JITTER) - 0.5) + cos * w * u - sin * h * v,
            (y + h * (0.5 + dy * JITTER) - 0.5) + sin * w * u + cos * h * v,
        ).reshape(-1, FERNS, DEPTH, 2)
        bits = ends[..., 0] > ends[..., 1]
        codes = (bits @ (1 << np.arange(DEPTH, dtype=np.uint16)[::-1])).T
        self._train_on_errors(np.hstack([self._codes[:, nearest], codes]), positive=True)

    def _train_on_errors(self, codes: Codes, positive: bool) -> None:
        """Train on misclassified codes in small batches, reclassifying the rest after each."""
        while codes.size:
            votes = self._compute_mean_posteriors(np.ascontiguousarray(codes))
            misclassified = codes[
                :, votes <= POSITIVE_THRESHOLD if positive else votes >= NEGATIVE_THRESHOLD
            ]
            if not misclassified.size:
                return
            batch, codes = misclassified[:, :8], misclassified[:, 8:]
            self._ferns.learn(batch, positive)
            posteriors = quantize_int8(self._ferns.posteriors(batch), POSTERIOR_LEVELS)
            self._tables.put(self._ferns.entries(batch), posteriors)


def _to_column(box: Box) -> Float32Array:
    return np.array(box, np.float32)[:, None]


def _perturb_box(box: Box) -> Float32Array:
    return _to_column(box) + BOX_PERTURBATIONS * _to_column(Box(box.w, box.h, box.w, box.h))
