"""The states that a daemon published, from its recording."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from edgetrack.imaging.codecs import decode_image
from edgetrack.offline.tracking import TrackedFrame
from edgetrack.recording.format import FrameEntry, list_segments, read_entries


def read_recorded_frames(directory: Path, with_images: bool) -> Iterator[TrackedFrame]:
    for segment in list_segments(directory):
        with suppress(FileNotFoundError):  # a running daemon has evicted the segment
            for entry, data in read_entries(segment):
                if isinstance(entry, FrameEntry):
                    image = decode_image(data) if with_images else None
                    time = round(entry.time, 4)  # as it was published
                    yield TrackedFrame(entry.frame, time, list(entry.targets), image)
