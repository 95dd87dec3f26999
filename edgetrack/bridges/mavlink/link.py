"""A MAVLink 2 link that reopens itself after an error."""

import logging
import re
import select
import time
from typing import Any

from pymavlink import mavutil
from pymavlink.dialects.v20 import common as mavlink

from edgetrack.core.validation import format_redacted

log = logging.getLogger(__name__)

# pymavlink accepts more, including log files and programs to execute.
ADDRESS_PATTERN = re.compile(r"(udpin|udpout|tcp):[\w.-]+:(?P<port>\d{1,5})|/dev/[\w./:-]+")
RETRY_SECONDS = 1.0
MAX_READ_COUNT = 1000  # more than a socket buffers, and a flood cannot starve the event loop


class Link:
    """`encoder` has a `*_send` method for each message. They do nothing while the link is down."""

    def __init__(self, address: str, baud_rate: int, system_id: int, component_id: int) -> None:
        match = ADDRESS_PATTERN.fullmatch(address)
        if not match or not 0 < int(match["port"] or 1) < 65536:
            raise ValueError(
                f"link {format_redacted(address)} is not udpout:HOST:PORT, udpin:HOST:PORT, "
                "tcp:HOST:PORT or a serial device in /dev"
            )
        self.address, self.system_id, self.component_id = address, system_id, component_id
        self.encoder = mavlink.MAVLink(self, system_id, component_id)
        self.encoder.robust_parsing = True  # invalid bytes become BAD_DATA instead of exceptions
        self._baud_rate = baud_rate
        self._connection: Any = None
        self._retry_time = 0.0
        self._last_error = ""

    def get_descriptor(self) -> int | None:
        """Open the link if an attempt is due. Return None while it is down."""
        if not self._connection and time.monotonic() >= self._retry_time:
            try:
                self._connection = self._open_connection()
                self._last_error = ""
                log.info("opened %s", self.address)
            except OSError as error:
                self._handle_error(error)
        return self._connection.fd if self._connection else None

    def read_messages(self) -> list[Any]:
        """Return the whole backlog without waiting, so that no outdated report is acted on."""
        messages: list[Any] = []
        for _ in range(MAX_READ_COUNT):
            if not self._connection or not select.select([self._connection.fd], [], [], 0)[0]:
                break
            messages += self._parse_data(self._receive_data())
        return messages

    def send_command(self, component_id: int, command_id: int, *parameters: float) -> None:
        """Send COMMAND_LONG to a component of this system. Omitted parameters are 0."""
        padding = [0] * (7 - len(parameters))
        self.encoder.command_long_send(
            self.system_id, component_id, command_id, 0, *parameters, *padding
        )

    def send_ack(self, command: Any, result: int) -> None:
        self.encoder.command_ack_send(
            command.command,
            result,
            target_system=command.get_srcSystem(),
            target_component=command.get_srcComponent(),
        )

    def write(self, packet: bytes) -> None:
        if self._connection:
            self._connection.write(packet)

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()

    def _receive_data(self) -> bytes:
        try:
            data = self._connection.recv(4096) or b""
            if not data and not self.address.startswith("udp"):
                raise ConnectionError("the connection was closed")
        except OSError as error:
            self._handle_error(error)
            return b""
        return data

    def _parse_data(self, data: bytes) -> list[Any]:
        if self.address.startswith("udp"):
            # Packets never span datagrams, so a truncated one must not consume the next.
            self.encoder.buf, self.encoder.buf_index = bytearray(), 0
            self.encoder.expected_length = mavlink.HEADER_LEN_V1 + 2
        return self.encoder.parse_buffer(data) or []

    def _open_connection(self) -> Any:
        if self.address.startswith("/dev/"):
            return mavutil.mavserial(self.address, self._baud_rate)
        return mavutil.mavlink_connection(self.address, retries=0, udp_timeout=10)

    def _handle_error(self, error: OSError) -> None:
        self.close()
        self._retry_time = time.monotonic() + RETRY_SECONDS
        if str(error) != self._last_error:
            log.warning("%s: %s; retrying", self.address, error)
        self._last_error = str(error)
