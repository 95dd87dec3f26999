"""A file played at its own timestamps, like a camera."""

import logging
import math
import time
from collections.abc import Generator, Iterable, Iterator

from edgetrack.sources.frame_reader import FileFrame, FrameReader
from edgetrack.sources.settings import SourceSettings
from edgetrack.sources.source import CapturedImage
from edgetrack.sources.transform import transform_image

log = logging.getLogger(__name__)

MAX_SLEEP_SECONDS = 5.0


class FileSource:
    live = False

    def __init__(self, name: str, reader: FrameReader, settings: SourceSettings) -> None:
        self.name = name
        self.frame_interval = 1 / (settings.fps or reader.fps)
        self._reader, self._settings = reader, settings

    def read_images(self) -> Generator[CapturedImage | None, None, None]:
        return throttle_frames(self._read_frames(), self._settings, self.frame_interval)

    def _read_frames(self) -> Iterator[FileFrame]:
        yield from self._reader.read_frames()
        while self._settings.loop:
            yield from self._reader.read_frames()


def throttle_frames(
    frames: Iterable[FileFrame],
    settings: SourceSettings,
    frame_interval: float,
    max_gap: float = math.inf,
) -> Generator[CapturedImage | None, None, None]:
    """Yield each frame at its timestamp, or every `frame_interval` if `settings.fps` is set.

    A gap of more than `max_gap` seconds is skipped.
    """
    deadline, previous_time, damaged_count = -float("inf"), 0.0, 0
    for frame in frames:
        interval, previous_time = frame.time - previous_time, frame.time
        if settings.fps or not 0 < interval <= max_gap:  # the time restarts at each loop
            interval = frame_interval
        elif interval > frame_interval + MAX_SLEEP_SECONDS:
            log.info("the video has a gap of %.0f s; the fps setting plays it without", interval)
        deadline += interval
        if frame.is_damaged:
            damaged_count += 1
            continue
        image = transform_image(frame.image, settings)
        if deadline < (now := time.monotonic()) - interval:
            deadline = now  # after a delay, continue from here instead of catching up
        while deadline - time.monotonic() > MAX_SLEEP_SECONDS:
            time.sleep(MAX_SLEEP_SECONDS)
            yield None
        time.sleep(max(deadline - time.monotonic(), 0))
        yield CapturedImage(image, time.monotonic_ns(), damaged_count)
        damaged_count = 0
        # Let the consumer run first: decoding would compete for its core and the GIL.
        time.sleep(max(deadline + min(interval, frame_interval) - time.monotonic(), 0) / 8)
