"""Sends H.264 packets to a destination, and reconnects after an error."""

import logging
import time
from contextlib import suppress

import av
from av.container import OutputContainer

from edgetrack.stream.destination import Destination
from edgetrack.stream.encoder import TIME_BASE

log = logging.getLogger(__name__)

RETRY_SECONDS, TIMEOUT_SECONDS = 1.0, 2.0
PACKET_BYTES = 1200  # fits a VPN's or a radio's MTU
# RTCP would go to the same port, where plain RTP receivers do not expect it.
RTP_OPTIONS = {"payload_type": "96", "rtpflags": "skip_rtcp"}
RTSP_OPTIONS = {"rtsp_transport": "tcp", "timeout": str(round(TIMEOUT_SECONDS * 1e6))}


class StreamSender:
    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self._container: OutputContainer | None = None
        self._retry_time = 0.0
        self._last_error = ""

    def send_packet(self, packet: av.Packet, size: tuple[int, int]) -> None:
        """Packets are dropped until a connection can start with a keyframe."""
        is_new = not self._container
        if is_new and not (packet.is_keyframe and time.monotonic() >= self._retry_time):
            return
        try:
            self._container = self._container or self._open_container(size)
            packet.stream = self._container.streams[0]
            self._container.mux(packet)
        except (av.FFmpegError, OSError) as error:
            self._handle_error(error.strerror or "unknown error")  # the full text has the URL
        else:
            if is_new:
                log.info("sending to %s", self._destination)
            self._last_error = ""

    def close(self) -> None:
        container, self._container = self._container, None
        if container:
            with suppress(av.FFmpegError, OSError):
                container.close()

    def _open_container(self, size: tuple[int, int]) -> OutputContainer:
        url, options = self._destination.url, {"pkt_size": str(PACKET_BYTES)}
        if self._destination.scheme == "udp":
            container = av.open(f"{url}?pkt_size={PACKET_BYTES}", "w", "rtp", RTP_OPTIONS)
        else:
            container = av.open(url, "w", "rtsp", RTSP_OPTIONS | options)
        container.add_mux_stream("h264", width=size[0], height=size[1], time_base=TIME_BASE)
        return container

    def _handle_error(self, reason: str) -> None:
        self.close()
        self._retry_time = time.monotonic() + RETRY_SECONDS
        if reason != self._last_error:
            log.warning("%s: %s; retrying", self._destination, reason)
        self._last_error = reason
