"""Starts and removes the targets that no user selected."""

import math
from collections.abc import Iterable

from edgetrack.core.box import Box
from edgetrack.multitarget.acquisition import Acquisition
from edgetrack.multitarget.config import TrackingConfig
from edgetrack.multitarget.target import Target
from edgetrack.multitarget.target_set import TargetSet, create_target
from edgetrack.multitarget.zones import find_zones
from edgetrack.sources.source import Frame

DEFAULT_MOTION_TARGET_COUNT = 4
DISPLACEMENT_FACTOR = 1.5  # so that similar objects do not keep displacing each other
DUPLICATE_IOU = 0.5


def acquire_target(targets: TargetSet, frame: Frame, box: Box, priority: float) -> Target | None:
    """Start a target if the settings allow it, if need be instead of a much worse one."""
    config, time = targets.config, frame.captured_ns / 1e9
    if not is_box_allowed(config, box):
        return None
    if (max_count := config.acquire_count) is None:
        is_motion = config.acquire == "motion"
        max_count = DEFAULT_MOTION_TARGET_COUNT if is_motion else targets.max_target_count
    priorities = {t.id: t.acquisition.compute_priority(time) for t in targets if t.acquisition}
    displaced_ids = []
    if len(priorities) >= max_count or len(targets.targets) >= targets.max_target_count:
        displaced_ids = sorted(priorities, key=priorities.__getitem__)[:1]
        if not displaced_ids or priority <= DISPLACEMENT_FACTOR * priorities[displaced_ids[0]]:
            return None
    try:
        target = create_target(config, frame, box)
    except ValueError:  # too little of the box is in the frame
        return None
    target.acquisition = Acquisition(box, priority, time)
    targets.remove_targets(*displaced_ids)
    targets.insert_target(target)
    return target


def acquire_moving_objects(targets: TargetSet, frame: Frame, boxes: Iterable[Box]) -> None:
    for box in boxes:
        priority = math.sqrt(box.area / math.prod(frame.size))
        overlapping = [each for each in targets if each.result.box and box.iou(each.result.box)]
        for target in overlapping:
            if target.acquisition:
                target.acquisition.confirm(priority, frame.captured_ns / 1e9)
        if not overlapping:
            acquire_target(targets, frame, box, priority)


def remove_expired_targets(targets: TargetSet, time: float) -> None:
    """Remove the acquired targets that have expired, or that duplicate a user's target."""
    user_boxes = [each.result.box for each in targets if each.result.box and not each.acquisition]
    for target in targets:
        if acquisition := target.acquisition:
            acquisition.record_box(box := target.result.box, time)
            is_duplicate = box and any(box.iou(other) > DUPLICATE_IOU for other in user_boxes)
            if is_duplicate or acquisition.has_expired(time):
                targets.remove_targets(target.id)


def is_box_allowed(config: TrackingConfig, box: Box) -> bool:
    zones = find_zones(config.zones, box)
    return (
        config.acquire_min_size <= max(box.w, box.h) <= (config.acquire_max_size or math.inf)
        and (not config.acquire_zones or not zones.isdisjoint(config.acquire_zones))
        and zones.isdisjoint(config.ignore_zones)
    )
