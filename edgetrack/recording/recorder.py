"""Writes a recording on a worker thread, for which the frame loop never waits."""

import itertools
import logging
import threading
import time
from pathlib import Path

import cv2

from edgetrack.core.array_types import Image
from edgetrack.imaging.codecs import encode_jpeg
from edgetrack.protocol.commands import UpdateCommand
from edgetrack.protocol.messages import RecordingStatus, TargetState
from edgetrack.recording.format import (
    MAGIC,
    SUFFIX,
    CommandEntry,
    Entry,
    FrameEntry,
    HeaderEntry,
    list_segments,
    pack_entry,
)
from edgetrack.recording.quota import DiskQuota
from edgetrack.recording.work_queue import WorkQueue
from edgetrack.sources.source import Frame

log = logging.getLogger(__name__)

MAX_QUEUE_BYTES = 32 << 20  # beyond it, entries are skipped
MAX_SEGMENT_BYTES = 64 << 20
RETRY_SECONDS = 5.0


class Recorder:
    """Entries are numbered, so that the player can detect skipped ones."""

    def __init__(self, directory: Path, max_mb: float, header: HeaderEntry) -> None:
        self._lossless = header.lossless
        quota = DiskQuota(directory, list_segments(directory), int(max_mb * 1e6))
        self._writer = RotatingSegmentWriter(quota, MAGIC + pack_entry(header))
        self._numbers = itertools.count()
        self._queue = WorkQueue[tuple[Entry, Image | bytes]](MAX_QUEUE_BYTES)
        self._failure_count = 0
        self._error = ""
        self._retry_time = 0.0

    def add_frame(self, frame: Frame, states: tuple[TargetState, ...], next_id: int) -> None:
        number = next(self._numbers)
        entry = FrameEntry(number, next_id, frame.index, frame.captured_ns, frame.time, states)
        self._queue.put((entry, frame.image), estimate_entry_bytes(frame.image))

    def add_command(self, command: UpdateCommand, content: Image | bytes, next_id: int) -> None:
        entry = CommandEntry(next(self._numbers), next_id, command)
        self._queue.put((entry, content), estimate_entry_bytes(content))

    def get_status(self) -> RecordingStatus:
        skipped_count = self._queue.skipped_count + self._failure_count
        return RecordingStatus(self._writer.quota.total_bytes, skipped_count, self._error)

    def run(self, stop_event: threading.Event) -> None:
        """Write entries until `stop_event` is set and the queue is empty."""
        for entry, content in filter(None, self._queue.get_items(stop_event)):
            if time.monotonic() < self._retry_time or not self._write_entry(entry, content):
                self._failure_count += 1

    def _write_entry(self, entry: Entry, content: Image | bytes) -> bool:
        try:
            self._writer.append(pack_entry(entry, self._encode_content(content)))
        except OSError as error:
            if not self._error:
                log.warning("recording is paused until a write succeeds: %s", error)
            self._error, self._retry_time = str(error), time.monotonic() + RETRY_SECONDS
            return False
        self._error = ""
        return True

    def _encode_content(self, content: Image | bytes) -> bytes:
        if isinstance(content, bytes):
            return content
        if not self._lossless:
            return encode_jpeg(content)
        # PNG is too slow for a Pi at full rate. BMP is larger, but avoids a gap.
        is_lagging = self._queue.size > MAX_QUEUE_BYTES / 4
        return cv2.imencode(".bmp" if is_lagging else ".png", content)[1].tobytes()


def estimate_entry_bytes(content: Image | bytes) -> int:
    return 1000 + (len(content) if isinstance(content, bytes) else content.nbytes)


class RotatingSegmentWriter:
    """Appends to numbered segments within a quota, which includes earlier runs' segments."""

    def __init__(self, quota: DiskQuota, header: bytes) -> None:
        self.quota, self._header = quota, header
        self._segment_number = max((int(path.stem) for path in quota.file_sizes), default=0)
        self._current_path: Path | None = None

    def append(self, data: bytes) -> None:
        quota, byte_count = self.quota, len(self._header) + len(data)
        if byte_count > quota.max_bytes / 2:
            raise OSError(f"record_mb is too small for entries of {len(data)} bytes")
        path, self._current_path = self._current_path, None  # a failed write ends the segment
        quota.reserve_space(byte_count)
        # Short segments keep each eviction small, also on a disk that is smaller than the quota.
        max_segment_bytes = min(quota.available_bytes / 8, MAX_SEGMENT_BYTES)
        if path not in quota.file_sizes or quota.file_sizes[path] + len(data) > max_segment_bytes:
            self._segment_number += 1
            path = quota.directory / f"{self._segment_number:08d}{SUFFIX}"
            path.touch(exist_ok=False)
            data = self._header + data
        try:
            with path.open("r+b") as file:
                file.seek(0, 2)
                file.write(data)
        except OSError:
            if path not in quota.file_sizes:
                path.unlink(missing_ok=True)  # or a full disk would accumulate empty segments
            raise
        finally:
            quota.update_size(path)
        self._current_path = path
