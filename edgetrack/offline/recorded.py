"""The states that a daemon published, from its recording."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from edgetrack.imaging.codecs import decode_image
from edgetrack.offline.tracking import TrackedFrame
from edgetrack.protocol.rows import RunRenumbering
from edgetrack.recording.format import FrameEntry, HeaderEntry, list_segments, read_entries
from edgetrack.recording.player import RecordingClock

log = logging.getLogger(__name__)


def read_recorded_frames(directory: Path, with_images: bool) -> Iterator[TrackedFrame]:
    renumbering, clock = RunRenumbering(), RecordingClock()
    run_id, next_number, missing_count, frame = "", None, 0, None
    for segment in list_segments(directory):
        with suppress(FileNotFoundError):  # a running daemon has evicted the segment
            for entry, data in read_entries(segment):
                if isinstance(entry, HeaderEntry):
                    run_id, next_number = entry.run, next_number if entry.run == run_id else None
                    continue
                missing_count += entry.number - (next_number or entry.number)
                next_number = entry.number + 1
                if isinstance(entry, FrameEntry):
                    frame, states = renumbering.renumber_frame(run_id, entry.frame, entry.targets)
                    time = round(entry.time, 4)  # as it was published
                    image = decode_image(data) if with_images else None
                    video_time = clock.get_video_time(run_id, entry.captured_ns)
                    yield TrackedFrame(frame, time, states, image, video_time)
    if frame is None:
        raise ValueError(f"{directory} contains no complete frame")
    if missing_count:
        log.warning("%s lacks %d entries, which were skipped or damaged", directory, missing_count)
