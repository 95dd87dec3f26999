"""AUC over four starts in a sequence, which is less noisy than over one."""

from collections.abc import Callable

import numpy as np

from edgetrack.core.array_types import Image
from edgetrack.core.result import Result
from edgetrack.replay.metrics import compute_auc
from edgetrack.replay.sequence import AnnotatedSequence
from edgetrack.replay.trajectory import (
    AnyTracker,
    FrameCallback,
    RealtimeConfig,
    Trajectory,
    run_tracker,
)
from edgetrack.sources.frame_spool import open_frame_spool

MAX_RUN_LENGTH = 150  # frames


def make_runs(sequence: AnnotatedSequence) -> list[AnnotatedSequence]:
    """Forwards from the start and from a third; backwards from two thirds and from the end."""
    count = len(sequence)
    runs = []
    for start, step in (0, 1), (count // 3, 1), (2 * count // 3, -1), (count - 1, -1):
        stop = start + step * MAX_RUN_LENGTH
        part = slice(start, stop if stop >= 0 else None, step)
        if sequence.visible[part].any():
            runs.append(sequence.slice_frames(part))
    return runs


def run_multi_start(
    tracker: AnyTracker,
    create_tracker: Callable[[], AnyTracker],
    sequence: AnnotatedSequence,
    realtime: RealtimeConfig | None = None,
    on_frame: FrameCallback | None = None,
) -> tuple[Trajectory, float]:
    """`tracker`'s trajectory over the whole sequence, and the multi-start AUC.

    The first run is the beginning of that trajectory. The others reuse its decoded frames.
    """
    runs = make_runs(sequence)[1:]
    with open_frame_spool() as spool:

        def spool_frame(index: int, frame: Image, result: Result) -> None:
            frame_index = sequence.frame_indices[index]
            if any(frame_index in run.frame_indices for run in runs):
                spool[frame_index] = frame
            if on_frame:
                on_frame(index, frame, result)

        whole = run_tracker(tracker, sequence, realtime=realtime, on_frame=spool_frame)
        first = slice(MAX_RUN_LENGTH)
        aucs = [compute_auc(whole.forward_fill_boxes()[first], sequence.ground_truth[first])]
        for run in runs:
            frames = (spool[frame_index] for frame_index in run.frame_indices)
            trajectory = run_tracker(create_tracker(), run, frames=frames, realtime=realtime)
            aucs.append(compute_auc(trajectory.forward_fill_boxes(), run.ground_truth))
    return whole, float(np.mean(aucs))
