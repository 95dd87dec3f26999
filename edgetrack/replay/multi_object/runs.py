"""Tracks every object from its first label: in one MultiTracker, or each in its own tracker."""

import time
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from edgetrack.core.array_types import Image
from edgetrack.core.box import Box
from edgetrack.multitarget.config import MIN_HISTORY_MB, TrackingConfig
from edgetrack.multitarget.multi_tracker import MultiTracker
from edgetrack.replay.multi_object.clips import MAX_OBJECT_COUNT, InitialBox
from edgetrack.replay.multi_object.tracks import Tracks
from edgetrack.replay.sequence import AnnotatedSequence
from edgetrack.replay.tracker_spec import TrackerSpec
from edgetrack.replay.trajectory import AnyTracker, convert_to_result

TargetResult = tuple[int, Box | None, float]  # the id, the box and the confidence


class JointTrackers:
    def __init__(self, spec: TrackerSpec) -> None:
        config = TrackingConfig(spec.name, spec.settings, history_mb=MIN_HISTORY_MB)
        self._targets = MultiTracker(config, thread_count=1, max_target_count=MAX_OBJECT_COUNT)

    def add_target(self, id: int, image: Image, box: Box) -> None:
        self._targets.add_target(box, id=id)

    def remove_target(self, id: int) -> None:
        self._targets.remove_targets(id)

    def track_targets(self, image: Image, time: float) -> Iterator[TargetResult]:
        return ((s.id, s.box, s.confidence) for s in self._targets.update(image, time))


class IndependentTrackers:
    def __init__(self, spec: TrackerSpec) -> None:
        self._create_tracker = (
            spec.create_builtin_tracker if spec.is_builtin else spec.create_tracker
        )
        self._trackers: dict[int, AnyTracker] = {}

    def add_target(self, id: int, image: Image, box: Box) -> None:
        self._trackers[id] = self._create_tracker()
        self._trackers[id].init(image, box)

    def remove_target(self, id: int) -> None:
        del self._trackers[id]

    def track_targets(self, image: Image, time: float) -> Iterator[TargetResult]:
        for id, tracker in list(self._trackers.items()):
            result = convert_to_result(tracker.update(image))
            yield id, result.box, round(result.confidence, 3)


class RunResult(NamedTuple):
    tracks: Tracks
    cpu_seconds: float  # of tracking, without decoding


def track_objects(
    video: AnnotatedSequence,
    spec: TrackerSpec,
    is_joint: bool,
    initial_boxes: tuple[InitialBox, ...],
    fps: float,
    max_lost_seconds: float,
) -> RunResult:
    """No label tells a tracker that its object has left: it ends only by `max_lost_seconds`."""
    trackers = JointTrackers(spec) if is_joint else IndependentTrackers(spec)
    boxes_by_frame = defaultdict(list)
    for index, id, box in initial_boxes:
        boxes_by_frame[index].append((id, box))
    rows, cpu_seconds = [], 0.0
    seen_indices: dict[int, int] = {}
    for index, image in enumerate(video.read_frames()):
        start_time = time.thread_time()
        results = list(trackers.track_targets(image, index / fps))
        for id, box in boxes_by_frame[index]:
            trackers.add_target(id, image, box)
            results.append((id, box, 1.0))
        cpu_seconds += time.thread_time() - start_time
        for id, result_box, confidence in results:
            if result_box:
                seen_indices[id] = index
                # Rounded as in a file, so that scoring the file gives the same result.
                rows.append((index, id, *(round(value, 2) for value in result_box), confidence))
            elif index - seen_indices[id] > max_lost_seconds * fps:
                trackers.remove_target(id)
    return RunResult(Tracks.from_rows(rows), cpu_seconds)
