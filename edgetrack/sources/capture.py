"""The thread that drains a source, so that its reader never falls behind."""

import errno
import logging
import select
import socket
import threading
import time
from contextlib import closing
from typing import Self

from edgetrack.sources.source import (
    STARTUP_FRAME_COUNT,
    CapturedImage,
    Frame,
    Source,
    SourceState,
    SourceStatus,
)

log = logging.getLogger(__name__)

STALL_SECONDS = 1.25  # a frame this much overdue is reported
HANG_TIMEOUT_SECONDS = 60.0  # far beyond every source's own timeouts
INITIAL_RETRY_SECONDS, MAX_RETRY_SECONDS = 0.25, 4.0


class CaptureThread:
    """Keeps a source's newest frame, and reopens a live source whenever it fails.

    The very first frame is never dropped, since a box given at the start belongs to it.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self.dropped = 0  # frames replaced by a newer one before they were read
        self.damaged = 0  # frames that could not be decoded
        self.reconnects = 0  # recoveries after an error
        self._count = self._first_index = 0
        self._pending_frames: list[Frame] = []
        self._status = SourceStatus(SourceState.CONNECTING)
        self._error: Exception | None = None
        self._active_at = self._last_frame_at = time.monotonic()
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._wakeup_reader, self._wakeup_writer = socket.socketpair()
        self._is_signaled = False
        self._thread = threading.Thread(target=self._run, name="capture", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._stopping.set()
            self._wakeup_reader.close()
            self._wakeup_writer.close()
        self._thread.join(timeout=1)  # a hung camera must not hold up the exit

    def fileno(self) -> int:
        """For a poller: readable while a frame or a change of status is pending."""
        return self._wakeup_reader.fileno()

    def get_latest_frame(self, timeout: float = 0) -> Frame | None:
        """The newest unread frame, or None. Raises the error that ended a file."""
        if timeout:
            select.select([self], [], [], timeout)
        with self._lock:
            frame = self._pending_frames.pop(0) if self._pending_frames else None
            finished = self._error or self._status.state is SourceState.ENDED
            if self._is_signaled and not self._pending_frames and not finished:
                self._wakeup_reader.recv(1)
                self._is_signaled = False
        if frame is None and self._error:
            raise self._error
        return frame

    @property
    def status(self) -> SourceStatus:
        """ENDED only once the last frame has been read."""
        with self._lock:
            status, has_pending_frames = self._status, bool(self._pending_frames)
        if has_pending_frames:
            return SourceStatus(SourceState.OK)
        is_overdue = (
            time.monotonic() - self._last_frame_at > self.source.frame_interval + STALL_SECONDS
        )
        if status.state is SourceState.OK and self.source.live and is_overdue:
            return SourceStatus(SourceState.STALLED, f"{self.source.name} sends no frames")
        return status

    @property
    def is_hung(self) -> bool:
        """The thread hangs inside a driver, which only a process restart clears."""
        timeout = HANG_TIMEOUT_SECONDS + STARTUP_FRAME_COUNT * self.source.frame_interval
        return time.monotonic() - self._active_at > timeout

    def _run(self) -> None:
        try:
            if self.source.live:
                self._read_with_retries()
            else:
                self._read_source()
                self._set_status(SourceStatus(SourceState.ENDED))
        except EOFError:
            self._set_status(SourceStatus(SourceState.ENDED))
        except Exception as error:  # handed to the reader's thread by `get_latest_frame`
            self._error = error
            self._set_status(SourceStatus(SourceState.FAILED, str(error)))

    def _read_with_retries(self) -> None:
        delay = INITIAL_RETRY_SECONDS
        while not self._stopping.is_set():
            started = time.monotonic()
            try:
                self._read_source()
            except OSError as error:
                error_status = SourceStatus(
                    classify_source_error(error), error.strerror or str(error)
                )
                if error_status != self._status:
                    log.warning("%s; trying again until it works", error_status.detail)
                self._set_status(error_status)
            # A long attempt needs no backoff, during which a listener would refuse its sender.
            if time.monotonic() - started > MAX_RETRY_SECONDS:
                delay = INITIAL_RETRY_SECONDS
            self._stopping.wait(delay)
            delay = min(2 * delay, MAX_RETRY_SECONDS)

    def _read_source(self) -> None:
        self._active_at = time.monotonic()
        with closing(self.source.read_images()) as images:
            for captured in images:
                if self._stopping.is_set():
                    return
                self._active_at = time.monotonic()
                if captured:
                    self._store_frame(captured)

    def _store_frame(self, captured: CapturedImage) -> None:
        age = (time.monotonic_ns() - captured.captured_ns) / 1e9
        self.damaged += captured.damaged_count
        self.dropped += captured.dropped_count
        is_first = self._count == 0
        self._count += captured.damaged_count + captured.dropped_count  # as in the source
        frame = Frame(captured.image, self._count, captured.captured_ns, time.time() - age)
        self._count += 1
        self._last_frame_at = time.monotonic()
        if is_first:
            self._first_index = frame.index
        if self._status.state not in (SourceState.OK, SourceState.CONNECTING):
            self.reconnects += 1
            log.info("%s is back, at %dx%d", self.source.name, *frame.size)
        with self._lock:
            if self._pending_frames and self._pending_frames[-1].index > self._first_index:
                self._pending_frames.pop()
                self.dropped += 1
            self._pending_frames.append(frame)
            self._status = SourceStatus(SourceState.OK)
            self._signal_reader()

    def _set_status(self, status: SourceStatus) -> None:
        with self._lock:
            self._status = status
            self._signal_reader()

    def _signal_reader(self) -> None:
        if not self._is_signaled and not self._stopping.is_set():
            self._wakeup_writer.send(b"!")
            self._is_signaled = True


def classify_source_error(error: OSError) -> SourceState:
    match error:
        case FileNotFoundError() | ConnectionError():
            return SourceState.MISSING
        case PermissionError():
            return SourceState.DENIED
        case TimeoutError():
            return SourceState.STALLED
        case OSError(errno=errno.EBUSY):
            return SourceState.BUSY
    return SourceState.FAILED
