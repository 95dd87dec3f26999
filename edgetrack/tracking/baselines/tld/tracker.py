"""The integrator: use the flow's box, unless a detection elsewhere is more confident."""

import math

import cv2
import numpy as np

from edgetrack.core.array_types import Image
from edgetrack.core.box import Box
from edgetrack.core.result import Result, State
from edgetrack.tracking.algorithm import ConfidenceMap, TrackingAlgorithm
from edgetrack.tracking.baselines.tld.detector import Detection, Detector
from edgetrack.tracking.baselines.tld.flow import track_median_flow
from edgetrack.tracking.baselines.tld.integral_image import IntegralImage

# A frame is downscaled toward PREFERRED_PIXEL_COUNT while the target retains MIN_TARGET_SIZE,
# and always to at most MAX_PIXEL_COUNT.
PREFERRED_PIXEL_COUNT, MAX_PIXEL_COUNT = 120_000, 1_000_000
MIN_TARGET_SIZE = 20  # pixels
MIN_VALID_CONFIDENCE = 0.65  # above this confidence, a trajectory trains the detector
MIN_PLAUSIBLE_SIMILARITY = 0.5  # below this relative similarity, training stops
LOST_CONFIDENCE = 0.3  # an implausible box below this confidence is not reported
FLOW_WEIGHT = 10  # relative to one detection at the same position
SAME_POSITION_IOU, SAME_OBJECT_IOU = 0.7, 0.5


class Tld(TrackingAlgorithm):
    def __init__(self, seed: int = 0) -> None:
        self._rng = np.random.default_rng(seed)

    def initialize(self, frame: Image, box: Box) -> None:
        height, width = frame.shape[:2]
        preferred_scale = max(
            math.sqrt(PREFERRED_PIXEL_COUNT / (width * height)), MIN_TARGET_SIZE / min(box.w, box.h)
        )
        scale = min(preferred_scale, math.sqrt(MAX_PIXEL_COUNT / (width * height)), 1)
        self._size = max(round(width * scale), 2), max(round(height * scale), 2)
        self._image = self._downscale_frame(frame)
        box = _scale_box(box, self._size[0] / width, self._size[1] / height)
        self._detector = Detector(self._image, box, self._rng)
        self._box: Box | None = box
        self._is_valid = True

    def predict_box(self, frame: Image) -> Result:
        before, self._image = self._image, self._downscale_frame(frame)
        detections = self._detector.detect(self._image)
        tracked = self._track_flow(before)
        competing_detections = [
            detection
            for detection in _cluster_detections(detections)
            if not tracked
            or (
                detection.box.iou(tracked.box) < SAME_OBJECT_IOU
                and detection.confidence > tracked.confidence
            )
        ]
        if len(competing_detections) == 1:
            (self._box, confidence), self._is_valid = competing_detections[0], False
        elif tracked:
            matching = [d for d in detections if d.box.iou(tracked.box) > SAME_POSITION_IOU]
            self._box = _average_detections([tracked] * FLOW_WEIGHT + matching).box
            confidence = tracked.confidence
            self._is_valid |= confidence > MIN_VALID_CONFIDENCE
        else:
            self._box, self._is_valid = None, False
            return Result(State.LOST, None, 0.0)
        is_plausible = bool(
            self._detector.compute_similarities(self._box).relative[0] >= MIN_PLAUSIBLE_SIMILARITY
        )
        self._is_valid &= is_plausible and self._detector.has_texture(self._box)
        if not is_plausible and confidence < LOST_CONFIDENCE:
            return Result(State.LOST, None, confidence)
        box = _scale_box(self._box, frame.shape[1] / self._size[0], frame.shape[0] / self._size[1])
        return Result(State.TRACKING if self._is_valid else State.UNCERTAIN, box, confidence)

    def update_model(self, frame: Image) -> None:
        if self._box and self._is_valid and self._compute_inside_fraction(self._box) > 0.95:
            self._detector.train(self._box)

    def get_score_maps(self) -> dict[str, ConfidenceMap]:
        return {}

    def _downscale_frame(self, frame: Image) -> IntegralImage:
        gray = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
        return IntegralImage(
            cv2.resize(gray, self._size, interpolation=cv2.INTER_AREA).view(np.uint8)
        )

    def _track_flow(self, before: IntegralImage) -> Detection | None:
        box = self._box and track_median_flow(before.gray, self._image.gray, self._box)
        if not box or min(box.w, box.h) < 1 or self._compute_inside_fraction(box) < 0.5:
            return None
        box = self._detector.align_box(box)
        return Detection(box, float(self._detector.compute_similarities(box).conservative[0]))

    def _compute_inside_fraction(self, box: Box) -> float:
        return box.intersection(Box(0, 0, *self._size)).area / box.area


def _cluster_detections(detections: list[Detection]) -> list[Detection]:
    """The mean of each group of detections that overlap its most confident member."""
    groups: list[list[Detection]] = []
    for detection in sorted(detections, key=lambda d: -d.confidence):
        for group in groups:
            if group[0].box.iou(detection.box) > SAME_OBJECT_IOU:
                group.append(detection)
                break
        else:
            groups.append([detection])
    return [_average_detections(group) for group in groups]


def _average_detections(detections: list[Detection]) -> Detection:
    columns = zip(*((*d.box, d.confidence) for d in detections), strict=True)
    *box, confidence = (sum(column) / len(detections) for column in columns)
    return Detection(Box(*box), confidence)


def _scale_box(box: Box, x_scale: float, y_scale: float) -> Box:
    return Box(box.x * x_scale, box.y * y_scale, box.w * x_scale, box.h * y_scale)
