"""The source for a `source` setting."""

import logging
import os
import re
from pathlib import Path

from edgetrack.sources.file_source import FileSource
from edgetrack.sources.picamera import PiCamera
from edgetrack.sources.settings import SourceSettings
from edgetrack.sources.source import Source
from edgetrack.sources.stream_url import StreamUrl, resembles_url
from edgetrack.sources.synthetic import SyntheticSequence
from edgetrack.sources.v4l2 import V4L2Camera

log = logging.getLogger(__name__)


def open_source(text: str, settings: SourceSettings) -> Source:
    """Reject an invalid name or file at once. A camera is opened later: it may not be there yet."""
    text = text.strip()
    if not text:
        raise ValueError("the source is empty: name a camera, a stream, a video or a directory")
    if camera := re.fullmatch(r"picamera2?(?::(\d{1,3}))?", text, re.IGNORECASE):
        return PiCamera(int(camera[1] or 0), settings)
    if settings.focus is not None:
        log.warning("focus has an effect only on a Pi camera")
    path = Path(os.path.expanduser(text))  # noqa: PTH111 (Path's raises for unknown users)
    exists = os.path.exists(path)  # noqa: PTH110 (Path's can raise, quoting a password)
    if text.startswith("/dev/") and not text.startswith(("/dev/shm/", "/dev/fd/", "/dev/stdin")):
        return V4L2Camera(text, settings)
    if text.isdecimal() and not exists:  # as OpenCV numbers them
        return V4L2Camera(f"/dev/video{text}", settings)
    if settings.max_exposure_ms:
        log.warning("max_exposure_ms has no effect on a stream or a file")
    if text.lower() == "demo":
        sequence = SyntheticSequence(settings.size or SyntheticSequence.SIZE)
        return FileSource("demo", sequence, settings)
    # These load PyAV and OpenSSL, which take over 20 MB.
    from edgetrack.sources.files import open_frame_reader
    from edgetrack.sources.http_stream import HttpStreamSource
    from edgetrack.sources.srt import SrtStreamSource
    from edgetrack.sources.stream import NetworkStreamSource, PipeSource

    if text in ("-", "/dev/stdin"):
        return PipeSource(None, settings)
    if exists and path.is_fifo():
        return PipeSource(path, settings)
    if resembles_url(text) and not exists:
        url = StreamUrl.parse(text)
        classes = {"http": HttpStreamSource, "https": HttpStreamSource, "srt": SrtStreamSource}
        return classes.get(url.scheme, NetworkStreamSource)(url, settings)
    return FileSource(text, open_frame_reader(path), settings)
