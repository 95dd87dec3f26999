"""Diversity between the views of a co-tracker, read from its confidence maps."""

from itertools import combinations

import numpy as np

from edgetrack.core.array_types import Float32Array, Image
from edgetrack.core.box import Box
from edgetrack.core.geometry import compute_iou
from edgetrack.core.result import Result
from edgetrack.models.ferns import pack_bits
from edgetrack.replay.diversity.protocol import POSITIVE_IOU
from edgetrack.replay.diversity.statistics import (
    Metrics,
    average_defined_metrics,
    compute_ensemble_metrics,
    compute_pairwise_q,
    count_joint_errors,
)
from edgetrack.replay.sequence import AnnotatedSequence
from edgetrack.replay.tracker_spec import TrackerSpec
from edgetrack.replay.trajectory import run_tracker
from edgetrack.tracking.algorithm import ConfidenceMap
from edgetrack.tracking.tracker import Tracker


def evaluate_views(
    sequence: AnnotatedSequence, configs: list[TrackerSpec], seed: int
) -> list[Metrics]:
    trackers = (Tracker(spec.name, **{"seed": seed, **spec.settings}) for spec in configs)
    return [_evaluate_tracker(tracker, sequence) for tracker in trackers]


def _evaluate_tracker(tracker: Tracker, sequence: AnnotatedSequence) -> Metrics:
    frame_metrics: list[Metrics] = []

    def record_metrics(index: int, frame: Image, result: Result) -> None:
        maps, true_box = tracker.maps(), sequence.get_ground_truth(index)
        if true_box and len(maps) > 2:
            frame_metrics.append(compare_views(maps, true_box))

    run_tracker(tracker, sequence, on_frame=record_metrics)
    if not frame_metrics:
        raise ValueError(
            f"tracker {tracker.name!r} gave maps of 2 or more views "
            f"in none of {len(sequence)} frames"
        )
    return average_defined_metrics(frame_metrics)


def compare_views(maps: dict[str, ConfidenceMap], true_box: Box) -> Metrics:
    """Each view votes for as many positions as are truly positive, so no map needs calibrating."""
    x, y = _compute_cell_centers(maps["fused"])
    boxes = np.broadcast_arrays(x - true_box.w / 2, y - true_box.h / 2, true_box.w, true_box.h)
    ground_truth = (
        compute_iou(np.array(boxes, np.float32).T, np.array(true_box, np.float32)) > POSITIVE_IOU
    )
    if not ground_truth.any():
        return {}
    views = [name for name in maps if name != "fused"]
    votes = np.zeros((len(maps), len(ground_truth)), np.bool_)
    for row, name in zip(votes, [*views, "fused"], strict=True):
        ranking = np.argsort(-_sample_scores(maps[name], x, y), kind="stable")
        row[ranking[: ground_truth.sum()]] = True
    q = compute_pairwise_q(count_joint_errors(pack_bits(votes != ground_truth)), len(ground_truth))
    return {
        **compute_ensemble_metrics(votes[:-1], votes[-1], ground_truth),
        **{f"q {a}/{b}": q[i, j] for (i, a), (j, b) in combinations(enumerate(views), 2)},
        **{f"precision {name}": ground_truth[votes[i]].mean() for i, name in enumerate(views)},
    }


def _compute_cell_centers(confidence: ConfidenceMap) -> tuple[Float32Array, Float32Array]:
    (rows, columns), region = confidence.scores.shape, confidence.region
    row_indices, column_indices = np.indices((rows, columns), np.float32).reshape(2, -1) + 0.5
    return region.x + column_indices * region.w / columns, region.y + row_indices * region.h / rows


def _sample_scores(confidence: ConfidenceMap, x: Float32Array, y: Float32Array) -> Float32Array:
    (rows, columns), region = confidence.scores.shape, confidence.region
    row_indices = ((y - region.y) * rows / region.h).clip(0, rows - 1).astype(int)
    column_indices = ((x - region.x) * columns / region.w).clip(0, columns - 1).astype(int)
    return confidence.scores[row_indices, column_indices]
