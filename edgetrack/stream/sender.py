"""Sends H.264 packets to a destination, and reconnects after an error or a stall."""

import logging
import math
import threading
import time
from queue import SimpleQueue

import av

from edgetrack.stream.destination import Destination
from edgetrack.stream.encoder import TIME_BASE

log = logging.getLogger(__name__)

RETRY_SECONDS, TIMEOUT_SECONDS = 1.0, 3.0
PACKET_BYTES = 1200  # fits a VPN's or a radio's MTU
# RTCP would go to the same port, where plain RTP receivers do not expect it.
RTP_OPTIONS = {"payload_type": "96", "rtpflags": "skip_rtcp"}
RTSP_OPTIONS = {
    "rtsp_transport": "tcp",
    "pkt_size": str(PACKET_BYTES),
    "timeout": str(round(TIMEOUT_SECONDS * 1e6)),
}


class Connection(threading.Thread):
    """A thread that can be abandoned: FFmpeg's RTSP muxer blocks for minutes on a stalled peer."""

    def __init__(self, destination: Destination, size: tuple[int, int]) -> None:
        super().__init__(name="sender", daemon=True)
        self.error = ""
        self.has_sent = False
        self._destination, self._size = destination, size
        self._queue: SimpleQueue[tuple[float, av.Packet] | None] = SimpleQueue()
        self._pending_time = math.inf  # when the packet that is being written was queued

    def add_packet(self, packet: av.Packet) -> None:
        now = time.monotonic()
        if now - self._pending_time > TIMEOUT_SECONDS:
            self.error = self.error or "the receiver has stalled"
        self._queue.put((now, packet))

    def close(self) -> None:
        self._queue.put(None)

    def run(self) -> None:
        url, format_name, options = self._destination.url, "rtsp", RTSP_OPTIONS
        if self._destination.scheme == "udp":
            url, format_name, options = f"{url}?pkt_size={PACKET_BYTES}", "rtp", RTP_OPTIONS
        width, height = self._size
        try:
            with av.open(url, "w", format_name, options) as container:
                stream = container.add_mux_stream(
                    "h264", width=width, height=height, time_base=TIME_BASE
                )
                while not self.error and (item := self._queue.get()):
                    self._pending_time, packet = item
                    packet.stream = stream
                    container.mux(packet)
                    if not self.has_sent:
                        log.info("sending to %s", self._destination)
                    self._pending_time, self.has_sent = math.inf, True
        except (av.FFmpegError, OSError) as error:
            self.error = error.strerror or "unknown error"  # the full text has the password


class StreamSender:
    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self._connection: Connection | None = None
        self._retry_time = 0.0
        self._last_error = ""

    def send_packet(self, packet: av.Packet, size: tuple[int, int]) -> None:
        """Never blocks. Packets are dropped until a connection can start with a keyframe."""
        if self._connection and self._connection.error:
            self._drop_connection(self._connection)
        if not self._connection and packet.is_keyframe and time.monotonic() >= self._retry_time:
            self._connection = Connection(self._destination, size)
            self._connection.start()
        if self._connection:
            self._connection.add_packet(packet)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection.join(RETRY_SECONDS)

    def _drop_connection(self, connection: Connection) -> None:
        connection.close()
        if connection.has_sent or connection.error != self._last_error:
            log.warning("%s: %s; retrying", self._destination, connection.error)
        self._connection, self._last_error = None, connection.error
        self._retry_time = time.monotonic() + RETRY_SECONDS
