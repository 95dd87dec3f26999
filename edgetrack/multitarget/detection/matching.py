"""Matches detections to targets, by position, size, appearance and label."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edgetrack.core.array_types import Float32Array
from edgetrack.core.assignment import find_best_matching
from edgetrack.core.box import Box
from edgetrack.multitarget.target import Target
from edgetrack.protocol.detections import Detection

POSITION_DEVIATION = 0.25  # of a detection from a correct tracker's box, in box sizes
DRIFT_RATE = 0.7  # the growth of an extrapolation's deviation, in box sizes per second
SIZE_DEVIATION = 0.25  # of the logarithm of the width or the height
TRACKER_WEIGHT, EXTRAPOLATION_WEIGHT = 100.0, 50.0  # odds of a match at no distance
REAPPEARANCE_ODDS = 0.1  # of a target without a box, anywhere
NEUTRAL_SIMILARITY, SIMILARITY_WEIGHT = 0.78, 18.0
MIN_APPEARANCE_LOGIT = -2.0
LABEL_MISMATCH_LOGIT = -3.0


def match_detections(
    targets: Sequence[Target],
    detections: Sequence[Detection],
    descriptors: Sequence[Float32Array],
    captured_ns: int,
) -> dict[int, Target]:
    """Return each matched detection's target, by its index. The boxes are at `captured_ns`."""
    if not (targets and detections):
        return {}
    boxes, matrix = np.array([each.box for each in detections]), np.array(descriptors)
    logits = np.array([compute_motion_logits(each, boxes, captured_ns) for each in targets])
    for row, evidence in zip(logits, (each.evidence for each in targets), strict=True):
        if evidence.descriptor is not None:
            similarities = matrix @ evidence.descriptor - NEUTRAL_SIMILARITY
            row += np.maximum(SIMILARITY_WEIGHT * similarities, MIN_APPEARANCE_LOGIT)
        if evidence.label:
            is_other_label = [each.label not in (None, evidence.label) for each in detections]
            row[is_other_label] += LABEL_MISMATCH_LOGIT
    rows, columns = find_best_matching(logits)
    return {int(column): targets[row] for row, column in zip(rows, columns, strict=True)}


def compute_motion_logits(
    target: Target, boxes: NDArray[np.float64], captured_ns: int
) -> NDArray[np.float64]:
    """Return the log odds that each of `boxes` is the target.

    It is at its tracker's box; or, if the tracker has drifted or lost it, where it was heading.
    """
    box, tracker_model = target.find_past_state(captured_ns)
    odds = np.full(len(boxes), 1e-9 if box else REAPPEARANCE_ODDS)
    if box:
        odds += TRACKER_WEIGHT * compute_proximity(box, boxes, 0)
    for model in filter(None, [target.evidence.motion_model, None if box else tracker_model]):
        seconds = abs(captured_ns - model.captured_ns) / 1e9
        odds += EXTRAPOLATION_WEIGHT * compute_proximity(
            model.predict_box(captured_ns), boxes, seconds
        )
    return np.log(odds)


def compute_proximity(box: Box, boxes: NDArray[np.float64], seconds: float) -> NDArray[np.float64]:
    """A Gaussian density that is 1 at `box`, and wider and lower after `seconds`."""
    variance = POSITION_DEVIATION**2 + (DRIFT_RATE * seconds) ** 2
    offsets = (boxes[:, :2] + boxes[:, 2:] / 2 - box.center) / math.sqrt(box.area)
    scales = np.log(boxes[:, 2:] / (box.w, box.h)) / SIZE_DEVIATION
    distances = (offsets**2 / variance + scales**2 / (1 + seconds)).sum(axis=1)
    return POSITION_DEVIATION**2 / variance * np.exp(-distances / 2)
