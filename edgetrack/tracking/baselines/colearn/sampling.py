"""Selection of each view's positive and negative training windows."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from edgetrack.core.array_types import Float32Array
from edgetrack.tracking.baselines.colearn.region import WINDOW_COUNT, Shape, compute_center_ious

MIN_POSITIVE_IOU, MAX_NEGATIVE_IOU = 0.75, 0.5
MIN_POSITIVE_SCORE = 0.65
INITIAL_NEGATIVE_COUNT = 10  # for each copy of a labelled frame
CENTER_INDEX = WINDOW_COUNT * WINDOW_COUNT // 2

Windows = NDArray[np.intp]  # flat


class TrainingSamples(NamedTuple):
    positives: Windows
    negatives: Windows


class SampleSelector:
    def __init__(self, shape: Shape, k: int, rng: np.random.Generator) -> None:
        ious = compute_center_ious(shape)
        self._positive_windows, self._negative_windows = (
            np.flatnonzero(ious > MIN_POSITIVE_IOU),
            np.flatnonzero(ious < MAX_NEGATIVE_IOU),
        )
        self._overlapping_negatives = self._negative_windows[ious[self._negative_windows] > 0]
        self._k, self._rng = k, rng

    def select_initial_samples(self, copy_count: int) -> TrainingSamples:
        """The known target, against windows that partly overlap it (Gong et al., figure 2)."""
        starts = np.arange(copy_count) * WINDOW_COUNT * WINDOW_COUNT
        negatives = self._rng.choice(
            self._overlapping_negatives, (INITIAL_NEGATIVE_COUNT, copy_count)
        )
        return TrainingSamples(starts + CENTER_INDEX, (starts + negatives).ravel())

    def select_cotraining_samples(self, scores: list[Float32Array]) -> list[TrainingSamples]:
        """For each view, the confident samples of the others (Gong et al., section 3.5)."""
        selections = [self._select_confident(each.ravel()) for each in scores]
        others = (selections[:view] + selections[view + 1 :] for view in range(len(selections)))
        return [
            TrainingSamples(
                *(np.unique(np.concatenate(side)) for side in zip(*other_selections, strict=True))
            )
            for other_selections in others
        ]

    def select_peak_samples(self, fused: Float32Array) -> TrainingSamples:
        """The peak against the highest sub-peaks (Tang et al.)."""
        scores = fused.ravel()
        peaks = scores >= cv2.dilate(fused[0], np.ones((3, 3), np.uint8)).ravel()
        return TrainingSamples(
            np.array([CENTER_INDEX]),
            _select_top_scoring(
                scores, self._negative_windows[peaks[self._negative_windows]], 2 * self._k
            ),
        )

    def _select_confident(self, scores: Float32Array) -> TrainingSamples:
        positives = _select_top_scoring(
            scores,
            self._positive_windows[scores[self._positive_windows] > MIN_POSITIVE_SCORE],
            self._k,
        )
        # The lowest scores are uninformative background, so sample all rejected windows.
        rejected = self._negative_windows[scores[self._negative_windows] < 0.5]
        return TrainingSamples(positives, self._rng.permutation(rejected)[: self._k])


def _select_top_scoring(scores: Float32Array, windows: Windows, count: int) -> Windows:
    return windows[np.argsort(-scores[windows], kind="stable")[:count]]
