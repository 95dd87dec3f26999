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

ERROR_SMOOTHING = 0.1  # of the running mean of a view's error
COLOR_BITS, COLOR_PENALTY = 3, 10.0
ORIENTATIONS, GRADIENT_PENALTY = 12, 0.03  # a cell's other four features are not gradients
PATTERNS = 4  # to a fern
HALVES = [(1, 2), (2, 1), (1, 4), (4, 1), (2, 2), (2, 4), (4, 2)]  # of patterns 2 or 4 cells a side

Mask = NDArray[np.bool_]


class WindowView(ABC):
    """Classifies sliding windows, and retains its samples for `memory` frames."""

    name: str

    def __init__(self, memory: int) -> None:
        self.error = 0.0
        self._memory, self._frame = memory, 0
        self._history: dict[bool, deque[tuple[int, np.ndarray]]] = {True: deque(), False: deque()}
        self._cached_features: tuple[SearchRegion, np.ndarray] | None = None

    def score(self, region: SearchRegion) -> Float32Array:
        """Above 0.5 for a positive, and the further from it the larger the margin."""
        margins = self._compute_margins(self._get_features(region))
        return region.apply_constraints(np.float32(0.5) + np.float32(0.5) * np.tanh(margins))

    def learn(self, region: SearchRegion, training_samples: TrainingSamples) -> None:
        windows = np.concatenate(training_samples)
        positive = np.arange(len(windows)) < len(training_samples.positives)
        samples = self._get_features(region)[np.unravel_index(windows, region.grid_shape)]
        if self._frame and all(map(len, training_samples)):
            misclassified = (self._compute_margins(samples) > 0) != positive
            error = float(misclassified[positive].mean() + misclassified[~positive].mean()) / 2
            self.error += ERROR_SMOOTHING * (error - self.error)
        self._frame += 1
        sample_handles = self._add(samples, positive)
        for label, history in self._history.items():
            if len(new := sample_handles[positive == label]):
                history.append((self._frame, new))
            # A class's latest samples stay however old: a learner needs both classes.
            while len(history) > 1 and history[0][0] <= self._frame - self._memory:
                self._remove(history.popleft()[1], label)
        self._fit()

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
    def _add(self, samples: np.ndarray, positive: Mask) -> np.ndarray:
        """Add training samples; return the handles that `_remove` takes."""

    @abstractmethod
    def _remove(self, sample_handles: np.ndarray, positive: bool) -> None: ...

    @abstractmethod
    def _fit(self) -> None: ...


class SvmView(WindowView):
    """A window's features are a matrix, so that they can be a view into those of the patch."""

    def __init__(self, memory: int, dimensions: int, penalty: float) -> None:
        super().__init__(memory)
        self._svm = LinearSvm(dimensions, penalty)

    def _compute_margins(self, features: Float32Array) -> Float32Array:
        weights = self._svm.weights.reshape(features.shape[-2:])
        return np.einsum("...ij,ij->...", features, weights) + np.float32(self._svm.bias)

    def _add(self, samples: Float32Array, positive: Mask) -> Slots:
        return self._svm.add(samples.reshape(-1, len(self._svm.weights)), positive)

    def _remove(self, sample_handles: Slots, positive: bool) -> None:
        self._svm.remove(sample_handles)

    def _fit(self) -> None:
        self._svm.fit()


class ColorView(SvmView):
    """Roots of RGB histograms, whose dot product is the Bhattacharyya coefficient."""

    name = "colour"

    def __init__(self, memory: int) -> None:
        super().__init__(memory, 1 << 3 * COLOR_BITS, COLOR_PENALTY)

    def _extract_features(self, region: SearchRegion) -> Float32Array:
        roots = np.empty((*region.grid_shape, len(self._svm.weights)), np.float32)
        for patch, out in zip(region.patches, roots, strict=True):
            compute_sqrt_histograms(
                compute_rgb_bins(patch[:, ::2, ::2], COLOR_BITS), CELL_PIXELS // 2, out
            )
        return roots[..., None, :]


class GradientView(SvmView):
    name = "gradient"

    def __init__(self, memory: int, shape: Shape) -> None:
        self._window = shape[0], shape[1] * ORIENTATIONS
        super().__init__(memory, self._window[0] * self._window[1], GRADIENT_PENALTY)

    def _extract_features(self, region: SearchRegion) -> Float32Array:
        scales, _, rows, columns = region.cells.shape
        histograms = np.empty((12, rows, columns), np.float32)
        features = np.empty((scales, rows, columns, 16), np.float32)
        for patch, cells, out in zip(region.patches, region.cells, features, strict=True):
            compute_orientation_histograms(patch, histograms)
            compute_hog_features(histograms, cells, np.ones((rows, columns), np.float32), out)
        lines = features[..., :ORIENTATIONS].reshape(scales, rows, -1)
        return sliding_window_view(lines, (1, *self._window))[:, :, ::ORIENTATIONS, 0]


class FernView(WindowView):
    """A 2bitBP says of a rectangle whether its left half is the brighter, and whether its top is.

    In images of the halves' means, each bit compares two pixels, like any fern's test.
    """

    name = "ferns"

    def __init__(self, memory: int, shape: Shape, ferns: int, rng: np.random.Generator) -> None:
        super().__init__(memory)
        self._ensemble = FernEnsemble(ferns, 2 * PATTERNS)
        self._fit()
        ends = []
        for h, w in rng.integers(1, 3, (ferns * PATTERNS, 2)).tolist():
            y, x = rng.integers(shape[0] - 2 * h + 1), rng.integers(shape[1] - 2 * w + 1)
            vertical, horizontal = HALVES.index((2 * h, w)), HALVES.index((h, 2 * w))
            ends += [
                (vertical, y, x),
                (vertical, y, x + w),
                (horizontal, y, x),
                (horizontal, y + h, x),
            ]
        self._ends = np.array(ends).reshape(ferns, 2 * PATTERNS, 2, 3)

    def _extract_features(self, region: SearchRegion) -> Codes:
        scales, _, rows, columns = region.cells.shape
        luma = region.cells[:, 0].reshape(-1, columns)
        means = np.stack([cv2.blur(luma, (w, h), anchor=(0, 0)) for h, w in HALVES])
        tests = (self._ends @ (luma.size, columns, 1)).astype(np.int32)
        codes = np.empty((len(tests), luma.size), np.uint16)
        last_offset = (
            (rows - WINDOW_COUNT) * columns + columns - WINDOW_COUNT
        )  # the last window's corner
        compute_fern_codes(means.ravel().view(np.uint8), tests, codes[:, :-last_offset])
        return codes.T.reshape(scales, rows, columns, -1)[:, :WINDOW_COUNT, :WINDOW_COUNT]

    def _compute_margins(self, features: Codes) -> Float32Array:
        # The posteriors differ by tanh(log-odds / 2). With the ferns' sum of log-odds that is
        # +-1 nearly everywhere; their mean gives the same labels and order, and a usable map.
        codes = features.reshape(-1, len(self._log_odds)).T
        odds = self._log_odds.take(self._ensemble.entries(codes)).mean(axis=0)
        return odds.reshape(features.shape[:-1]) / 2

    def _add(self, samples: Codes, positive: Mask) -> Codes:
        self._ensemble.learn(samples[positive].T, True)
        self._ensemble.learn(samples[~positive].T, False)
        return samples

    def _remove(self, sample_handles: Codes, positive: bool) -> None:
        self._ensemble.learn(sample_handles.T, positive, -1)

    def _fit(self) -> None:
        self._log_odds = self._ensemble.log_odds(prior=0.5)
