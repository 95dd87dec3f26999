"""The cascade of variance, ferns and nearest neighbor, with its P-N learning."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgetrack.core.array_types import Float32Array
from edgetrack.core.box import Box
from edgetrack.core.geometry import compute_iou
from edgetrack.kernels.ferns import look_up_codes
from edgetrack.models.ferns import Codes, FernEnsemble, generate_pixel_pairs, quantize_int8
from edgetrack.tracking.baselines.grid import WindowGrid
from edgetrack.tracking.baselines.tld.integral_image import IntegralImage, sample_pixels
from edgetrack.tracking.baselines.tld.nearest_neighbor import (
    NearestNeighborClassifier,
    Similarities,
)

FERN_COUNT, FERN_DEPTH = 10, 13
MIN_POSTERIOR = 0.4  # the mean posterior that passes the fern stage
MIN_SIMILARITY, MIN_CORRELATION = 0.6, 0.65  # to pass the nearest-neighbor stage
# The ferns train on a window whose mean posterior violates its class's threshold.
POSITIVE_THRESHOLD, NEGATIVE_THRESHOLD = 0.6, 0.5
JITTER = 0.04  # as a fraction of the box's size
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
POSTERIOR_SCALE = 100  # the int8 tables' value for a posterior of 1
MAX_CANDIDATE_COUNT = 100  # that reach the nearest-neighbor stage
MIN_POSITIVE_IOU, MAX_NEGATIVE_IOU = 0.6, 0.2
MIN_AREA_FRACTION = 1e-3  # of the image, for a window; it bounds the number of windows

WindowIndices = NDArray[np.intp]


class Detection(NamedTuple):
    box: Box
    confidence: float


class Detector:
    def __init__(self, image: IntegralImage, box: Box, rng: np.random.Generator) -> None:
        height, width = image.gray.shape
        scale = max(math.sqrt(MIN_AREA_FRACTION * width * height / box.area), 1)
        shape = Box(0, 0, min(box.w * scale, width), min(box.h * scale, height))
        self._grid, self._rng = WindowGrid(width, height, shape), rng
        self._pairs = generate_pixel_pairs(rng, FERN_COUNT, FERN_DEPTH)
        for axis in range(2):  # each pair lies in one column or one row, as in the original
            self._pairs[:, axis::2, 1, axis] = self._pairs[:, axis::2, 0, axis]
        self._tests = self._grid.generate_pixel_tests(self._pairs)
        self._ferns = FernEnsemble(FERN_COUNT, FERN_DEPTH)
        self._tables = np.zeros((FERN_COUNT, 1 << FERN_DEPTH), np.int8)
        self._classifier = NearestNeighborClassifier(image.extract_patches(_to_column(box)), rng)
        self._scan_image(image)
        self._min_variance = image.compute_variances(_to_column(box))[0] / 4
        self._train_on_target(box, warp_count=20, rotation_degrees=20)
        background = self._filter_by_variance(
            np.flatnonzero(self._grid.compute_iou(box) < MAX_NEGATIVE_IOU)
        )
        self._train_on_errors(self._codes[:, background], is_positive=False)
        negatives = rng.permutation(background)[:500]
        self._classifier.train(
            image.extract_patches(self._grid.boxes[:, negatives]), is_positive=False
        )

    def detect(self, image: IntegralImage) -> list[Detection]:
        # The ferns run first: vectorized by row, they cost less per window than the variance.
        self._scan_image(image)
        votes = self._compute_mean_posteriors(self._codes)
        candidates = self._filter_by_variance(np.flatnonzero(votes > MIN_POSTERIOR))
        self._candidates = candidates[np.argsort(-votes[candidates], kind="stable")]
        boxes = self._grid.boxes[:, self._candidates[:MAX_CANDIDATE_COUNT]]
        self._patches = image.extract_patches(boxes)
        relative, conservative, correlation = self._classifier.compute_similarities(self._patches)
        is_detection = (relative > MIN_SIMILARITY) & (correlation > MIN_CORRELATION)
        pairs = zip(
            boxes.T[is_detection].tolist(), conservative[is_detection].tolist(), strict=True
        )
        return [Detection(Box(*box), confidence) for box, confidence in pairs]

    def compute_similarities(self, box: Box) -> Similarities:
        return self._classifier.compute_similarities(self._image.extract_patches(_to_column(box)))

    def align_box(self, box: Box) -> Box:
        """Limit drift: move halfway to the perturbation most similar to the early templates."""
        boxes = _perturb_box(box)
        patches = self._image.extract_patches(boxes)
        best = self._classifier.compute_similarities(patches).conservative.argmax()
        return Box(*((boxes[:, 0] + boxes[:, best]) / 2).tolist())

    def has_texture(self, box: Box) -> bool:
        return bool(self._image.compute_variances(_to_column(box))[0] >= self._min_variance)

    def train(self, box: Box) -> None:
        """P-N learning on the last image: `box` is positive, distant candidates negative."""
        ious = compute_iou(self._grid.boxes[:, self._candidates].T, _to_column(box).T)
        is_distant = ious < MAX_NEGATIVE_IOU
        self._train_on_target(box, warp_count=3, rotation_degrees=10)
        self._train_on_errors(self._codes[:, self._candidates[is_distant]], is_positive=False)
        self._classifier.train(self._patches[is_distant[:MAX_CANDIDATE_COUNT]], is_positive=False)

    def _scan_image(self, image: IntegralImage) -> None:
        self._image = image
        pyramid = self._grid.build_pyramid(image.smoothed)
        self._codes = self._grid.compute_codes(pyramid, self._tests)

    def _filter_by_variance(self, windows: WindowIndices) -> WindowIndices:
        variances = self._image.compute_variances(self._grid.boxes[:, windows])
        return windows[variances >= self._min_variance]

    def _compute_mean_posteriors(self, codes: Codes) -> Float32Array:
        posteriors = np.empty_like(codes, np.int8, order="C")
        look_up_codes(codes, self._tables, posteriors)
        return np.divide(
            posteriors.sum(axis=0, dtype=np.int16), FERN_COUNT * POSTERIOR_SCALE, dtype=np.float32
        )

    def _train_on_target(self, box: Box, warp_count: int, rotation_degrees: float) -> None:
        """Train on the ten nearest windows, each randomly translated, rotated and scaled."""
        self._classifier.train(
            self._image.extract_patches(_perturb_box(box)[:, :5]), is_positive=True
        )
        ious = self._grid.compute_iou(box)
        positives = np.flatnonzero(ious > MIN_POSITIVE_IOU)
        nearest = positives[np.argsort(-ious[positives], kind="stable")[:10]]
        if not len(nearest):
            return
        x, y, w, h = self._grid.boxes[:, np.tile(nearest, warp_count), None]
        rotation, scale, dx, dy = self._rng.random((4, len(x), 1), np.float32) - 0.5
        cos, sin = (
            function(rotation * math.radians(rotation_degrees)) * (1 + scale * JITTER)
            for function in (np.cos, np.sin)
        )
        u, v = self._pairs.reshape(-1, 2).T - 0.5
        operands = sample_pixels(
            self._image.smoothed,
            (x + w * (0.5 + dx * JITTER) - 0.5) + cos * w * u - sin * h * v,
            (y + h * (0.5 + dy * JITTER) - 0.5) + sin * w * u + cos * h * v,
        ).reshape(-1, FERN_COUNT, FERN_DEPTH, 2)
        bits = operands[..., 0] > operands[..., 1]
        codes = (bits @ (1 << np.arange(FERN_DEPTH, dtype=np.uint16)[::-1])).T
        self._train_on_errors(np.hstack([self._codes[:, nearest], codes]), is_positive=True)

    def _train_on_errors(self, codes: Codes, is_positive: bool) -> None:
        """Train on misclassified codes in small batches, reclassifying the rest after each."""
        while codes.size:
            votes = self._compute_mean_posteriors(np.ascontiguousarray(codes))
            is_error = votes <= POSITIVE_THRESHOLD if is_positive else votes >= NEGATIVE_THRESHOLD
            misclassified = codes[:, is_error]
            if not misclassified.size:
                return
            batch, codes = misclassified[:, :8], misclassified[:, 8:]
            self._ferns.add_samples(batch, is_positive)
            posteriors = quantize_int8(self._ferns.compute_posteriors(batch), POSTERIOR_SCALE)
            self._tables.put(self._ferns.compute_table_indices(batch), posteriors)


def _to_column(box: Box) -> Float32Array:
    return np.array(box, np.float32)[:, None]


def _perturb_box(box: Box) -> Float32Array:
    return _to_column(box) + BOX_PERTURBATIONS * _to_column(Box(box.w, box.h, box.w, box.h))
