"""ZeroMQ endpoints, as users type them."""

import ipaddress
import re
from pathlib import Path
from typing import Any, NamedTuple

import zmq

from edgetrack.core.validation import format_redacted

LOOPBACK_HOST, PUBLISH_PORT = "127.0.0.1", 5555
# A peer that loses power never closes its connection, and a subscriber sends nothing that would
# reveal this. Probes do, within about five seconds.
KEEPALIVE_SECONDS, KEEPALIVE_COUNT = 1, 4
TCP = re.compile(r"(?:tcp://)?(?P<host>[\w.-]+|\*|\[[\da-f:.]+\])(?::(?P<port>[0-9]{1,5}))?", re.I)


class Endpoint(NamedTuple):
    """A TCP host and port, or the path of an ipc socket."""

    host: str = ""
    port: int = 0
    path: str = ""

    def __str__(self) -> str:
        return f"ipc://{self.path}" if self.path else f"tcp://{self.host}:{self.port}"

    @classmethod
    def parse(cls, text: str, default_port: int = 0) -> "Endpoint":
        path = text.removeprefix("ipc://")
        if path != text and path.isprintable() and path:
            if len(path.encode()) > zmq.IPC_PATH_MAX_LEN:
                raise ValueError(f"an ipc path is at most {zmq.IPC_PATH_MAX_LEN} bytes long")
            return cls(path=path)
        match = TCP.fullmatch(text)
        port = int(match["port"] or default_port) if match else 0
        if not match or not 0 < port < 65536:
            raise ValueError(
                f"{format_redacted(text)} is not an endpoint like tcp://HOST:PORT or ipc://PATH"
            )
        host = match["host"].lower()
        return cls(LOOPBACK_HOST if host == "localhost" else host, port)

    @property
    def ip_address(self) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
        try:
            return ipaddress.ip_address(self.host.strip("[]"))
        except ValueError:
            return None

    @property
    def is_local(self) -> bool:
        """Whether only this host can connect to it."""
        return bool(self.path or (self.ip_address and self.ip_address.is_loopback))

    @property
    def has_host_name(self) -> bool:
        return not self.path and not self.ip_address

    @property
    def file(self) -> Path | None:
        return Path(self.path) if self.path and not self.path.startswith("@") else None

    def derive_control_endpoint(self) -> "Endpoint":
        """Return the default control endpoint for this publishing endpoint."""
        return (
            Endpoint(path=f"{self.path}-control")
            if self.path
            else Endpoint(self.host, self.port + 1)
        )


DEFAULT_PUBLISH = Endpoint(LOOPBACK_HOST, PUBLISH_PORT)


def create_socket(
    context: zmq.Context, kind: int, endpoint: Endpoint, options: dict[Any, Any]
) -> zmq.Socket:
    socket = context.socket(kind)
    socket.linger = 0
    socket.ipv6 = endpoint.host.startswith("[")
    socket.tcp_keepalive, socket.tcp_keepalive_cnt = 1, KEEPALIVE_COUNT
    socket.tcp_keepalive_idle = socket.tcp_keepalive_intvl = KEEPALIVE_SECONDS
    for option, value in options.items():
        socket.set(option, value)
    return socket
