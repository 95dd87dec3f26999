"""Selection of each view's positive and negative training windows."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from edgetrack.core.array_types import Float32Array
from edgetrack.tracking.baselines.colearn.region import WINDOW_COUNT, Shape, compute_center_ious

MIN_POSITIVE_IOU, MAX_NEGATIVE_IOU = 0.75, 0.5
MIN_POSITIVE_SCORE = 0.65
INITIAL_NEGATIVE_COUNT = 10  # for each copy of a labeled frame
CENTER_INDEX = WINDOW_COUNT * WINDOW_COUNT // 2

WindowIndices = NDArray[np.intp]  # into the flattened scales, rows and columns


class TrainingSamples(NamedTuple):
    positives: WindowIndices
    negatives: WindowIndices


class SampleSelector:
    def __init__(self, shape: Shape, top_k: int, rng: np.random.Generator) -> None:
        ious = compute_center_ious(shape)
        self._positive_windows = np.flatnonzero(ious > MIN_POSITIVE_IOU)
        self._negative_windows = np.flatnonzero(ious < MAX_NEGATIVE_IOU)
        self._overlapping_negatives = self._negative_windows[ious[self._negative_windows] > 0]
        self._top_k, self._rng = top_k, rng

    def select_initial_samples(self, copy_count: int) -> TrainingSamples:
        """The known target, against windows that partly overlap it (Gong et al., figure 2)."""
        starts = np.arange(copy_count) * WINDOW_COUNT * WINDOW_COUNT
        negatives = self._rng.choice(
            self._overlapping_negatives, (INITIAL_NEGATIVE_COUNT, copy_count)
        )
        return TrainingSamples(starts + CENTER_INDEX, (starts + negatives).ravel())

    def select_cotraining_samples(self, scores: list[Float32Array]) -> list[TrainingSamples]:
        """For each view, the confident samples of the others (Gong et al., section 3.5)."""
        selections = [self._select_confident(view_scores.ravel()) for view_scores in scores]
        other_selections = (
            selections[:view] + selections[view + 1 :] for view in range(len(selections))
        )
        return [
            TrainingSamples(
                *(np.unique(np.concatenate(group)) for group in zip(*others, strict=True))
            )
            for others in other_selections
        ]

    def select_peak_samples(self, fused: Float32Array) -> TrainingSamples:
        """The peak against the highest sub-peaks (Tang et al.)."""
        scores = fused.ravel()
        is_peak = scores >= cv2.dilate(fused[0], np.ones((3, 3), np.uint8)).ravel()
        return TrainingSamples(
            np.array([CENTER_INDEX]),
            _select_top_scoring(
                scores, self._negative_windows[is_peak[self._negative_windows]], 2 * self._top_k
            ),
        )

    def _select_confident(self, scores: Float32Array) -> TrainingSamples:
        positives = _select_top_scoring(
            scores,
            self._positive_windows[scores[self._positive_windows] > MIN_POSITIVE_SCORE],
            self._top_k,
        )
        # The lowest scores are uninformative background, so sample all rejected windows.
        rejected = self._negative_windows[scores[self._negative_windows] < 0.5]
        return TrainingSamples(positives, self._rng.permutation(rejected)[: self._top_k])


def _select_top_scoring(scores: Float32Array, windows: WindowIndices, count: int) -> WindowIndices:
    return windows[np.argsort(-scores[windows], kind="stable")[:count]]
