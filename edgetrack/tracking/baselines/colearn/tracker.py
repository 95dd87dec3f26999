"""The tracking loop (Gong et al., algorithm 2)."""

from numbers import Integral

import numpy as np

from edgetrack.core.array_types import Float32Array, Image
from edgetrack.core.box import MIN_BOX_SIZE, Box
from edgetrack.core.geometry import interpolate_peak
from edgetrack.core.result import Result, State
from edgetrack.tracking.algorithm import ConfidenceMap, TrackingAlgorithm
from edgetrack.tracking.baselines.colearn.constraints import build_constraints
from edgetrack.tracking.baselines.colearn.cotracker import CoTracker
from edgetrack.tracking.baselines.colearn.region import (
    SEARCH_RADIUS,
    WINDOW_COUNT,
    SearchRegion,
    compute_window_shape,
)
from edgetrack.tracking.baselines.colearn.sampling import SampleSelector, TrainingSamples
from edgetrack.tracking.baselines.colearn.views import (
    ColorView,
    FernView,
    GradientView,
    WindowView,
)
from edgetrack.tracking.baselines.meanshift import MeanShift, translate_within_frame

SCALES = (1.0, 1 / 1.05, 1.05)
SCALE_CHANGE_PENALTY = 0.01  # relative margin by which another scale must win
MIN_TRACKING_SCORE = 0.5


class CoLearn(TrackingAlgorithm):
    def __init__(
        self,
        seed: int = 0,
        labelled: int = 10,  # S, the frames that mean-shift labels
        memory: int = 50,  # T, in frames
        k: int = 4,  # the maximum samples of each class that a view labels per frame
        ferns: int = 20,  # 0 omits the third view
        multiscale: bool = True,
    ) -> None:
        for name, value, low, high in [
            ("labelled", labelled, 1, 50),
            ("memory", memory, 1, 200),
            ("k", k, 1, 10),
            ("ferns", ferns, 0, 200),
        ]:
            if not (isinstance(value, Integral) and low <= value <= high):
                raise ValueError(f"{name} must be an integer from {low} to {high}, not {value!r}")
        if multiscale not in (True, False):
            raise ValueError(f"multiscale must be true or false, not {multiscale!r}")
        self._bootstrap_frame_count, self._max_sample_age = labelled, memory
        self._top_k, self._fern_count = k, ferns
        self._scales = SCALES if multiscale else SCALES[:1]
        self._rng = np.random.default_rng(seed)
        self._maps: dict[str, ConfidenceMap] = {}

    def initialize(self, frame: Image, box: Box) -> None:
        self._box, self._shape, self._frame_count = box, compute_window_shape(box), 1
        views: list[WindowView] = [
            ColorView(self._max_sample_age),
            GradientView(self._max_sample_age, self._shape),
        ]
        if self._fern_count:
            views.append(FernView(self._max_sample_age, self._shape, self._fern_count, self._rng))
        self._cotracker = CoTracker(views)
        self._selector = SampleSelector(self._shape, self._top_k, self._rng)
        self._bootstrap_tracker = MeanShift()
        self._bootstrap_tracker.initialize(frame, box)
        self.update_model(frame)

    def predict_box(self, frame: Image) -> Result:
        self._frame_count += 1
        if self._frame_count <= self._bootstrap_frame_count:
            confidence = self._bootstrap_tracker.predict_box(frame).confidence
            self._box = self._bootstrap_tracker.box
            return Result(State.TRACKING, self._box, confidence)
        boxes = [self._box.scale_about_center(factor, factor) for factor in self._scales]
        region = SearchRegion.from_frame(frame, boxes, self._shape)
        self._set_constraints(region)
        fused = self._cotracker.compute_scores(region)
        scale = self._select_scale(fused)
        rows, columns = self._shape
        map_region = boxes[scale].scale_about_center(WINDOW_COUNT / columns, WINDOW_COUNT / rows)
        self._maps = {
            name: ConfidenceMap(scores[scale], map_region)
            for name, scores in self._cotracker.scores.items()
        }
        dx, dy = _find_peak_offset(fused[scale])
        self._box = translate_within_frame(boxes[scale], dx / columns, dy / rows, frame)
        # Undo half of the scale change, for damping.
        self._box = _scale_within_frame(self._box, self._scales[scale] ** -0.5, frame)
        confidence = float(fused[scale].max())
        self._is_confident = confidence > MIN_TRACKING_SCORE
        return Result(
            State.TRACKING if self._is_confident else State.UNCERTAIN, self._box, confidence
        )

    def update_model(self, frame: Image) -> None:
        # Resampled, so that the center window is the target to a fraction of a cell.
        region = SearchRegion.from_frame(frame, [self._box], self._shape)
        self._previous_template = region.get_center_template()
        views = self._cotracker.views
        if self._frame_count <= self._bootstrap_frame_count:
            region = region.augment_patches(self._rng)
            initial_samples = self._selector.select_initial_samples(len(region.patches))
            samples_by_view = [initial_samples] * len(views)
        elif self._is_confident:
            samples_by_view = self._select_samples(self._cotracker.compute_scores(region))
        else:
            return
        for view, training_samples in zip(views, samples_by_view, strict=True):
            view.train(region, training_samples)

    def get_score_maps(self) -> dict[str, ConfidenceMap]:
        return self._maps

    def _set_constraints(self, region: SearchRegion) -> None:
        region.apply_constraints = build_constraints(region, self._previous_template)

    def _select_samples(self, fused: Float32Array) -> list[TrainingSamples]:
        scores = self._cotracker.scores
        return self._selector.select_cotraining_samples(
            [scores[view.name] for view in self._cotracker.views]
        )

    def _select_scale(self, fused: Float32Array) -> int:
        """Use the gradient view around the fused peak; the color view favors smaller boxes."""
        _, y, x = map(int, np.unravel_index(fused.argmax(), fused.shape))
        scores = self._cotracker.scores["gradient"]
        neighborhood = scores[:, max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2]
        peaks = neighborhood.max(axis=(1, 2))
        peaks[1:] *= 1 - SCALE_CHANGE_PENALTY
        return int(peaks.argmax())


class TwoView(CoLearn):
    """The co-tracker of Tang et al.: two SVMs, no constraints, and one positive per frame."""

    def __init__(
        self,
        seed: int = 0,
        labelled: int = 10,
        memory: int = 50,
        k: int = 4,
        multiscale: bool = True,
    ) -> None:
        super().__init__(seed, labelled, memory, k, 0, multiscale)

    def _set_constraints(self, region: SearchRegion) -> None:
        pass

    def _select_samples(self, fused: Float32Array) -> list[TrainingSamples]:
        return [self._selector.select_peak_samples(fused)] * 2


def _find_peak_offset(scores: Float32Array) -> tuple[float, float]:
    """The peak's (dx, dy) from the center, in fractional cells."""
    y, x = map(int, np.unravel_index(scores.argmax(), scores.shape))
    if scores[y, x] == scores[SEARCH_RADIUS, SEARCH_RADIUS]:  # also where the map is flat
        y = x = SEARCH_RADIUS
    return _refine_peak(scores[y], x) - SEARCH_RADIUS, _refine_peak(scores[:, x], y) - SEARCH_RADIUS


def _refine_peak(line: Float32Array, index: int) -> float:
    if index in (0, len(line) - 1):
        return index
    return index + interpolate_peak(*line[index - 1 : index + 2].tolist())


def _scale_within_frame(box: Box, factor: float, frame: Image) -> Box:
    """Scale by `factor`, clamped between MIN_BOX_SIZE and the frame size."""
    max_factor = min(frame.shape[1] / box.w, frame.shape[0] / box.h)
    factor = max(min(factor, max_factor), MIN_BOX_SIZE / min(box.w, box.h))
    return box.scale_about_center(factor, factor)
