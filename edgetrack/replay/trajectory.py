"""Runs any tracker over a sequence, and records its results."""

import math
import time
from array import array
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from edgetrack.core.array_types import Image
from edgetrack.core.box import Box
from edgetrack.core.result import Result, State
from edgetrack.replay.sequence import AnnotatedSequence, Boxes, as_box
from edgetrack.replay.single_target import SingleTargetTracker

NO_BOX = (math.nan,) * 4

FrameCallback = Callable[[int, Image, Result], None]


class AnyTracker(Protocol):
    def init(self, frame: Image, box: Box, /) -> Any: ...

    def update(self, frame: Image, /) -> Result | tuple[bool, Any]:
        """A Result, or `(found, box)` as OpenCV's trackers give."""


class RealtimeConfig(NamedTuple):
    """Simulates a live camera, and a computer `latency_multiplier` times slower than this one."""

    fps: float
    latency_multiplier: float = 1.0


@dataclass(frozen=True, eq=False)
class Trajectory:
    """A row for each frame. The first is the box that the tracker was given."""

    boxes: Boxes  # NaN while lost
    confidence: NDArray[np.float64]  # NaN if unknown
    is_uncertain: NDArray[np.bool_]  # there is a box, but the state is not `tracking`
    seconds: NDArray[np.float64]  # NaN if unknown, or the frame was dropped
    bounds: Box  # the frame, from the pixel that the dataset calls 0
    dropped_count: int = 0

    def __len__(self) -> int:
        return len(self.boxes)

    @property
    def has_box(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.boxes[:, 0])

    def get_box(self, index: int) -> Box | None:
        return as_box(self.boxes[index])

    def get_result(self, index: int) -> Result:
        box, confidence = self.get_box(index), float(self.confidence[index])
        state = State.UNCERTAIN if self.is_uncertain[index] else State.TRACKING
        return Result(state if box else State.LOST, box, confidence)

    def forward_fill_boxes(self) -> Boxes:
        """The boxes, with the last one repeated wherever there is none."""
        return self.boxes[np.maximum.accumulate(np.arange(len(self)) * self.has_box)]


def run_tracker(
    tracker: AnyTracker,
    sequence: AnnotatedSequence,
    *,
    frames: Iterable[Image] | None = None,
    realtime: RealtimeConfig | None = None,
    on_frame: FrameCallback | None = None,
    clock: Callable[[], float] | None = None,
) -> Trajectory:
    """Initialize on the first ground-truth box and never restart.

    `frames` are the sequence's, if already decoded. The default `clock` counts this thread's
    CPU time, which other jobs hardly disturb.
    """
    if clock is None and isinstance(tracker, SingleTargetTracker):
        clock = tracker.get_cpu_seconds
    clock = clock or time.thread_time
    initial_box = Box(*sequence.ground_truth[0].tolist())
    current = pending = Result(State.TRACKING, initial_box, 1.0)
    ready_time, dropped_count = 0.0, 0  # when `pending` is available, in frame intervals
    rows = array("d")
    for index, frame in enumerate(sequence.read_frames() if frames is None else frames):
        seconds = math.nan
        if index == 0:
            bounds = Box(-sequence.origin, -sequence.origin, frame.shape[1], frame.shape[0])
            start_time = clock()
            tracker.init(frame, initial_box)
            seconds = clock() - start_time
        elif ready_time >= index + 1:  # still busy when a newer frame arrives
            dropped_count += 1
        else:
            current = pending
            start_time = clock()
            output = tracker.update(frame)
            seconds = clock() - start_time
            pending = convert_to_result(output)
            if realtime:
                latency = seconds * realtime.latency_multiplier * realtime.fps
                ready_time = max(ready_time, index) + latency
        if ready_time <= index + 1:
            current = pending
        is_uncertain = current.state is State.UNCERTAIN
        rows.extend((*(current.box or NO_BOX), current.confidence, is_uncertain, seconds))
        if on_frame:
            on_frame(index, frame, current)
    table = np.array(rows).reshape(-1, 7)
    confidence, uncertain, durations = table[:, 4:].T
    return Trajectory(table[:, :4], confidence, uncertain == 1, durations, bounds, dropped_count)


def convert_to_result(output: Any) -> Result:
    match output:
        case Result():
            return output
        case (found, _) if not found:
            return Result(State.LOST, None, 0.0)
        case (_, box) if np.shape(box) == (4,):
            return Result(State.TRACKING, Box(*map(float, box)), 1.0)
    raise ValueError(f"update() must return (found, (x, y, w, h)), not {output!r:.80}")
