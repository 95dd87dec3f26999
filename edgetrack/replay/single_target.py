"""OpenCV's interface over MultiTracker, so that `replay` runs the daemon's frame step."""

import time
from collections.abc import Iterable
from typing import Any

from edgetrack.core.array_types import Image
from edgetrack.core.box import Box
from edgetrack.core.result import Result, State
from edgetrack.multitarget.config import MIN_HISTORY_MB, TrackingConfig
from edgetrack.multitarget.multi_tracker import DEFAULT_FPS, MultiTracker
from edgetrack.multitarget.target import Target
from edgetrack.sources.source import Frame
from edgetrack.tracking.tracker import Tracker


class TimedTracker(Tracker):
    """Counts its own CPU time. MultiTracker's is left out, as a peer's time has no such part."""

    cpu_seconds = 0.0

    def init(self, frame: Image, box: Iterable[float]) -> Box:
        return self._call_timed(super().init, frame, box)

    def locate(self, frame: Image) -> Result:
        return self._call_timed(super().locate, frame)

    def learn(self) -> None:
        self._call_timed(super().learn)

    def _call_timed(self, method: Any, *arguments: Any) -> Any:
        offset = self.cpu_seconds - time.thread_time()  # a nested call is not counted twice
        output = method(*arguments)
        self.cpu_seconds = offset + time.thread_time()
        return output


class SingleTargetTracker:
    """Unlike a published state, its results are not rounded."""

    def __init__(self, name: str, settings: dict[str, Any]) -> None:
        self.tracker = TimedTracker(name, **settings)
        self._target = Target(self.tracker)
        self._multi_tracker = MultiTracker(TrackingConfig(history_mb=MIN_HISTORY_MB))

    def init(self, image: Image, box: Box) -> None:
        frame = _make_frame(image, 0)
        self._multi_tracker.learn(frame)
        self._target.record_result(Result(State.TRACKING, self.tracker.init(image, box), 1), frame)
        self._multi_tracker.insert_target(self._target)

    def update(self, image: Image) -> Result:
        frame = _make_frame(image, self._target.frame_index + 1)
        self._multi_tracker.locate(frame)
        self._multi_tracker.learn(frame)
        return self._target.result

    def get_cpu_seconds(self) -> float:
        return self.tracker.cpu_seconds


def _make_frame(image: Image, index: int) -> Frame:
    return Frame(image, index, round(index * 1e9 / DEFAULT_FPS), index / DEFAULT_FPS)
