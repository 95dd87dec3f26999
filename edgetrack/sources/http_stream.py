"""HTTP cameras: MJPEG streams, snapshot URLs, other live streams, and video files."""

import io
import math
import string
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPResponse
from types import SimpleNamespace
from urllib.parse import quote

import av
import av.container

from edgetrack.sources import stream
from edgetrack.sources.demuxer import Demuxer
from edgetrack.sources.ffmpeg import get_frame_rate
from edgetrack.sources.file_source import throttle_frames
from edgetrack.sources.frame_converter import FrameConverter
from edgetrack.sources.frame_reader import FileWarnings
from edgetrack.sources.live_decoder import PacketStream, decode_live_stream
from edgetrack.sources.mjpeg import MAX_IMAGE_BYTES, split_jpegs
from edgetrack.sources.source import CapturedImage
from edgetrack.sources.video_reader import decode_file_frames

SNAPSHOT_FPS = 10.0
MAX_PLAYLIST_GAP_SECONDS = 10.0
CHUNK_BYTES = 65536
MAX_SEGMENT_BYTES = 128 * 2**20
SNAPSHOT_CODECS = {"image/png": "png", "image/bmp": "bmp", "image/webp": "webp"}


class HttpStreamSource(stream.NetworkStreamSource):
    def _read_stream(self) -> Iterator[CapturedImage | None]:
        response = self._send_request()
        content_type = response.headers.get_content_type()
        if content_type == "text/html":
            response.close()
            raise OSError(f"{self.name} sends a web page: use the URL of the stream inside it")
        if content_type.startswith(("multipart/", "image/")) or "jpeg" in content_type:
            open_stream = self._open_images
        elif "mpegurl" in content_type or self._url.location.lower().partition("?")[0].endswith(
            ".m3u8"
        ):
            response.close()
            return self._play_file(self._open_playlist(response.url))
        elif response.length is None:
            open_stream = self._open_video
        else:
            response.close()
            return self._play_file(self._open_container({}))
        return decode_live_stream(lambda: open_stream(response), self._settings, self.name)

    def _send_request(self, url: str | None = None) -> HTTPResponse:
        url = url or f"{self._url.scheme}://{quote(self._url.location, safe=string.punctuation)}"
        passwords = urllib.request.HTTPPasswordMgrWithDefaultRealm()
        if self._url.login:
            passwords.add_password(None, str(self._url), *self._url.credentials)
        opener = urllib.request.build_opener(
            urllib.request.HTTPSHandler(context=self._tls_context),
            urllib.request.HTTPBasicAuthHandler(passwords),
            urllib.request.HTTPDigestAuthHandler(passwords),
        )
        try:
            return opener.open(url, timeout=stream.READ_TIMEOUT_SECONDS)
        except urllib.error.HTTPError as error:
            raise stream.describe_http_status(error.code, self.name) from None
        except urllib.error.URLError as error:
            if isinstance(error.reason, OSError):
                raise error.reason from None
            raise OSError(f"{self.name} redirects to a URL that cannot be opened") from None
        except (ValueError, KeyError):
            raise OSError(f"{self.name} needs a login other than Basic or Digest") from None

    @contextmanager
    def _open_images(self, response: HTTPResponse) -> Iterator[PacketStream]:
        content_type = response.headers.get_content_type()
        decoder = av.CodecContext.create(SNAPSHOT_CODECS.get(content_type, "mjpeg"), "r")
        assert isinstance(decoder, av.VideoCodecContext)
        decoder.thread_count = 1
        with response:
            if content_type.startswith("image/"):
                images = self._poll_snapshots(response)
            else:
                images = self._read_jpegs(response)
            yield PacketStream(
                decoder, FrameConverter(decoder), map(_create_keyframe_packet, images)
            )

    def _read_jpegs(self, response: HTTPResponse) -> Iterator[bytes]:
        return split_jpegs(iter(lambda: response.read1(CHUNK_BYTES), b""), self.name)

    def _poll_snapshots(self, response: HTTPResponse) -> Iterator[bytes]:
        self.frame_interval = 1 / (self._settings.fps or SNAPSHOT_FPS)
        while True:
            due = time.monotonic() + self.frame_interval
            with response:
                if response.headers.get_content_type() not in SNAPSHOT_CODECS:
                    yield from self._read_jpegs(response)
                elif data := response.read(MAX_IMAGE_BYTES):
                    yield data
            time.sleep(max(due - time.monotonic(), 0))
            response = self._send_request()

    @contextmanager
    def _open_video(self, response: HTTPResponse) -> Iterator[PacketStream]:
        with response:
            # `read` would wait for a whole buffer.
            reader = SimpleNamespace(read=response.read1)
            container = av.open(reader, "r", options=stream.LIVE_OPTIONS)
            with stream.demux_container(container, self.name) as packet_stream:
                yield packet_stream

    def _open_playlist(self, url: str) -> av.container.InputContainer:
        """HLS, through our own requests: FFmpeg does not apply its TLS options to segments."""

        def open_segment(segment_url: str, flags: int, options: dict[str, str]) -> io.BytesIO:
            if not segment_url.startswith(("http://", "https://")):
                raise OSError(f"{self.name} lists a segment that is not an HTTP URL")
            with self._send_request(segment_url) as response:
                return io.BytesIO(response.read(MAX_SEGMENT_BYTES))

        return av.open(url, "r", "hls", {"http_persistent": "0"}, io_open=open_segment)

    def _play_file(self, container: av.container.InputContainer) -> Iterator[CapturedImage | None]:
        """A file or an HLS playlist, which the server does not pace."""
        with container:
            video = stream.require_video_stream(container, self.name)
            fps = get_frame_rate(container, video)
            self.frame_interval = 1 / (self._settings.fps or fps)
            frames = decode_file_frames(Demuxer(container, video, fps, FileWarnings(self.name)))
            # A live playlist has already waited through any gap in its timestamps.
            max_gap = MAX_PLAYLIST_GAP_SECONDS if container.format.name == "hls" else math.inf
            try:
                yield from throttle_frames(frames, self._settings, self.frame_interval, max_gap)
            except ValueError as error:  # a live source is retried, not ended
                raise OSError(str(error)) from None
        raise EOFError


def _create_keyframe_packet(data: bytes) -> av.Packet:
    packet: av.Packet = av.Packet(len(data))  # unlike Packet(data), with the decoder's padding
    packet.update(data)
    packet.is_keyframe = True
    return packet
