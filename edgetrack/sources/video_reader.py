"""Video files, through PyAV."""

import heapq
import logging
import statistics
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path

import av
import av.container

from edgetrack.core.array_types import Image
from edgetrack.sources.ffmpeg import FrameConverter, find_video_stream, get_frame_rate
from edgetrack.sources.frame_reader import FileFrame, FrameReader, fill_damaged_frames

log = logging.getLogger(__name__)

RATE_PROBE_PACKET_COUNT = 30
MPEG_FORMATS = ("mpeg", "mpegts", "hls")  # their clock may jump, as where files were joined
MAX_MPEG_GAP_TICKS = 10 * 90_000


class VideoReader(FrameReader):
    def __init__(self, path: Path) -> None:
        self.path = path
        container, stream = self._open()
        with container:
            # An AVI's header gives the tick rate, and a frame may last many ticks.
            ticks = _measure_frame_ticks(container, stream) if container.format.name == "avi" else 1
            self.fps = get_frame_rate(stream) / ticks
            # An estimate, and 0 if unknown.
            self.stated_length = round(
                stream.frames / ticks or (container.duration or 0) / av.time_base * self.fps
            )

    def read_frames(self) -> Iterator[FileFrame]:
        container, stream = self._open()
        with container:
            yield from fill_damaged_frames(
                decode_timed_images(container, stream, self.fps, str(self.path)), self.path
            )

    def read_timestamps(self) -> list[float]:
        """Each frame's `time`. This decodes the whole file."""
        container, stream = self._open()
        with container:
            return [
                time for _, time in decode_timed_images(container, stream, self.fps, str(self.path))
            ]

    def _open(self) -> tuple[av.container.InputContainer, av.VideoStream]:
        if not self.path.exists():
            raise FileNotFoundError(f"{self.path} does not exist")
        invalid = ValueError(f"{self.path} is not a video that can be decoded")
        try:
            # An absolute path keeps FFmpeg from parsing "12:30.mp4" as a URL.
            container = av.open(self.path.absolute(), "r")
        except av.error.PermissionError:
            raise PermissionError(f"{self.path}: permission denied") from None
        except av.FFmpegError:
            raise invalid from None
        if stream := find_video_stream(container):
            return container, stream
        container.close()
        raise invalid


def decode_timed_images(
    container: av.container.InputContainer, stream: av.VideoStream, fps: float, name: str
) -> Iterator[tuple[Image | None, float]]:
    """Each frame's image, or None if it is damaged, with strictly increasing seconds from 0."""
    converter, time_base = FrameConverter(), float(stream.time_base or 0)
    time, offset = -1 / fps, None
    for frame, timestamp in _decode_frames(container, stream, name):
        previous_time, time = time, time + 1 / fps
        if timestamp is not None:
            seconds = timestamp * time_base
            if offset is None or seconds - offset <= previous_time:
                offset = seconds - time
            time = seconds - offset
        yield frame and converter.convert_to_bgr(frame), time


def _decode_frames(
    container: av.container.InputContainer, stream: av.VideoStream, name: str
) -> Iterator[tuple[av.VideoFrame | None, int | None]]:
    """Frames and timestamps in display order, with None for each packet that gave no frame.

    Decoders drop some damaged packets without an error, so packets are matched to frames.
    """
    decoder = stream.cctx
    pending: list[int] = []  # a heap of the timestamps whose frames have not been output
    failed: set[int] = set()
    has_output = False
    start: int | None = None  # an MPEG stream may be cut between keyframes, which is not damage
    has_extra_packets = decoder.name == "vp8"  # hidden frames, or second fields
    for packet in _repair_timestamps(
        _demux_packets(container, stream, name), container.format.name
    ):
        if packet is not None and packet.pts is not None:
            if start is None and (packet.is_keyframe or container.format.name not in MPEG_FORMATS):
                start = packet.pts
            is_leading = start is None or (packet.pts < start and not has_output)
            if not (is_leading or packet.is_discard):
                heapq.heappush(pending, packet.pts)
        try:
            frames = decoder.decode(packet)
        except av.FFmpegError:
            frames = []
            if packet is not None and packet.pts is not None:
                failed.add(packet.pts)
            elif packet is not None:
                yield None, None
        for index, frame in enumerate(frames):
            has_output = True
            has_extra_packets |= frame.interlaced_frame
            if frame.pts is None or not pending:
                yield frame, frame.pts
                continue
            expected_count = len(frames) - index + (0 if packet is None else decoder.reorder_depth)
            while len(pending) > expected_count and pending[0] < frame.pts:
                if (missing := heapq.heappop(pending)) in failed or not has_extra_packets:
                    yield None, missing
            # Not frame.pts, which is in decode order in AVI and in remuxed raw H.264.
            yield frame, heapq.heappop(pending)
    yield from ((None, pts) for pts in sorted(pending) if pts in failed or not has_extra_packets)


def _repair_timestamps(
    packets: Iterator[av.Packet | None], format_name: str
) -> Iterator[av.Packet | None]:
    previous_dts, step, offset = None, 1, 0
    for packet in packets:
        if packet is not None and format_name == "avi":
            packet.pts = packet.dts  # AVI stores no presentation timestamps
        elif packet is not None and format_name in MPEG_FORMATS and packet.dts is not None:
            gap = 0 if previous_dts is None else packet.dts - previous_dts
            if 0 <= gap <= MAX_MPEG_GAP_TICKS:
                step = gap or step
            else:
                offset += step - gap
            previous_dts = packet.dts
            packet.pts = None if packet.pts is None else packet.pts + offset
        yield packet


def _demux_packets(
    container: av.container.InputContainer, stream: av.VideoStream, name: str
) -> Iterator[av.Packet | None]:
    """The non-empty packets, then None, which flushes the decoder."""
    packet_count = 0
    try:
        for packet in container.demux(stream):
            if packet.size:
                packet_count += 1
                yield packet
    except av.FFmpegError as error:
        raise OSError(f"{name}: read error at frame {packet_count}: {error.strerror}") from None
    if "mp4" in container.format.name and packet_count < len(stream.index_entries):
        log.warning("%s is truncated after %d frames", name, packet_count)
    yield None


def _measure_frame_ticks(container: av.container.InputContainer, stream: av.VideoStream) -> float:
    packets = islice(_demux_packets(container, stream, container.name), RATE_PROBE_PACKET_COUNT)
    timestamps = [p.dts for p in packets if p is not None and p.dts is not None]
    return max(statistics.median([b - a for a, b in pairwise(timestamps)] or [1]), 1)
