"""Decoding of a live stream that skips packets instead of building up delay."""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, ExitStack
from typing import NamedTuple

import av

from edgetrack.sources.frame_converter import FrameConverter
from edgetrack.sources.settings import SourceSettings
from edgetrack.sources.source import CapturedImage
from edgetrack.sources.transform import transform_image

IDLE_SECONDS = 1.0
MAX_BACKLOG_NS = 2_000_000_000
MAX_OUTPUT_GAP_NS = 100_000_000  # with a backlog, frames are converted only this often
MAX_CONSECUTIVE_ERRORS = 600  # longer than any interval between keyframes


class PacketStream(NamedTuple):
    decoder: av.VideoCodecContext
    converter: FrameConverter
    packets: Iterator[av.Packet]


StreamOpener = Callable[[], AbstractContextManager[PacketStream]]


class ReceivedPacket(NamedTuple):
    packet: av.Packet
    received_ns: int
    dropped_count: int  # packets discarded just before this one


class PacketReceiver(threading.Thread):
    """Reads packets as they arrive, and retains only those since the newest keyframe."""

    stream: PacketStream  # set before the first packet

    def __init__(self, open_stream: StreamOpener) -> None:
        super().__init__(name="demux", daemon=True)
        self.backlog: deque[ReceivedPacket] = deque()
        self._open_stream = open_stream
        self._changed = threading.Condition()
        self._stopping = threading.Event()
        self._error: Exception | None = None

    def run(self) -> None:
        with ExitStack() as stack:
            try:
                self.stream = stack.enter_context(self._open_stream())
                for packet in self.stream.packets:
                    if self._stopping.is_set():
                        return
                    self._append_packet(packet)
                raise EOFError
            except Exception as error:  # raised in the decoding thread by `get_packet`
                with self._changed:
                    self._error = error
                    self._changed.notify()
            self._stopping.wait()  # the decoder belongs to the open stream

    def stop(self) -> None:
        self._stopping.set()

    def get_packet(self, timeout: float) -> ReceivedPacket | None:
        with self._changed:
            self._changed.wait_for(lambda: self.backlog or self._error, timeout)
            if self._error and not self.backlog:
                raise self._error
            return self.backlog.popleft() if self.backlog else None

    def _append_packet(self, packet: av.Packet) -> None:
        now_ns, dropped_count = time.monotonic_ns(), 0
        with self._changed:
            # Without keyframes, as with intra refresh, artifacts are better than unbounded delay.
            is_stale = self.backlog and now_ns - self.backlog[0].received_ns > MAX_BACKLOG_NS
            if packet.is_keyframe or is_stale:
                dropped_count = sum(1 + received.dropped_count for received in self.backlog)
                self.backlog.clear()
            self.backlog.append(ReceivedPacket(packet, now_ns, dropped_count))
            self._changed.notify()


def decode_live_stream(
    open_stream: StreamOpener, settings: SourceSettings, name: str
) -> Generator[CapturedImage | None, None, None]:
    """Yield the newest images, and None while idle. EOFError marks the end of the stream."""
    receiver = PacketReceiver(open_stream)
    interval_ns = round(1e9 / settings.fps) if settings.fps else 0
    due_ns = output_ns = damaged_count = dropped_count = error_count = 0
    receiver.start()
    try:
        while True:
            if not (received := receiver.get_packet(IDLE_SECONDS)):
                yield None
                continue
            dropped_count += received.dropped_count
            try:
                frames = receiver.stream.decoder.decode(received.packet)
            except av.FFmpegError:
                damaged_count += output_ns > 0  # errors before the first keyframe are normal
                if (error_count := error_count + 1) > MAX_CONSECUTIVE_ERRORS:
                    raise OSError(f"{name} sends video that cannot be decoded") from None
                continue
            for frame in frames:
                error_count = 0
                if received.received_ns < due_ns:
                    continue
                if receiver.backlog and time.monotonic_ns() - output_ns < MAX_OUTPUT_GAP_NS:
                    dropped_count += 1
                    continue
                image = transform_image(receiver.stream.converter.convert_to_bgr(frame), settings)
                due_ns = max(due_ns + interval_ns, received.received_ns)
                output_ns = time.monotonic_ns()
                yield CapturedImage(image, received.received_ns, damaged_count, dropped_count)
                damaged_count = dropped_count = 0
    finally:
        receiver.stop()
