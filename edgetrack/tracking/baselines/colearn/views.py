"""Color and gradients with an SVM each, and 2-bit binary patterns with ferns."""

from abc import ABC, abstractmethod
from collections import deque

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from edgetrack.core.array_types import Float32Array
from edgetrack.kernels.ferns import compute_fern_codes
from edgetrack.kernels.gradients import compute_hog_features, compute_orientation_histograms
from edgetrack.kernels.histograms import compute_sqrt_histograms
from edgetrack.models.ferns import Codes, FernEnsemble
from edgetrack.models.svm import LinearSvm, Slots
from edgetrack.tracking.baselines.colearn.region import (
    CELL_PIXELS,
    WINDOW_COUNT,
    SearchRegion,
    Shape,
)
from edgetrack.tracking.baselines.colearn.sampling import TrainingSamples
from edgetrack.tracking.baselines.colors import compute_rgb_bins

ERROR_SMOOTHING = 0.1  # of the running mean of a view's error rate
COLOR_BITS, COLOR_PENALTY = 3, 10.0
ORIENTATION_COUNT, GRADIENT_PENALTY = 12, 0.03  # a cell's other four features are not gradients
PATTERN_COUNT = 4  # per fern
# The (height, width) of each half of a rectangle that is 2 or 4 cells high and wide.
HALF_SHAPES = [(1, 2), (2, 1), (1, 4), (4, 1), (2, 2), (2, 4), (4, 2)]

Mask = NDArray[np.bool_]


class WindowView(ABC):
    """Classifies sliding windows, and retains its samples for `max_sample_age` frames."""

    name: str

    def __init__(self, max_sample_age: int) -> None:
        self.error_rate = 0.0
        self._max_sample_age, self._frame_count = max_sample_age, 0
        self._history: dict[bool, deque[tuple[int, np.ndarray]]] = {True: deque(), False: deque()}
        self._cached_features: tuple[SearchRegion, np.ndarray] | None = None

    def compute_scores(self, region: SearchRegion) -> Float32Array:
        """Map each window's margin to a confidence from 0 to 1, above 0.5 for a positive."""
        margins = self._compute_margins(self._get_features(region))
        return region.apply_constraints(np.float32(0.5) + np.float32(0.5) * np.tanh(margins))

    def train(self, region: SearchRegion, training_samples: TrainingSamples) -> None:
        windows = np.concatenate(training_samples)
        is_positive = np.arange(len(windows)) < len(training_samples.positives)
        samples = self._get_features(region)[np.unravel_index(windows, region.grid_shape)]
        if self._frame_count and all(map(len, training_samples)):
            is_error = (self._compute_margins(samples) > 0) != is_positive
            error = float(is_error[is_positive].mean() + is_error[~is_positive].mean()) / 2
            self.error_rate += ERROR_SMOOTHING * (error - self.error_rate)
        self._frame_count += 1
        sample_handles = self._add_samples(samples, is_positive)
        for label, history in self._history.items():
            if len(handles := sample_handles[is_positive == label]):
                history.append((self._frame_count, handles))
            # A class's newest samples are retained at any age: a classifier needs both classes.
            while len(history) > 1 and history[0][0] <= self._frame_count - self._max_sample_age:
                self._remove_samples(history.popleft()[1], label)
        self._fit_classifier()

    def _get_features(self, region: SearchRegion) -> np.ndarray:
        if not self._cached_features or self._cached_features[0] is not region:
            self._cached_features = region, self._extract_features(region)
        return self._cached_features[1]

    @abstractmethod
    def _extract_features(self, region: SearchRegion) -> np.ndarray:
        """Each window's features, by scale, row and column."""

    @abstractmethod
    def _compute_margins(self, features: np.ndarray) -> Float32Array: ...

    @abstractmethod
    def _add_samples(self, samples: np.ndarray, is_positive: Mask) -> np.ndarray:
        """Add training samples; return the handles that `_remove_samples` takes."""

    @abstractmethod
    def _remove_samples(self, sample_handles: np.ndarray, is_positive: bool) -> None: ...

    @abstractmethod
    def _fit_classifier(self) -> None: ...


class SvmView(WindowView):
    """A window's features are a matrix, so that they can be a view into those of the patch."""

    def __init__(self, max_sample_age: int, feature_count: int, penalty: float) -> None:
        super().__init__(max_sample_age)
        self._svm = LinearSvm(feature_count, penalty)

    def _compute_margins(self, features: Float32Array) -> Float32Array:
        weights = self._svm.weights.reshape(features.shape[-2:])
        return np.einsum("...ij,ij->...", features, weights) + np.float32(self._svm.bias)

    def _add_samples(self, samples: Float32Array, is_positive: Mask) -> Slots:
        return self._svm.add_samples(samples.reshape(-1, len(self._svm.weights)), is_positive)

    def _remove_samples(self, sample_handles: Slots, is_positive: bool) -> None:
        self._svm.remove_samples(sample_handles)

    def _fit_classifier(self) -> None:
        self._svm.fit()


class ColorView(SvmView):
    """Square roots of RGB histograms, whose dot product is the Bhattacharyya coefficient."""

    name = "colour"  # the spelling of the public map name

    def __init__(self, max_sample_age: int) -> None:
        super().__init__(max_sample_age, 1 << 3 * COLOR_BITS, COLOR_PENALTY)

    def _extract_features(self, region: SearchRegion) -> Float32Array:
        roots = np.empty((*region.grid_shape, len(self._svm.weights)), np.float32)
        for patch, out in zip(region.patches, roots, strict=True):
            compute_sqrt_histograms(
                compute_rgb_bins(patch[:, ::2, ::2], COLOR_BITS), CELL_PIXELS // 2, out
            )
        return roots[..., None, :]


class GradientView(SvmView):
    name = "gradient"

    def __init__(self, max_sample_age: int, shape: Shape) -> None:
        self._window_shape = shape[0], shape[1] * ORIENTATION_COUNT
        super().__init__(
            max_sample_age, self._window_shape[0] * self._window_shape[1], GRADIENT_PENALTY
        )

    def _extract_features(self, region: SearchRegion) -> Float32Array:
        scale_count, _, rows, columns = region.cells.shape
        histograms = np.empty((12, rows, columns), np.float32)
        features = np.empty((scale_count, rows, columns, 16), np.float32)
        for patch, cells, out in zip(region.patches, region.cells, features, strict=True):
            compute_orientation_histograms(patch, histograms)
            compute_hog_features(histograms, cells, np.ones((rows, columns), np.float32), out)
        feature_rows = features[..., :ORIENTATION_COUNT].reshape(scale_count, rows, -1)
        windows = sliding_window_view(feature_rows, (1, *self._window_shape))
        return windows[:, :, ::ORIENTATION_COUNT, 0]


class FernView(WindowView):
    """A 2-bit binary pattern compares a rectangle's left and right, then top and bottom halves.

    In images of the halves' means, each bit compares two pixels, like any fern's test.
    """

    name = "ferns"

    def __init__(
        self, max_sample_age: int, shape: Shape, fern_count: int, rng: np.random.Generator
    ) -> None:
        super().__init__(max_sample_age)
        self._ensemble = FernEnsemble(fern_count, 2 * PATTERN_COUNT)
        self._fit_classifier()
        operands = []
        for h, w in rng.integers(1, 3, (fern_count * PATTERN_COUNT, 2)).tolist():
            y, x = rng.integers(shape[0] - 2 * h + 1), rng.integers(shape[1] - 2 * w + 1)
            vertical, horizontal = HALF_SHAPES.index((2 * h, w)), HALF_SHAPES.index((h, 2 * w))
            operands += [
                (vertical, y, x),
                (vertical, y, x + w),
                (horizontal, y, x),
                (horizontal, y + h, x),
            ]
        self._operands = np.array(operands).reshape(fern_count, 2 * PATTERN_COUNT, 2, 3)

    def _extract_features(self, region: SearchRegion) -> Codes:
        scale_count, _, rows, columns = region.cells.shape
        luma = region.cells[:, 0].reshape(-1, columns)
        means = np.stack([cv2.blur(luma, (w, h), anchor=(0, 0)) for h, w in HALF_SHAPES])
        tests = (self._operands @ (luma.size, columns, 1)).astype(np.int32)
        codes = np.empty((len(tests), luma.size), np.uint16)
        # The offset of a window's last cell from its first.
        last_offset = (rows - WINDOW_COUNT) * columns + columns - WINDOW_COUNT
        compute_fern_codes(means.ravel().view(np.uint8), tests, codes[:, :-last_offset])
        return codes.T.reshape(scale_count, rows, columns, -1)[:, :WINDOW_COUNT, :WINDOW_COUNT]

    def _compute_margins(self, features: Codes) -> Float32Array:
        # The posteriors differ by tanh(log-odds / 2). With the ferns' sum of log-odds that is
        # +-1 nearly everywhere; their mean gives the same labels and order, and a usable map.
        codes = features.reshape(-1, len(self._log_odds)).T
        log_odds = self._log_odds.take(self._ensemble.compute_table_indices(codes)).mean(axis=0)
        return log_odds.reshape(features.shape[:-1]) / 2

    def _add_samples(self, samples: Codes, is_positive: Mask) -> Codes:
        self._ensemble.add_samples(samples[is_positive].T, True)
        self._ensemble.add_samples(samples[~is_positive].T, False)
        return samples

    def _remove_samples(self, sample_handles: Codes, is_positive: bool) -> None:
        self._ensemble.remove_samples(sample_handles.T, is_positive)

    def _fit_classifier(self) -> None:
        self._log_odds = self._ensemble.compute_log_odds(prior=0.5)
