"""Metrics of a trajectory against its ground truth. NaN means that a metric does not apply."""

import math
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgetrack.core.geometry import compute_iou
from edgetrack.replay.sequence import Boxes, is_labeled
from edgetrack.replay.trajectory import Trajectory

Values = NDArray[np.float64]
Metrics = dict[str, float]

IOU_THRESHOLDS = np.linspace(0, 1, 21)
PIXEL_THRESHOLDS = np.arange(51.0)
NORMALIZED_THRESHOLDS = np.linspace(0, 0.5, 51)
MAX_CONFIDENCE_THRESHOLD_COUNT = 2000
SUCCESS_IOU = 0.5
FALSE_TRACKING_IOU = 0.1
CALIBRATION_EDGES = np.arange(11) / 10
MAX_REDETECTION_DELAY_FRAMES = 10
COUNTS = ("frames", "returns")  # summed over a set, where the rest are averaged


class CalibrationBin(NamedTuple):
    lower: float
    upper: float
    frames: int
    confidence: float  # the mean
    hit_rate: float


def compute_success_curve(boxes: Boxes, ground_truth: Boxes) -> Values:
    """The fraction of the visible frames above each of IOU_THRESHOLDS."""
    iou = compute_iou(boxes, ground_truth)[~np.isnan(ground_truth[:, 0])]
    return (iou[:, None] > IOU_THRESHOLDS).mean(axis=0)


def compute_auc(boxes: Boxes, ground_truth: Boxes) -> float:
    return float(compute_success_curve(boxes, ground_truth).mean())


def compute_curves(trajectory: Trajectory, ground_truth: Boxes) -> dict[str, Values]:
    """The success, precision and normalized precision curves, over the visible frames."""
    visible = ~np.isnan(ground_truth[:, 0])
    boxes, ground_truth = trajectory.forward_fill_boxes()[visible], ground_truth[visible]
    error = boxes[:, :2] + boxes[:, 2:] / 2 - ground_truth[:, :2] - ground_truth[:, 2:] / 2
    pixels, normalized = np.hypot(*error.T), np.hypot(*(error / ground_truth[:, 2:]).T)
    return {
        "success": compute_success_curve(boxes, ground_truth),
        "precision": (pixels[:, None] <= PIXEL_THRESHOLDS).mean(axis=0),
        "normalized": (normalized[:, None] <= NORMALIZED_THRESHOLDS).mean(axis=0),
    }


def compute_metrics(trajectory: Trajectory, ground_truth: Boxes) -> Metrics:
    """Every metric of one sequence."""
    if len(trajectory) != len(ground_truth):
        raise ValueError(
            f"{len(trajectory)} boxes cannot be scored against {len(ground_truth)} labels"
        )
    visible = ~np.isnan(ground_truth[:, 0])
    iou = compute_iou(trajectory.boxes, ground_truth)
    labeled = is_labeled(ground_truth)
    denominator = visible.sum() + trajectory.has_box[labeled].sum()
    is_tracking = labeled & trajectory.has_box & ~trajectory.is_uncertain
    curves = compute_curves(trajectory, ground_truth)
    last_labeled = np.maximum.accumulate(np.arange(len(labeled)) * labeled)
    delays, found = compute_redetection_delays(iou > SUCCESS_IOU, visible[last_labeled])
    metrics = {
        **compute_runtime_metrics(trajectory),
        "auc": curves["success"].mean(),
        "f50": 2 * (iou > SUCCESS_IOU).sum() / denominator,
        "f25": 2 * (iou > 0.25).sum() / denominator,
        "ghost": _mean(trajectory.has_box[labeled & ~visible]),
        "false_tracking": _mean(iou[is_tracking] < FALSE_TRACKING_IOU),
        "returns": len(delays),
        "recovery": _mean(delays),
        "recovered": _mean(found & (delays <= MAX_REDETECTION_DELAY_FRAMES)),
        "precision": curves["precision"][20],
        "norm_precision": curves["normalized"].mean(),
        **compute_pooled_metrics([(trajectory, ground_truth)]),
    }
    return {name: int(value) if name in COUNTS else float(value) for name, value in metrics.items()}


def compute_runtime_metrics(trajectory: Trajectory) -> Metrics:
    """The metrics that need no ground truth."""
    return {
        "frames": len(trajectory),
        "ms": 1000 * _mean(trajectory.seconds[1:]),
        "p99_ms": _compute_p99_ms([trajectory]),
        "init_ms": 1000 * float(trajectory.seconds[0]),
        "dropped": trajectory.dropped_count / len(trajectory),
        "lost": 1 - float(trajectory.has_box.mean()),
    }


def compute_mean_metrics(runs: Iterable[tuple[Trajectory, Boxes]]) -> Metrics:
    """A set's metrics: the mean over sequences, but for those of `compute_pooled_metrics`."""
    runs = list(runs)
    if not runs:
        return {}
    return average_metrics(
        [compute_metrics(trajectory, ground_truth) for trajectory, ground_truth in runs]
    ) | compute_pooled_metrics(runs)


def average_metrics(rows: list[Metrics]) -> Metrics:
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    return {
        name: sum(column) if name in COUNTS else _mean(np.array(column))
        for name, column in columns.items()
    }


def compute_redetection_delays(
    hit: NDArray[np.bool_], visible: NDArray[np.bool_]
) -> tuple[Values, np.ndarray]:
    """For each return of the target: frames to the next hit or the end, and whether a hit came."""
    returns = np.flatnonzero(visible[1:] & ~visible[:-1]) + 1
    stops = np.append(np.flatnonzero(hit), len(hit))
    ends = stops[np.searchsorted(stops, returns)]
    return (ends - returns).astype(np.float64), ends < len(hit)


def compute_roc_auc(confidence: Values, hit: NDArray[np.bool_]) -> float:
    """The chance that a hit has more confidence than a miss, ties counting half."""
    hits, misses = confidence[hit], np.sort(confidence[~hit])
    if not len(hits) or not len(misses) or np.isnan(confidence).any():
        return math.nan
    below = np.searchsorted(misses, hits, "left") + np.searchsorted(misses, hits, "right")
    return float(below.mean() / 2 / len(misses))


def compute_pooled_metrics(runs: list[tuple[Trajectory, Boxes]]) -> Metrics:
    """Metrics that pool the frames of a set, or choose one threshold for it.

    The first frames, whose boxes were given, are left out.
    """
    visible, has_box, confidence, iou, bounded_iou = [], [], [], [], []
    for trajectory, ground_truth in runs:
        scored = np.flatnonzero(is_labeled(ground_truth))[1:]
        visible.append(~np.isnan(ground_truth[scored, 0]))
        has_box.append(trajectory.has_box[scored])
        confidence.append(trajectory.confidence[scored])
        iou.append(compute_iou(trajectory.boxes, ground_truth)[scored])
        bounded_iou.append(_compute_bounded_iou(trajectory, ground_truth)[scored])
    pooled, hit = np.concatenate(confidence), np.concatenate(iou) > SUCCESS_IOU
    boxed = np.concatenate(has_box)
    return {
        "p99_ms": _compute_p99_ms(trajectory for trajectory, _ in runs),
        "ao": _mean(np.concatenate(bounded_iou)[np.concatenate(visible)]),
        "roc": compute_roc_auc(pooled[boxed], hit[boxed]),
        "roc_all": compute_roc_auc(pooled, hit),
        **_compute_long_term_metrics(
            [
                (np.nan_to_num(values[mask], nan=1.0), ious[mask], int(is_visible.sum()))
                for values, ious, mask, is_visible in zip(
                    confidence, iou, has_box, visible, strict=True
                )
            ]
        ),
    }


def compute_calibration(runs: Iterable[tuple[Trajectory, Boxes]]) -> list[CalibrationBin]:
    """The rate of hits in each tenth of confidence, over the frames after the first with a box."""
    columns = []
    for trajectory, ground_truth in runs:
        hit = compute_iou(trajectory.boxes, ground_truth) > SUCCESS_IOU
        selected = is_labeled(ground_truth) & trajectory.has_box & ~np.isnan(trajectory.confidence)
        selected[0] = False
        columns.append((trajectory.confidence[selected], hit[selected]))
    confidence, hit = map(np.concatenate, zip(*columns, strict=True))
    bin_indices = np.digitize(confidence, CALIBRATION_EDGES[1:-1])
    bins = []
    for index, (lower, upper) in enumerate(pairwise(CALIBRATION_EDGES.tolist())):
        inside = bin_indices == index
        means = _mean(confidence[inside]), _mean(hit[inside])
        bins.append(CalibrationBin(lower, upper, int(inside.sum()), *means))
    return bins


def _compute_p99_ms(trajectories: Iterable[Trajectory]) -> float:
    seconds = np.concatenate([trajectory.seconds[1:] for trajectory in trajectories])
    seconds = seconds[~np.isnan(seconds)]
    return 1000 * float(np.percentile(seconds, 99)) if len(seconds) else math.nan


def _compute_bounded_iou(trajectory: Trajectory, ground_truth: Boxes) -> Values:
    """As GOT-10k has it: a box is pushed in from the left and top, and cut at the other edges."""
    top_left, size = np.reshape(trajectory.bounds, (2, 2))

    def clip_boxes(boxes: Boxes) -> Boxes:
        corner = (boxes[:, :2] - top_left).clip(0, size)
        return np.hstack([corner, boxes[:, 2:].clip(0, size - corner)])

    return compute_iou(clip_boxes(trajectory.forward_fill_boxes()), clip_boxes(ground_truth))


def _compute_long_term_metrics(runs: list[tuple[Values, Values, int]]) -> Metrics:
    """VOT's long-term metrics, from each sequence's confidences, IoUs and visible count."""
    thresholds = np.unique(np.concatenate([[0.0], *(confidence for confidence, _, _ in runs)]))
    thresholds = thresholds[:: len(thresholds) // MAX_CONFIDENCE_THRESHOLD_COUNT + 1]
    precision, recall = np.zeros((2, len(thresholds)))
    for confidence, iou, visible in runs:
        order = np.argsort(confidence)
        selected_count = len(order) - np.searchsorted(confidence[order], thresholds)
        total = np.append(0, iou[order[::-1]].cumsum())[selected_count]
        precision += np.where(selected_count > 0, total / np.maximum(selected_count, 1), 1) / len(
            runs
        )
        recall += total / max(visible, 1) / len(runs)
    f = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
    best = f.argmax()
    return {
        "lt_precision": float(precision[best]),
        "lt_recall": float(recall[best]),
        "lt_f": float(f[best]),
    }


def _mean(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else math.nan
