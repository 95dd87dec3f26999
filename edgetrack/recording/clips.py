"""Writes a video clip around each event, on threads for which the frame loop never waits."""

import itertools
import logging
import os
import threading
import time
from collections import deque
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from edgetrack.core.files import read_bytes_limited
from edgetrack.imaging.codecs import decode_image, encode_jpeg
from edgetrack.imaging.drawing import VideoWriter
from edgetrack.protocol.messages import Event, RecordingStatus
from edgetrack.recording.quota import DiskQuota
from edgetrack.recording.work_queue import WorkQueue
from edgetrack.sources.settings import DEFAULT_FPS
from edgetrack.sources.source import Frame

log = logging.getLogger(__name__)

CLIP_PATTERN = "[0-9]" * 8 + "T" + "[0-9]" * 6 + "Z-" + "[0-9]" * 6 + "-*.mp4"
INCOMPLETE_PREFIX = ".incomplete-"
SYNC_SECONDS = 1.0
END_OF_CLIP = object()
MAX_CLIP_SECONDS = 120.0  # continuous events start another clip
MAX_RAW_FRAME_COUNT = 8
MAX_BUFFER_BYTES = 32 << 20  # of JPEGs before an event; twice as many may await the encoder
MAX_HEADER_BYTES = 16 << 10  # before an MP4's first fragment
UNFLUSHED_BYTES = 512 << 10  # an allowance for the encoder's and the muxer's buffers


class BufferedFrame(NamedTuple):
    time: float  # monotonic seconds
    jpeg: bytes


class ClipRecorder:
    """Frames are buffered as JPEGs, so that H.264 is encoded only when there is an event."""

    def __init__(
        self, directory: Path, max_mb: float, seconds_before: float, seconds_after: float
    ) -> None:
        for path in directory.glob(INCOMPLETE_PREFIX + CLIP_PATTERN):
            try:
                if clip_path := finish_clip(path):
                    log.info("recovered %s, up to where it was interrupted", clip_path)
            except OSError as error:
                log.warning("skipping %s: %s", path, error.strerror)
        self._quota = DiskQuota(directory, sorted(directory.glob(CLIP_PATTERN)), int(max_mb * 1e6))
        self._seconds_before, self._seconds_after = seconds_before, seconds_after
        self._input = WorkQueue[Frame | tuple[float, Event]](MAX_RAW_FRAME_COUNT)
        # Each clip is its first event, its frames, and END_OF_CLIP.
        self._output = WorkQueue[Any](2 * MAX_BUFFER_BYTES)
        self._error = ""

    def add_frame(self, frame: Frame) -> None:
        self._input.put(frame, 1)

    def add_event(self, event: Event) -> None:
        self._input.put((time.monotonic(), event))

    def get_status(self) -> RecordingStatus:
        skipped_count = self._input.skipped_count + self._output.skipped_count
        return RecordingStatus(self._quota.total_bytes, skipped_count, self._error)

    def buffer_frames(self, stop_event: threading.Event) -> None:
        """The first worker: keep the recent frames, and forward those around an event."""
        frames: deque[BufferedFrame] = deque()
        start_time, end_time, is_open = 0.0, 0.0, False
        for item in self._input.get_items(stop_event):
            if isinstance(item, Frame):
                now, event = item.captured_ns / 1e9, None
            else:
                now, event = item or (time.monotonic(), None)
            if is_open and (now > end_time or (event and now - start_time > MAX_CLIP_SECONDS)):
                self._output.put(END_OF_CLIP)
                is_open = False
            if isinstance(item, Frame):
                frames.append(BufferedFrame(now, encode_jpeg(item.image)))
                if is_open:
                    self._output.put(frames[-1], len(frames[-1].jpeg))
                while frames and (
                    frames[0].time < now - self._seconds_before
                    or len(frames) * len(frames[-1].jpeg) > MAX_BUFFER_BYTES
                ):
                    frames.popleft()
            elif event:
                end_time = now + self._seconds_after
                if not is_open:
                    start_time, is_open = now, True
                    self._output.put(event)
                    for frame in frames:
                        self._output.put(frame, len(frame.jpeg))

    def encode_clips(self, stop_event: threading.Event) -> None:
        """The second worker: write the forwarded frames."""
        items = filter(None, self._output.get_items(stop_event))
        for event in items:
            if isinstance(event, Event):  # anything else is the rest of a failed clip
                try:
                    self._write_clip(event, iter(items.__next__, END_OF_CLIP))
                    self._error = ""
                except OSError as error:
                    if not self._error:
                        log.warning("cannot write a complete clip: %s", error)
                    self._error = str(error)

    def _write_clip(self, event: Event, frames: Iterable[BufferedFrame]) -> None:
        timestamp = datetime.fromtimestamp(event.time, UTC)
        name = f"{timestamp:%Y%m%dT%H%M%SZ}-{event.number % 10**6:06d}-{event.kind}.mp4"
        path, first_time = self._quota.directory / (INCOMPLETE_PREFIX + name), None
        sync_time = time.monotonic() + SYNC_SECONDS
        self._quota.refresh_sizes()
        try:
            with VideoWriter(path, DEFAULT_FPS) as writer:
                for frame in frames:
                    size = path.stat().st_size if path.exists() else 0
                    self._quota.reserve_space(size + UNFLUSHED_BYTES + len(frame.jpeg))
                    first_time = first_time or frame.time
                    writer.write(
                        decode_image(frame.jpeg, force_color=True), frame.time - first_time
                    )
                    if time.monotonic() >= sync_time:
                        sync_file(path)
                        sync_time = time.monotonic() + SYNC_SECONDS
        finally:
            # A clip that reached the quota or a full disk is short but playable.
            if path.exists() and (clip_path := finish_clip(path)):
                self._quota.update_size(clip_path)


def sync_file(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file)


def finish_clip(path: Path) -> Path | None:
    """Give an incomplete clip a final name that no file has, or delete it if it has no frame."""
    header = read_bytes_limited(path, MAX_HEADER_BYTES)
    if len(header) <= MAX_HEADER_BYTES and b"mdat" not in header:
        path.unlink()
        return None
    sync_file(path)
    stem = path.stem.removeprefix(INCOMPLETE_PREFIX)
    suffixes = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    paths = (path.with_stem(stem + suffix) for suffix in suffixes)
    return path.rename(next(each for each in paths if not os.path.lexists(each)))
