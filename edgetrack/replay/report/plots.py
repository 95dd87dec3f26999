"""The report's plots, as SVG."""

import io

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edgetrack.core.geometry import compute_iou
from edgetrack.replay.evaluation import SequenceResult
from edgetrack.replay.metrics import (
    IOU_THRESHOLDS,
    NORMALIZED_THRESHOLDS,
    PIXEL_THRESHOLDS,
    compute_curves,
)
from edgetrack.replay.report.failures import classify_frames, find_true_runs
from edgetrack.replay.sequence import is_labeled

COLORS = ("#1f7ae0", "#e8710a", "#1a9e6c", "#c23fb0", "#d6333f", "#8a6d1f", "#6f5be8", "#1aa3b8")
# Each curve's thresholds, their axis label, and the metric that summarizes it.
CURVES = {
    "success": (IOU_THRESHOLDS, "IoU threshold", "auc"),
    "precision": (PIXEL_THRESHOLDS, "Center error threshold (pixels)", "precision"),
    "normalized": (NORMALIZED_THRESHOLDS, "Center error threshold (box sizes)", "norm_precision"),
}


def plot_curve(
    name: str, results: dict[str, list[SequenceResult]], colors: dict[str, str]
) -> bytes:
    """One of CURVES for each tracker, as the mean over its sequences and seeds."""
    thresholds, label, _ = CURVES[name]
    figure = Figure((3.8, 3), layout="constrained")
    axes = figure.subplots()
    for tracker, group in results.items():
        curves = [
            compute_curves(seed.trajectory, result.sequence.ground_truth)[name]
            for result in group
            for seed in result.seeds
        ]
        axes.plot(thresholds, np.mean(curves, axis=0), color=colors[tracker])
    axes.set(xlabel=label, xlim=(0, thresholds[-1]))
    _style_axes(axes, "Fraction of frames")
    return _encode_svg(figure)


def plot_timeline(results: list[SequenceResult], colors: dict[str, str]) -> bytes:
    """For one sequence: confidence, IoU and a strip of frame kinds for each tracker."""
    sequence = results[0].sequence
    heights = [1.1, 1.1, 0.22 * len(results)] if sequence.has_ground_truth else [1.1]
    figure = Figure((11, sum(heights) + 0.7), layout="constrained")
    rows = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    numbers = np.array(list(map(sequence.get_frame_number, range(len(results[0].trajectory)))))
    for index, result in enumerate(results):
        style = {"color": colors[result.tracker], "linewidth": 1.2, "zorder": 99 - index}
        confidence = result.trajectory.confidence[: len(numbers)]
        rows[0].plot(numbers[: len(confidence)], confidence, **style)
        if sequence.has_ground_truth:
            iou = compute_iou(result.trajectory.boxes, sequence.ground_truth)
            labeled = np.flatnonzero(is_labeled(sequence.ground_truth))
            rows[1].plot(
                numbers[labeled], np.where(sequence.visible, iou, np.nan)[labeled], **style
            )
            _plot_frame_kinds(rows[2], result, index, numbers)
    _style_axes(rows[0], "Confidence")
    if sequence.has_ground_truth:
        _style_axes(rows[1], "IoU")
        rows[2].set_yticks(range(len(results)), ["\N{BLACK CIRCLE}"] * len(results))
        rows[2].set_ylim(len(results) - 0.5, -0.5)
        rows[2].spines[:].set_visible(False)
        for label, result in zip(rows[2].get_yticklabels(), results, strict=True):
            label.set_color(colors[result.tracker])
    margin = sequence.frame_indices.step / 2  # a reversed sequence's numbers descend
    rows[-1].set(xlabel="Frame", xlim=(numbers[0] - margin, numbers[-1] + margin))
    return _encode_svg(figure)


def _plot_frame_kinds(
    axes: Axes, result: SequenceResult, row_index: int, numbers: np.ndarray
) -> None:
    for kind, mask in classify_frames(result).items():
        # The edge keeps a short failure in a long sequence visible.
        axes.broken_barh(
            [
                (numbers[start:stop].min() - 0.5, stop - start)
                for start, stop in find_true_runs(mask)
            ],
            (row_index - 0.4, 0.8),
            color=kind.color,
            linewidth=0.4 * kind.is_failure,
            zorder=1 + kind.is_failure,
        )


def _style_axes(axes: Axes, label: str) -> None:
    axes.set(ylabel=label, ylim=(-0.02, 1.02))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)


def _encode_svg(figure: Figure) -> bytes:
    output = io.BytesIO()
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(output, format="svg")
    return output.getvalue()
