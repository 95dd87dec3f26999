"""SRT streams, through the system's libsrt: PyAV's FFmpeg is built without it."""

import ctypes
import ctypes.util
import socket
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from types import SimpleNamespace

import av

from edgetrack.sources import stream
from edgetrack.sources.live_decoder import PacketStream
from edgetrack.sources.settings import SourceSettings
from edgetrack.sources.stream_url import StreamUrl

# From srt.h.
RCVTIMEO, LATENCY, PASSPHRASE, STREAMID = 14, 23, 26, 46
ETIMEOUT, REJECT_TIMEOUT, PASSPHRASE_REJECTIONS = 6003, 16, (10, 11)
MAX_MESSAGE_BYTES = 1500
MIN_LATENCY_MICROSECONDS = 10_000  # FFmpeg's unit; a lower value is in libsrt's milliseconds


class SrtStreamSource(stream.NetworkStreamSource):
    def __init__(self, url: StreamUrl, settings: SourceSettings) -> None:
        super().__init__(url, settings)
        mode = url.query.get("mode", "listener" if url.host == "0.0.0.0" else "caller").lower()
        if mode not in ("caller", "listener"):
            raise ValueError(f"{self.name}: mode must be caller or listener")
        self._is_listener = mode == "listener"
        _parse_options(url, self.name)  # an invalid one is rejected at once
        self._library = load_library()

    @contextmanager
    def _open_packets(self) -> Iterator[PacketStream]:
        with ExitStack() as stack:
            handle, pending = self._connect(stack), bytearray()
            message = ctypes.create_string_buffer(MAX_MESSAGE_BYTES)

            def read_bytes(size: int) -> bytes:
                if not pending:
                    count = self._library.srt_recvmsg(handle, message, len(message))
                    if count < 0 and self._library.srt_getlasterror(None) == ETIMEOUT:
                        raise TimeoutError
                    pending.extend(message.raw[: max(count, 0)])  # any other error is the end
                data = bytes(pending[:size])
                del pending[:size]
                return data

            container = av.open(SimpleNamespace(read=read_bytes), "r", options=stream.LIVE_OPTIONS)
            yield stack.enter_context(stream.demux_container(container, self.name))

    def _connect(self, stack: ExitStack) -> int:
        """Return a connected socket, which `stack` closes."""
        srt, address = self._library, _pack_address(self._url)
        handle = self._check(srt.srt_create_socket())
        stack.callback(srt.srt_close, handle)
        for option, value in _parse_options(self._url, self.name).items():
            self._check(srt.srt_setsockflag(handle, option, value, len(value)))
        if self._is_listener:
            self._check(srt.srt_bind(handle, address, len(address)))
            self._check(srt.srt_listen(handle, 1))
            listeners = ctypes.c_int(handle)
            timeout_ms = ctypes.c_int64(1000 * stream.OPEN_TIMEOUT_SECONDS)
            handle = srt.srt_accept_bond(ctypes.byref(listeners), 1, timeout_ms)
            if handle < 0:
                raise TimeoutError
            stack.callback(srt.srt_close, handle)
        elif srt.srt_connect(handle, address, len(address)) < 0:
            reason = srt.srt_getrejectreason(handle)
            if reason == REJECT_TIMEOUT:
                raise ConnectionError(0, "no SRT listener replies")
            hint = "passphrase" if reason in PASSPHRASE_REJECTIONS else "streamid"
            raise OSError(f"{self.name} rejected the connection: check the {hint}")
        return handle

    def _check(self, result: int) -> int:
        if result < 0:
            raise OSError(f"{self.name} failed: {self._library.srt_getlasterror_str().decode()}")
        return result


@cache
def load_library() -> ctypes.CDLL:
    if not (name := ctypes.util.find_library("srt-gnutls") or ctypes.util.find_library("srt")):
        raise ValueError("an srt source needs libsrt: sudo apt install libsrt1.5-gnutls")
    library = ctypes.CDLL(name)
    library.srt_getlasterror_str.restype = ctypes.c_char_p
    library.srt_setloglevel(0)  # errors are reported by the source
    library.srt_startup()
    return library


def _parse_options(url: StreamUrl, name: str) -> dict[int, bytes]:
    query = url.query
    options = {RCVTIMEO: struct.pack("i", 1000 * stream.READ_TIMEOUT_SECONDS)}
    if passphrase := query.get("passphrase", "").encode():
        if not 10 <= len(passphrase) <= 79:
            raise ValueError(f"{name}: passphrase must have 10 to 79 bytes, not {len(passphrase)}")
        options[PASSPHRASE] = passphrase
    if stream_id := query.get("streamid"):
        options[STREAMID] = stream_id.encode()
    if text := query.get("latency"):
        if not (text.isdecimal() and len(text) <= 8):
            raise ValueError(f"{name}: latency must be a number of microseconds, such as 120000")
        is_microseconds = int(text) >= MIN_LATENCY_MICROSECONDS
        options[LATENCY] = struct.pack("i", int(text) // (1000 if is_microseconds else 1))
    return options


def _pack_address(url: StreamUrl) -> bytes:
    """A struct sockaddr_in, or sockaddr_in6 if the host has no IPv4 address."""
    results = socket.getaddrinfo(url.host.strip("[]"), url.port, type=socket.SOCK_DGRAM)
    family, *_, address = min(results, key=lambda result: result[0])
    header = struct.pack("H", family) + struct.pack("!H", url.port)
    host = socket.inet_pton(family, str(address[0]))
    return header + (host + bytes(8) if family == socket.AF_INET else bytes(4) + host + bytes(4))
