"""The connection to an MQTT broker."""

import logging
import socket
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

log = logging.getLogger(__name__)

DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}
KEEPALIVE_SECONDS = 10
MAX_RECONNECT_SECONDS = 4


@dataclass(frozen=True)
class BrokerUrl:
    scheme: str
    host: str
    port: int
    username: str | None = field(repr=False)
    password: str | None = field(repr=False)

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}:{self.port}"

    @classmethod
    def parse(cls, text: str, default_password: str | None = None) -> Self:
        scheme, separator, rest = text.strip().partition("://")
        scheme, rest = (scheme.lower(), rest) if separator else ("mqtt", scheme)
        # Split by hand at the last @, since passwords are pasted with / ? # unescaped.
        login, _, address = rest.rpartition("@")
        username, _, password = map(unquote, login.partition(":"))
        try:
            parts = urlsplit(f"//{address.removesuffix('/')}")
            if scheme not in DEFAULT_PORTS or not parts.hostname or parts.path or parts.query:
                raise ValueError
            parts.hostname.encode("idna")
            port = parts.port or DEFAULT_PORTS[scheme]
        except ValueError:
            raise ValueError(
                "the broker (not shown: it may contain a password) is not a URL like "
                "mqtt://user:password@host:1883 or mqtts://host"
            ) from None
        if not username and (password or default_password):
            raise ValueError("a password needs a user name: mqtt://user@host")
        return cls(scheme, parts.hostname, port, username or None, password or default_password)


class BrokerConnection:
    """A paho client that reconnects by itself, and logs each distinct error once."""

    def __init__(self, url: BrokerUrl, ca_file: Path | None) -> None:
        if ca_file and url.scheme != "mqtts":
            raise ValueError("--ca-file needs an mqtts:// broker")
        self.url, self._last_error = url, ""
        self._tls_context = None
        if url.scheme == "mqtts":
            import ssl

            try:
                self._tls_context = ssl.create_default_context(cafile=ca_file)
            except OSError as error:
                raise ValueError(f"cannot read certificates from {ca_file}: {error}") from None

    def create_client(self, client_id: str) -> Client:
        client = Client(CallbackAPIVersion.VERSION2, client_id)
        if self.url.username:
            client.username_pw_set(self.url.username, self.url.password)
        if self._tls_context:
            client.tls_set_context(self._tls_context)
        client.reconnect_delay_set(1, MAX_RECONNECT_SECONDS)
        client.on_socket_open = disable_nagle
        # paho calls this while it handles the exception, and does not pass it.
        client.on_connect_fail = lambda *_: self.log_error(str(sys.exception()))
        client.connect_async(self.url.host, self.url.port, KEEPALIVE_SECONDS)
        return client

    def log_error(self, reason: str) -> None:
        if reason != self._last_error:
            log.warning("%s: %s; retrying", self.url, reason)
        self._last_error = reason

    def log_connection(self) -> bool:
        """Return whether this ends an outage."""
        had_error, self._last_error = bool(self._last_error), ""
        log.info("connected to %s", self.url)
        return had_error


def disable_nagle(client: Client, userdata: object, connection: Any) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
