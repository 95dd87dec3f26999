"""Tracks targets from their keyframes, in both directions."""

from collections.abc import Iterable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgetrack.core.array_types import Image
from edgetrack.core.box import Box
from edgetrack.core.result import State
from edgetrack.multitarget.config import MIN_HISTORY_MB, TrackingConfig
from edgetrack.multitarget.multi_tracker import MultiTracker
from edgetrack.offline.keyframes import Keyframe, show_progress
from edgetrack.protocol.messages import TargetState
from edgetrack.sources.frame_reader import FileFrame
from edgetrack.sources.prefetch import prefetch_frames
from edgetrack.sources.seekable_reader import SeekableReader
from edgetrack.sources.source import Frame

STATES = (None, State.LOST, State.UNCERTAIN, State.TRACKING)  # by code; None is not yet tracked


class TrackedFrame(NamedTuple):
    number: int
    time: float
    states: list[TargetState]  # in order of id
    image: Image | None  # None if no output needs it
    video_time: float  # in a video that is written of the frames


class StateTable:
    """One target's state in each frame, in 41 bytes a frame."""

    def __init__(self, frame_count: int) -> None:
        self.codes: NDArray[np.uint8] = np.zeros(frame_count, np.uint8)
        self._values = np.zeros((frame_count, 5))

    def set_state(self, index: int, state: TargetState) -> None:
        self.codes[index] = STATES.index(state.state)
        self._values[index] = *(state.box or (0, 0, 0, 0)), state.confidence

    def get_state(self, index: int, id: int, name: str | None) -> TargetState | None:
        if (state := STATES[self.codes[index]]) is None:
            return None
        *box, confidence = self._values[index].tolist()
        return TargetState(id, name, state, None if state is State.LOST else Box(*box), confidence)


class TrackingPass:
    """One traversal of the frames in either direction. Each keyframe takes effect at its frame."""

    def __init__(self, keyframes: Iterable[Keyframe]) -> None:
        self.keyframes = list(keyframes)
        self._started: dict[int, Keyframe] = {}  # by target id
        self._multi_tracker = MultiTracker(TrackingConfig(history_mb=MIN_HISTORY_MB))
        self._step_counter = count()
        self._start_time: float | None = None

    def remove_keyframe(self, keyframe: Keyframe) -> None:
        self.keyframes.remove(keyframe)
        if self._started.get(keyframe.id) is keyframe:
            self._multi_tracker.remove_targets(self._started.pop(keyframe.id).id)

    def track_frame(self, index: int, file_frame: FileFrame) -> dict[Keyframe, TargetState]:
        if self._start_time is None:
            self._start_time = file_frame.time
        time = abs(file_frame.time - self._start_time)  # increases in a backward pass too
        frame = Frame(file_frame.image, next(self._step_counter), round(time * 1e9), time)
        multi_tracker = self._multi_tracker
        due = [keyframe for keyframe in self.keyframes if keyframe.frame == index]
        if file_frame.is_damaged and not due:  # the image is another frame's
            return {
                keyframe: TargetState(id, keyframe.name, State.LOST, None, 0.0)
                for id, keyframe in self._started.items()
            }
        for keyframe in due:
            multi_tracker.remove_targets(keyframe.id)
            self._started[keyframe.id] = keyframe
            if isinstance(keyframe.source, bytes):
                multi_tracker.load_target(keyframe.source, id=keyframe.id, name=keyframe.name)
        states = multi_tracker.track_frame(frame)
        for keyframe in due:
            if isinstance(keyframe.source, Box):
                box, id, name = keyframe.source, keyframe.id, keyframe.name
                states.append(multi_tracker.add_target(box, id=id, name=name))
        return {self._started[state.id]: state for state in states}


def track_video(reader: SeekableReader, keyframes: list[Keyframe]) -> Iterator[TrackedFrame]:
    """Every frame in order, with every target. `reader` is indexed up to the last keyframe."""
    earlier_states = _track_backward(reader, keyframes)
    forward = TrackingPass(keyframes)
    frames = prefetch_frames(reader.sequential_reader.read_frames())
    for index, frame in enumerate(show_progress(frames, "tracking", reader.estimate_length())):
        states = list(forward.track_frame(index, frame).values())
        for keyframe, table in earlier_states.items():
            if index < keyframe.frame:
                states += filter(None, [table.get_state(index, keyframe.id, keyframe.name)])
        video_time = reader.sequential_reader.get_playback_time(frame.time)
        states.sort(key=lambda state: state.id)
        yield TrackedFrame(index, frame.time, states, frame.image, video_time)


def _track_backward(
    reader: SeekableReader, keyframes: list[Keyframe]
) -> dict[Keyframe, StateTable]:
    """The states before each target's first keyframe."""
    first = {keyframe.id: keyframe for keyframe in sorted(keyframes, key=lambda k: -k.frame)}
    tables = {k: StateTable(k.frame + 1) for k in first.values() if k.frame}
    if tables:
        backward, start = TrackingPass(tables), max(keyframe.frame for keyframe in tables)
        frames = show_progress(
            prefetch_frames(reader.read_frames(start, -1)), "backwards", start + 1
        )
        for index, frame in zip(range(start, -1, -1), frames, strict=True):
            for keyframe, state in backward.track_frame(index, frame).items():
                tables[keyframe].set_state(index, state)
    return tables
