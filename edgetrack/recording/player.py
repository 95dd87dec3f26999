"""Replays a recording through MultiTracker, and compares the results."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import structs

from edgetrack.core.box import Box
from edgetrack.core.result import State
from edgetrack.imaging.codecs import decode_image
from edgetrack.multitarget.commands import execute_command
from edgetrack.multitarget.multi_tracker import MultiTracker
from edgetrack.protocol.messages import JsonObject, TargetState
from edgetrack.recording.format import (
    CommandEntry,
    FrameEntry,
    HeaderEntry,
    list_segments,
    read_entries,
)
from edgetrack.sources.source import Frame

RUN_PAUSE_SECONDS = 2.0  # runs share no clock, and may be days apart


@dataclass
class RecordedRun:
    """One start of the daemon."""

    header: HeaderEntry
    multi_tracker: MultiTracker
    next_number: int = 0
    gap_count: int = 0  # runs of missing entries, including at the start

    def replay_entry(self, entry: FrameEntry | CommandEntry, data: bytes) -> "ReplayedFrame | None":
        multi_tracker = self.multi_tracker
        self.gap_count += entry.number != self.next_number
        self.next_number = entry.number + 1
        multi_tracker.next_id = max(multi_tracker.next_id, entry.next_id)
        if isinstance(entry, CommandEntry):
            with suppress(ValueError):  # its frame or its target is in a gap
                execute_command(multi_tracker, entry.request, data)
            return None
        frame = Frame(decode_image(data), entry.frame, entry.captured_ns, entry.time)
        replayed = tuple(multi_tracker.track_frame(frame))
        if self.gap_count:
            self._resynchronize_targets(entry.targets, {state.id for state in replayed})
        return ReplayedFrame(self, frame, entry.targets, replayed)

    def _resynchronize_targets(
        self, recorded: tuple[TargetState, ...], replayed_ids: set[int]
    ) -> None:
        """Compensate for missing commands: a target restarts from its recorded box."""
        self.multi_tracker.remove_targets(*replayed_ids - {state.id for state in recorded})
        known_ids = {target.id for target in self.multi_tracker}
        for state in recorded:
            if state.id not in known_ids and state.box and state.state is State.TRACKING:
                with suppress(ValueError):  # the box is outside the frame
                    self.multi_tracker.add_target(state.box, id=state.id, name=state.name)
                    self.multi_tracker.targets[state.id].evidence.label = state.label


class ReplayedFrame(NamedTuple):
    run: RecordedRun
    frame: Frame
    recorded: tuple[TargetState, ...]
    replayed: tuple[TargetState, ...]


class RecordingClock:
    """The times of a recording's frames in a video. Gaps within a run keep their length."""

    def __init__(self) -> None:
        self._run_id: str | None = None
        self._offset, self._time = 0.0, -RUN_PAUSE_SECONDS

    def get_video_time(self, run_id: str, captured_ns: int) -> float:
        if run_id != self._run_id:
            self._run_id, self._offset = run_id, self._time + RUN_PAUSE_SECONDS - captured_ns / 1e9
        self._time = captured_ns / 1e9 + self._offset
        return self._time


def is_recording(path: Path) -> bool:
    return path.is_dir() and bool(list_segments(path))


def replay_recording(
    directory: Path,
    start: datetime | float | None = None,
    end: datetime | float | None = None,
    **config_overrides: Any,
) -> Iterator[ReplayedFrame]:
    """Replay with the recorded TrackingConfig, except for `config_overrides`.

    `start` and `end` are dates, or seconds after the first frame. Skipped entries are a gap.
    """
    run: RecordedRun | None = None
    first_time, is_in_range = None, start is None
    for segment in list_segments(directory):
        with suppress(FileNotFoundError):  # a running daemon has evicted the segment
            for entry, data in read_entries(segment):
                if isinstance(entry, HeaderEntry):
                    if not run or run.header.run != entry.run:
                        config = structs.replace(entry.config, **config_overrides)
                        run = RecordedRun(entry, MultiTracker(config))
                    continue
                if not run:
                    raise ValueError(f"{segment} does not start with a header entry")
                if isinstance(entry, FrameEntry):
                    first_time = entry.time if first_time is None else first_time
                    is_in_range = (
                        start is None or entry.time >= resolve_time(start, first_time)
                    ) and (end is None or entry.time < resolve_time(end, first_time))
                if is_in_range and (replayed_frame := run.replay_entry(entry, data)):
                    yield replayed_frame


def resolve_time(value: datetime | float, first_time: float) -> float:
    return value.timestamp() if isinstance(value, datetime) else first_time + value


@dataclass
class ReplayComparison:
    """The differences between one run's replay and its recorded results."""

    run: RecordedRun
    frame_count: int = 0
    identical_frame_count: int = 0
    recorded_box_count: int = 0
    replayed_box_count: int = 0
    _iou_sum: float = 0
    _pair_count: int = 0

    def add_frame(self, frame: ReplayedFrame) -> None:
        self.frame_count += 1
        self.identical_frame_count += get_results(frame.recorded) == get_results(frame.replayed)
        recorded, replayed = get_boxes_by_id(frame.recorded), get_boxes_by_id(frame.replayed)
        self.recorded_box_count += len(recorded)
        self.replayed_box_count += len(replayed)
        self._iou_sum += sum(recorded[id].iou(replayed[id]) for id in recorded.keys() & replayed)
        self._pair_count += len(recorded | replayed)

    def get_summary(self) -> JsonObject:
        return {
            "camera": self.run.header.camera,
            "run": self.run.header.run,
            "lossless": self.run.header.lossless,
            "gaps": self.run.gap_count,
            "frames": self.frame_count,
            "identical_frames": self.identical_frame_count,
            "recorded_boxes": self.recorded_box_count,
            "replayed_boxes": self.replayed_box_count,
            "overlap": round(self._iou_sum / self._pair_count, 4) if self._pair_count else None,
        }


def get_results(states: Iterable[TargetState]) -> list[tuple[object, ...]]:
    """Return the fields that tracking determines, without those that are derived from them."""
    return [(s.id, s.name, s.label, s.state, s.box, s.confidence, s.velocity) for s in states]


def get_boxes_by_id(states: Iterable[TargetState]) -> dict[int, Box]:
    return {state.id: state.box for state in states if state.box}
