"""Video files, through PyAV."""

import statistics
from collections.abc import Callable, Iterator
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import av
import av.container

from edgetrack.core.array_types import Image
from edgetrack.core.files import read_bytes_limited
from edgetrack.sources.bit_depth import ValueRange
from edgetrack.sources.decoding import PacketInfo, decode_timed_frames
from edgetrack.sources.demuxer import Demuxer
from edgetrack.sources.ffmpeg import find_video_stream, get_frame_rate
from edgetrack.sources.frame_converter import FrameConverter
from edgetrack.sources.frame_reader import (
    DecodedImage,
    FileFrame,
    FileWarnings,
    FrameReader,
    fill_damaged_frames,
)

RATE_PROBE_PACKET_COUNT = 30
# Arguments for a second `av.open`, by the format that the first one detected.
REOPEN_ARGUMENTS: dict[str, dict[str, Any]] = {
    "mpegts": {"container_options": {"resync_size": str(2**31 - 1)}},  # read past any damage
    "jpeg_pipe": {"format": "mjpeg"},  # which gives each image's position
}

# Gets each frame's image and packet, and the bit depth converter's range before that frame.
FrameObserver = Callable[[Image | None, PacketInfo | None, ValueRange | None], None]


class VideoReader(FrameReader):
    def __init__(self, path: Path, capture_fps: float | None = None) -> None:
        self.path, self._capture_fps, self._warnings = path, capture_fps, FileWarnings(path)
        container, stream = self.open_video()
        with container:
            # An AVI's header gives the tick rate, and a frame may last many ticks.
            ticks = _measure_frame_ticks(container, stream) if container.format.name == "avi" else 1
            self._file_fps = get_frame_rate(container, stream) / ticks
            self.stored_size = stream.cctx.width, stream.cctx.height
            # An estimate, and 0 if unknown.
            self.stated_length = round(
                stream.frames / ticks or (container.duration or 0) / av.time_base * self._file_fps
            )
        super().__init__(self._file_fps, capture_fps)

    def read_frames(self, observer: FrameObserver | None = None) -> Iterator[FileFrame]:
        container, stream = self.open_video()
        with container:
            demuxer = Demuxer(container, stream, self._file_fps, self._warnings, self.path)
            yield from decode_file_frames(demuxer, self._capture_fps, observer)

    def read_timestamps(self) -> list[float]:
        """Each frame's `time`. This decodes the whole file."""
        return [frame.time for frame in self.read_frames()]

    def open_video(self) -> tuple[av.container.InputContainer, av.VideoStream]:
        if not self.path.exists():
            raise FileNotFoundError(f"{self.path} does not exist")
        invalid = ValueError(f"{self.path} is not a video that can be decoded")
        try:
            # An absolute path keeps FFmpeg from parsing "12:30.mp4" as a URL.
            container = av.open(self.path.absolute(), "r")
            if arguments := REOPEN_ARGUMENTS.get(container.format.name):
                container.close()
                container = av.open(self.path.absolute(), "r", **arguments)
        except av.error.PermissionError:
            raise PermissionError(f"{self.path}: permission denied") from None
        except av.FFmpegError:
            if read_bytes_limited(self.path, 8)[4:8] == b"ftyp":
                raise ValueError(f"{invalid}: it is truncated, or its index is damaged") from None
            raise invalid from None
        if stream := find_video_stream(container):
            return container, stream
        container.close()
        raise invalid


def decode_file_frames(
    demuxer: Demuxer, capture_fps: float | None = None, observer: FrameObserver | None = None
) -> Iterator[FileFrame]:
    """Frames of another resolution are scaled to the first one's, as in a player's window."""
    converter = FrameConverter(demuxer.stream.cctx, demuxer.stream)

    def decode_images() -> Iterator[DecodedImage]:
        for index, (time, (_, frame, packet)) in enumerate(decode_timed_frames(demuxer)):
            image, value_range = None, converter.bit_depth.value_range
            if frame:
                image = converter.convert_to_bgr(frame)
                converter.size = converter.size or (image.shape[1], image.shape[0])
            if observer:
                observer(image, packet, value_range)
            yield DecodedImage(index, index / capture_fps if capture_fps else time, image)

    return fill_damaged_frames(decode_images(), demuxer.warnings)


def _measure_frame_ticks(container: av.container.InputContainer, stream: av.VideoStream) -> float:
    packets = Demuxer(container, stream, 1, FileWarnings(container.name)).read_packets()
    timestamps = [p.dts for p in islice(packets, RATE_PROBE_PACKET_COUNT) if p.dts is not None]
    return max(statistics.median([b - a for a, b in pairwise(timestamps)] or [1]), 1)
