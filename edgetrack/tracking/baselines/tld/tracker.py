"""The integrator: use the flow's box, unless a detection elsewhere is more confident."""

import math

import cv2
import numpy as np

from edgetrack.core.array_types import Image
from edgetrack.core.box import Box
from edgetrack.core.result import Result, State
from edgetrack.tracking.algorithm import ConfidenceMap, TrackingAlgorithm
from edgetrack.tracking.baselines.tld.detector import Detection, Detector
from edgetrack.tracking.baselines.tld.flow import median_flow
from edgetrack.tracking.baselines.tld.integral_image import IntegralImage

TARGET_PIXEL_COUNT = 120_000  # a larger frame is downscaled toward this,
MIN_TARGET_SIZE = 20  # but no further than leaves the target this wide,
MAX_PIXEL_COUNT = 1_000_000  # and always to this many
MIN_VALID_CONFIDENCE = 0.65  # from this confidence on, a trajectory trains the detector
MIN_PLAUSIBLE_SIMILARITY = 0.5  # below this relative similarity, training stops,
LOST_CONFIDENCE = 0.3  # and if its confidence is also below this, its box is not reported
FLOW_WEIGHT = 10  # against one detection at the same position
SAME_POSITION_IOU, SAME_OBJECT_IOU = 0.7, 0.5


class Tld(TrackingAlgorithm):
    def __init__(self, seed: int = 0) -> None:
        self._rng = np.random.default_rng(seed)

    def initialize(self, frame: Image, box: Box) -> None:
        height, width = frame.shape[:2]
        preferred_scale = max(
            math.sqrt(TARGET_PIXEL_COUNT / (width * height)), MIN_TARGET_SIZE / min(box.w, box.h)
        )
        scale = min(preferred_scale, math.sqrt(MAX_PIXEL_COUNT / (width * height)), 1)
        self._size = max(round(width * scale), 2), max(round(height * scale), 2)
        self._image = self._downscale_frame(frame)
        box = _scale_box(box, self._size[0] / width, self._size[1] / height)
        self._detector = Detector(self._image, box, self._rng)
        self._box: Box | None = box
        self._valid = True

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
            (self._box, confidence), self._valid = competing_detections[0], False
        elif tracked:
            agreeing = [d for d in detections if d.box.iou(tracked.box) > SAME_POSITION_IOU]
            self._box = _average_detections([tracked] * FLOW_WEIGHT + agreeing).box
            confidence = tracked.confidence
            self._valid |= confidence > MIN_VALID_CONFIDENCE
        else:
            self._box, self._valid = None, False
            return Result(State.LOST, None, 0.0)
        plausible = bool(
            self._detector.compute_similarities(self._box).relative[0] >= MIN_PLAUSIBLE_SIMILARITY
        )
        self._valid &= plausible and self._detector.has_texture(self._box)
        if not plausible and confidence < LOST_CONFIDENCE:
            return Result(State.LOST, None, confidence)
        box = _scale_box(self._box, frame.shape[1] / self._size[0], frame.shape[0] / self._size[1])
        return Result(State.TRACKING if self._valid else State.UNCERTAIN, box, confidence)

    def update_model(self, frame: Image) -> None:
        if self._box and self._valid and self._compute_inside_fraction(self._box) > 0.95:
            self._detector.learn(self._box)

    def get_score_maps(self) -> dict[str, ConfidenceMap]:
        return {}

    def _downscale_frame(self, frame: Image) -> IntegralImage:
        gray = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
        return IntegralImage(
            cv2.resize(gray, self._size, interpolation=cv2.INTER_AREA).view(np.uint8)
        )

    def _track_flow(self, before: IntegralImage) -> Detection | None:
        box = self._box and median_flow(before.gray, self._image.gray, self._box)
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


def _scale_box(box: Box, dx: float, dy: float) -> Box:
    return Box(box.x * dx, box.y * dy, box.w * dx, box.h * dy)
