"""Interactive tracking: keyframes are edited, and only what they affect is tracked again."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, pairwise, repeat

import numpy as np
from numpy.typing import NDArray

from edgetrack.core.array_types import Image
from edgetrack.core.box import Box
from edgetrack.core.result import State
from edgetrack.core.validation import parse_name
from edgetrack.multitarget.target import round_box
from edgetrack.offline.keyframes import Keyframe
from edgetrack.offline.tracking import StateTable, TrackedFrame, TrackingPass
from edgetrack.protocol.limits import MAX_TARGET_COUNT
from edgetrack.protocol.messages import TargetState
from edgetrack.sources.frame_reader import FileFrame
from edgetrack.sources.seekable_reader import SeekableReader
from edgetrack.tracking.tracker import Tracker

MAX_UNDO_COUNT = 100


@dataclass(frozen=True)
class EditedTarget:
    name: str | None
    tables: dict[Keyframe, StateTable]  # the states tracked from each keyframe


@dataclass(eq=False)
class PausedPass:
    tracking: TrackingPass
    frames: Iterator[FileFrame]
    next_index: int
    step: int


class Session:
    """For one thread at a time. `reader` is fully indexed."""

    def __init__(self, reader: SeekableReader) -> None:
        self.reader = reader
        self.targets: dict[int, EditedTarget] = {}
        self.undo_stack: list[dict[int, EditedTarget]] = []
        self._ranges: dict[Keyframe, range] = {}  # the frames that each keyframe determines
        self._passes: list[PausedPass] = []
        self._is_scheduled = True

    def set_keyframe(
        self, frame: int, source: Box | bytes, id: int | None = None, name: str | None = None
    ) -> None:
        """Correct target `id` from `frame` on, or add a target with this `name`."""
        if id is None and len(self.targets) == MAX_TARGET_COUNT:
            raise ValueError(f"at most {MAX_TARGET_COUNT} targets can be tracked: remove one first")
        target = (
            EditedTarget(self._make_unique_name(name), {}) if id is None else self._get_target(id)
        )
        id = id or max(self.targets, default=0) + 1
        table = StateTable(len(self.reader))
        if isinstance(source, Box):
            table.set_state(frame, TargetState(id, None, State.TRACKING, round_box(source), 1.0))
        tables = {k: other for k, other in target.tables.items() if k.frame != frame}
        self._edit_target(id, target.name, tables | {Keyframe(id, None, frame, source): table})

    def remove_keyframes(self, id: int, frame: int | None = None) -> None:
        """The one at `frame`, or all. A target is removed with its last keyframe."""
        target = self._get_target(id)
        tables = {k: table for k, table in target.tables.items() if frame not in (None, k.frame)}
        self._edit_target(id, target.name, tables)

    def rename_target(self, id: int, name: str | None) -> None:
        if name and any(other != id and t.name == name for other, t in self.targets.items()):
            raise ValueError(f"another target already has the name {name!r}")
        self._edit_target(id, name, self._get_target(id).tables)

    def save_target(self, id: int, frame: int) -> bytes:
        """Serialize the selection that determines `frame`: a tracked box may be wrong."""
        keyframe = next(k for k in self._get_target(id).tables if frame in self._ranges[k])
        if isinstance(keyframe.source, bytes):
            return keyframe.source
        tracker = Tracker()
        tracker.init(next(self.reader.read_frames(keyframe.frame)).image, keyframe.source)
        return tracker.to_bytes()

    def undo_edit(self) -> None:
        if self.undo_stack:
            self._set_targets(self.undo_stack.pop())

    def track_next_frame(self) -> tuple[int, Image] | None:
        """Return the frame that was tracked, or None if none is left."""
        if not self._is_scheduled:
            self._schedule_passes()
        if not self._passes:
            return None
        current = min(self._passes, key=lambda each: (-each.step, each.next_index))
        index = current.next_index
        try:
            frame = next(current.frames)
            for keyframe, state in current.tracking.track_frame(index, frame).items():
                if (index >= keyframe.frame) == (current.step > 0):
                    self.targets[keyframe.id].tables[keyframe].set_state(index, state)
        except (ValueError, OSError, StopIteration) as error:
            self._passes.remove(current)
            self._is_scheduled = False
            raise OSError(
                f"frame {index} of {self.reader.path}: {str(error) or 'missing'}"
            ) from None
        current.next_index += current.step
        self._prune_passes()
        return index, frame.image

    def get_states(self, index: int) -> list[TargetState]:
        """Of the targets that have been tracked in this frame."""
        states = (
            target.tables[keyframe].get_state(index, id, target.name)
            for id, target in self.targets.items()
            for keyframe in target.tables
            if index in self._ranges[keyframe]
        )
        return list(filter(None, states))

    def get_state_codes(self, id: int) -> NDArray[np.uint8]:
        """An index into tracking.STATES for each frame."""
        tables = self.targets[id].tables.items()
        return np.concatenate(
            [table.codes[self._ranges[k].start : self._ranges[k].stop] for k, table in tables]
        )

    def read_tracked_frames(self, with_images: bool) -> Iterator[TrackedFrame]:
        images = self.reader.sequential_reader if with_images else repeat(None)
        for index, (time, image) in enumerate(zip(self.reader.times, images, strict=False)):
            video_time = self.reader.sequential_reader.get_playback_time(time)
            yield TrackedFrame(index, time, self.get_states(index), image, video_time)

    def _get_target(self, id: int) -> EditedTarget:
        if id not in self.targets:
            raise ValueError(f"no target has the id {id}")
        return self.targets[id]

    def _make_unique_name(self, name: str | None) -> str | None:
        names = {target.name for target in self.targets.values()}
        candidates = (name if number == 1 else f"{name} {number}" for number in count(1))
        return name and parse_name(next(each for each in candidates if each not in names))

    def _edit_target(self, id: int, name: str | None, tables: dict[Keyframe, StateTable]) -> None:
        self.undo_stack = [*self.undo_stack, self.targets][-MAX_UNDO_COUNT:]
        target = EditedTarget(name, dict(sorted(tables.items(), key=lambda item: item[0].frame)))
        targets = sorted((self.targets | {id: target}).items())
        self._set_targets({key: each for key, each in targets if each.tables})

    def _set_targets(self, targets: dict[int, EditedTarget]) -> None:
        self.targets, self._ranges, self._is_scheduled = targets, {}, False
        for target in targets.values():
            edges = [0, *(keyframe.frame for keyframe in list(target.tables)[1:]), len(self.reader)]
            for keyframe, (start, stop) in zip(target.tables, pairwise(edges), strict=True):
                self._ranges[keyframe] = range(start, stop)
        self._prune_passes()

    def _prune_passes(self) -> None:
        """Stop tracking from the keyframes that determine no further frame."""
        for each in self._passes:
            for keyframe in list(each.tracking.keyframes):
                frames = self._ranges.get(keyframe)
                if not frames or (
                    each.next_index >= frames.stop if each.step > 0 else each.next_index < frames[0]
                ):
                    each.tracking.remove_keyframe(keyframe)
        self._passes = [each for each in self._passes if each.tracking.keyframes]

    def _schedule_passes(self) -> None:
        """Add a pass in each direction for the untracked frames that no paused pass will reach."""
        self._is_scheduled = True
        for step in 1, -1:
            covered = {k for p in self._passes if p.step == step for k in p.tracking.keyframes}
            keyframes = []
            for keyframe, frames in self._ranges.items():
                codes = self.targets[keyframe.id].tables[keyframe].codes
                start, stop = (
                    (keyframe.frame, frames.stop) if step > 0 else (frames[0], keyframe.frame)
                )
                if keyframe not in covered and not codes[start:stop].all():
                    keyframes.append(keyframe)
            if keyframes:
                start = step * min(step * keyframe.frame for keyframe in keyframes)
                source = self.reader.read_frames(start, step)
                self._passes.append(PausedPass(TrackingPass(keyframes), source, start, step))
