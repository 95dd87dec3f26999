"""RTSP, RTMP, UDP and TCP streams and pipes, through PyAV."""

import http.client
import socket
import ssl
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import av
import av.container

from edgetrack.sources.ffmpeg import find_video_stream
from edgetrack.sources.frame_converter import FrameConverter
from edgetrack.sources.live_decoder import PacketStream, decode_live_stream
from edgetrack.sources.settings import DEFAULT_FPS, SourceSettings
from edgetrack.sources.source import CapturedImage
from edgetrack.sources.stream_url import StreamUrl
from edgetrack.sources.tls import build_tls_options, create_tls_context

OPEN_TIMEOUT_SECONDS = 12  # opening waits for a keyframe, and some cameras send few
READ_TIMEOUT_SECONDS = 5
# The decoder reads the parameters from the stream, so analyzing it first is only delay.
LIVE_OPTIONS = {"analyzeduration": "100000", "fpsprobesize": "0"}
PROTOCOL_OPTIONS = {
    "rtsp": {"rtsp_flags": "prefer_tcp", "allowed_media_types": "video"},
    "rtsps": {"allowed_media_types": "video"},
    "udp": {"overrun_nonfatal": "1"},
}
LISTEN_QUERY = "?listen=1"
HTTP_STATUSES: dict[type, int] = {
    av.error.HTTPBadRequestError: 400,
    av.error.HTTPUnauthorizedError: 401,
    av.error.HTTPForbiddenError: 403,
    av.error.HTTPNotFoundError: 404,
}


class NetworkStreamSource:
    live = True

    def __init__(self, url: StreamUrl, settings: SourceSettings) -> None:
        self.name = str(url)
        self.frame_interval = 1 / (settings.fps or DEFAULT_FPS)
        self._url, self._settings = url, settings
        self._tls_context = create_tls_context(settings.certificate) if url.is_secure else None

    def read_images(self) -> Generator[CapturedImage | None, None, None]:
        try:
            yield from self._read_stream()
        except EOFError:
            raise ConnectionError(f"{self.name} closed the stream") from None
        except (av.FFmpegError, OSError, http.client.HTTPException) as error:
            raise diagnose_stream_error(error, self.name) from None

    def _read_stream(self) -> Iterator[CapturedImage | None]:
        return decode_live_stream(self._open_packets, self._settings, self.name)

    def _open_packets(self) -> AbstractContextManager[PacketStream]:
        return demux_container(self._open_container(LIVE_OPTIONS), self.name)

    def _open_container(self, options: dict[str, str]) -> av.container.InputContainer:
        url, certificate = self._url, self._settings.certificate
        options = options | PROTOCOL_OPTIONS.get(url.scheme, {})
        if url.is_secure:
            options |= build_tls_options(url, certificate, READ_TIMEOUT_SECONDS)
        if url.scheme == "udp" and url.host in ("127.0.0.1", "localhost"):
            options["localaddr"] = "127.0.0.1"  # FFmpeg would listen on every interface
        location = url.url
        if url.scheme == "rtmp" and location.endswith(LISTEN_QUERY):  # as FFmpeg's tcp:// takes it
            location, options["listen"] = location.removesuffix(LISTEN_QUERY), "1"
        timeouts = OPEN_TIMEOUT_SECONDS, READ_TIMEOUT_SECONDS
        try:
            return av.open(location, "r", options=options, timeout=timeouts)
        except av.error.OSError:
            socket.getaddrinfo(url.host.strip("[]"), url.port)  # FFmpeg reports this as EIO
            raise


class PipeSource:
    """Standard input, which ends with its writer, or a named pipe, which waits for the next."""

    live = True

    def __init__(self, path: Path | None, settings: SourceSettings) -> None:
        self.name = str(path or "standard input")
        self.frame_interval = 1 / (settings.fps or DEFAULT_FPS)
        self._path, self._settings = path, settings

    def read_images(self) -> Generator[CapturedImage | None, None, None]:
        try:
            yield from decode_live_stream(self._open_packets, self._settings, self.name)
        except EOFError:
            if self._path is None:
                raise
            raise ConnectionError(f"{self.name} was closed by its writer") from None
        except (av.FFmpegError, OSError) as error:
            diagnosis = diagnose_stream_error(error, self.name)
            raise diagnosis if self._path else ValueError(str(diagnosis)) from None

    def _open_packets(self) -> AbstractContextManager[PacketStream]:
        location = str(self._path.absolute()) if self._path else "pipe:0"
        return demux_container(av.open(location, "r", options=LIVE_OPTIONS), self.name)


@contextmanager
def demux_container(container: av.container.InputContainer, name: str) -> Iterator[PacketStream]:
    with container:
        stream = require_video_stream(container, name)
        packets = (packet for packet in container.demux(stream) if packet.size)
        yield PacketStream(stream.cctx, FrameConverter(stream.cctx, stream), packets)


def require_video_stream(container: av.container.InputContainer, name: str) -> av.VideoStream:
    if stream := find_video_stream(container):
        return stream
    raise OSError(f"{name} sends no video that can be decoded")


def describe_http_status(status: int, name: str) -> OSError:
    if status in (401, 403):
        return OSError(f"{name} replied {status}: check the user and the password")
    return OSError(f"{name} replied {status}: check the path")


def diagnose_stream_error(error: Exception, name: str) -> OSError:
    """An error that names the cause. The libraries' own messages may contain the URL."""
    if status := HTTP_STATUSES.get(type(error)):
        return describe_http_status(status, name)
    match error:
        case ssl.SSLCertVerificationError():
            return OSError(
                f"{name} has an untrusted certificate ({error.verify_message}); "
                "to trust a camera's own, set `certificate` to its PEM file"
            )
        case ssl.SSLError():
            return OSError(f"{name} failed the TLS handshake ({error.reason})")
        case TimeoutError() | av.error.ExitError():
            return TimeoutError(f"{name} sends no frames")
        case ConnectionResetError() | av.error.EOFError() | http.client.IncompleteRead():
            return ConnectionError(f"{name} closed the stream")
        case av.error.InvalidDataError() | http.client.HTTPException():
            return OSError(f"{name} sends data that is not a supported video stream")
        case OSError(strerror=str()):
            return ConnectionError(f"{name} cannot be reached: {error.strerror}")
        case av.FFmpegError():
            return OSError(f"{name} failed: {error.strerror}")
    return OSError(str(error))  # raised in this package, without the URL
