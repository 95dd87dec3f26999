"""Corrects, revives, starts and suspends targets, given one frame's detections."""

import math
from collections.abc import Sequence
from contextlib import suppress

from edgetrack.core.array_types import Float32Array
from edgetrack.core.box import Box
from edgetrack.multitarget.acquirer import acquire_target
from edgetrack.multitarget.config import TrackingConfig
from edgetrack.multitarget.detection.appearance import compute_descriptor
from edgetrack.multitarget.detection.matching import match_detections
from edgetrack.multitarget.motion_model import ConstantVelocityModel
from edgetrack.multitarget.target import Target
from edgetrack.multitarget.target_set import TargetSet
from edgetrack.protocol.detections import Detection
from edgetrack.sources.source import Frame

CORRECTION_SECONDS = 0.25  # frequent detections are averaged over about this time
MIN_CORRECTABLE_IOU = 0.6  # below it, the tracker itself is moved
DUPLICATE_IOU = 0.6
MISS_COUNT, MISS_SECONDS = 3, 1.5  # both must pass
TENTATIVE_MISS_COUNT, TENTATIVE_MISS_SECONDS = 2, 0.3  # for a target that was detected only once


def apply_detections(
    targets: TargetSet, frame: Frame, detections: Sequence[Detection]
) -> list[int | None]:
    """Return each detection's target id."""
    clipped: dict[int, Detection] = {}
    for index in sorted(range(len(detections)), key=lambda index: -detections[index].score):
        with suppress(ValueError):  # too little of the box is in the frame
            box = detections[index].box.clip_to_frame(*frame.size)
            clipped[index] = detections[index]._replace(box=box)
    usable = list(clipped.values())
    descriptors = [compute_descriptor(frame.image, each.box) for each in usable]
    matches = match_detections([*targets], usable, descriptors, frame.captured_ns)
    for index, target in matches.items():
        correct_target(target, frame, usable[index], descriptors[index])
    for target in targets:
        if target not in matches.values():
            record_miss(target, frame)
    for index, detection in enumerate(usable):
        if (
            index not in matches
            and is_detection_allowed(targets.config, detection)
            and all(detection.box.iou(usable[other].box) < DUPLICATE_IOU for other in matches)
            and (started := acquire_target(targets, frame, detection.box, detection.score))
        ):
            started.evidence.add_detection(detection, descriptors[index], 1)
            started.evidence.motion_model = ConstantVelocityModel(
                detection.box, 0, 0, frame.captured_ns
            )
            matches[index] = started
    for target in matches.values():
        targets.catch_up_if_recent(target)
    indices = list(clipped)
    ids = {indices[index]: target.id for index, target in matches.items() if target in targets}
    return [ids.get(index) for index in range(len(detections))]


def is_detection_allowed(config: TrackingConfig, detection: Detection) -> bool:
    labels = [label.casefold() for label in config.acquire_labels]
    return detection.score >= config.acquire_min_score and (
        not labels or (detection.label or "").casefold() in labels
    )


def correct_target(
    target: Target, frame: Frame, detection: Detection, descriptor: Float32Array
) -> None:
    box, previous = detection.box, target.evidence.motion_model
    seconds = max(frame.captured_ns - previous.captured_ns, 0) / 1e9 if previous else math.inf
    gain = 1 - CORRECTION_SECONDS / (seconds + CORRECTION_SECONDS)
    tracked_box, model = target.find_past_state(frame.captured_ns)
    if (
        tracked_box
        and model
        and target.correct_box(frame.captured_ns, box, gain, MIN_CORRECTABLE_IOU)
    ):
        velocity = model.vx, model.vy
    else:
        target.relocate(frame, box)
        velocity = estimate_velocity(previous, box, seconds)
    target.evidence.add_detection(detection, descriptor, gain)
    if seconds:
        target.evidence.motion_model = ConstantVelocityModel(box, *velocity, frame.captured_ns)
    if target.acquisition:
        target.acquisition.confirm(detection.score, frame.captured_ns / 1e9)


def estimate_velocity(
    previous: ConstantVelocityModel | None, box: Box, seconds: float
) -> tuple[float, float]:
    if not previous or seconds < CORRECTION_SECONDS:
        return (previous.vx, previous.vy) if previous else (0, 0)
    (x0, y0), (x1, y1) = previous.box.center, box.center
    return (x1 - x0) / seconds, (y1 - y0) / seconds


def record_miss(target: Target, frame: Frame) -> None:
    """Suspend an acquired target that the detector no longer finds: it may have drifted."""
    evidence = target.evidence
    if target.acquisition and (model := evidence.motion_model):
        evidence.miss_count += 1
        count, seconds = MISS_COUNT, MISS_SECONDS
        if evidence.hit_count == 1:
            count, seconds = TENTATIVE_MISS_COUNT, TENTATIVE_MISS_SECONDS
        if evidence.miss_count >= count and frame.captured_ns - model.captured_ns > seconds * 0.9e9:
            target.suspend()
