"""Frame-exact seeking in a video, from what one sequential read has recorded."""

import zlib
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

import av
import av.container

from edgetrack.core.array_types import Image
from edgetrack.sources.bit_depth import ValueRange
from edgetrack.sources.decoding import PacketInfo
from edgetrack.sources.ffmpeg import is_raw_stream
from edgetrack.sources.frame_converter import FrameConverter
from edgetrack.sources.video_reader import VideoReader

BYTE_SEEK_FORMATS = ("mpeg", "mpegts")  # as in raw streams, timestamps have no index
KEYFRAME_OFFSETS = (0, 1, 3)  # damage can make a frame depend on data before its keyframe
MIN_KEYFRAME_DISTANCE = 4  # frames; it keeps the index of an intra-only video small
NO_PACKET = -1


class VideoIndex:
    """Each frame after a seek is compared with its checksum, as seeking can be inexact."""

    def __init__(self, reader: VideoReader) -> None:
        self._reader = reader
        self._size: tuple[int, int] | None = None
        self._packet_numbers = array("q")
        self._checksums = array("I")
        self._value_ranges: list[ValueRange | None] = []
        self._keyframes: list[tuple[int, PacketInfo]] = []  # with their frame indices

    def add_frame(
        self, image: Image | None, packet: PacketInfo | None, value_range: ValueRange | None
    ) -> None:
        index = len(self._checksums)
        is_due = not self._keyframes or index - self._keyframes[-1][0] >= MIN_KEYFRAME_DISTANCE
        if packet and packet.is_keyframe and packet.position is not None and is_due:
            self._keyframes.append((index, packet))
        if image is not None and not self._size:
            self._size = image.shape[1], image.shape[0]
        self._packet_numbers.append(packet.number if packet else NO_PACKET)
        self._checksums.append(0 if image is None else _compute_checksum(image))
        self._value_ranges.append(value_range)

    def read_images(self, indices: list[int]) -> Iterator[Image]:
        """The undamaged frames at ascending `indices`."""
        count = 0
        for offset in KEYFRAME_OFFSETS:
            if count == len(indices):
                return
            position = bisect_right(self._keyframes, indices[count], key=lambda k: k[0]) - 1
            if position >= offset:
                keyframe = self._keyframes[position - offset][1]
                # Frames that are skipped may yet be used to conceal damage.
                for image in self._decode_from(keyframe, indices[count:], may_skip=not offset):
                    yield image
                    count += 1
        frames = enumerate(self._reader.read_frames())
        for index in indices[count:]:
            frame = next((frame for other, frame in frames if other == index), None)
            if not frame or _compute_checksum(frame.image) != self._checksums[index]:
                raise OSError(f"{self._reader.path} has changed since it was indexed")
            yield frame.image

    def _decode_from(
        self, keyframe: PacketInfo, indices: list[int], may_skip: bool
    ) -> Iterator[Image]:
        """Ends early at the first frame that is missing, or differs from the indexed one."""
        container, stream = self._reader.open_video()
        with container:
            converter = FrameConverter(stream.cctx, stream)
            converter.size = self._size
            numbers = {self._packet_numbers[index] for index in indices}
            frames = _decode_packets(container, stream, keyframe, numbers, may_skip)
            for index, frame in zip(indices, frames, strict=False):
                converter.bit_depth.value_range = self._value_ranges[index]
                image = converter.convert_to_bgr(frame)
                if _compute_checksum(image) != self._checksums[index]:
                    return
                yield image


def _decode_packets(
    container: av.container.InputContainer,
    stream: av.VideoStream,
    keyframe: PacketInfo,
    numbers: set[int],
    may_skip: bool,
) -> Iterator[av.VideoFrame]:
    """The frames of the packets in `numbers`. Others are decoded if a frame may refer to them."""
    packets = chain(_read_packets_from(container, stream, keyframe), [None])
    for number, packet in enumerate(packets, keyframe.number):
        if packet is not None:
            packet.pts = number
        stream.cctx.skip_frame = "NONREF" if may_skip and number not in numbers else "DEFAULT"
        frames = []
        with suppress(av.FFmpegError):
            frames = stream.cctx.decode(packet)
        yield from (frame for frame in frames if frame.pts in numbers)


def _read_packets_from(
    container: av.container.InputContainer, stream: av.VideoStream, keyframe: PacketInfo
) -> Iterator[av.Packet]:
    """Nothing if the seek does not lead to `keyframe`."""
    assert keyframe.position is not None
    with suppress(av.FFmpegError):
        if container.format.name in BYTE_SEEK_FORMATS or is_raw_stream(container):
            container.seek(keyframe.position, unsupported_byte_offset=True)
        elif keyframe.number:
            container.seek(keyframe.timestamp or 0, stream=stream)
        packets = (packet for packet in container.demux(stream) if packet.size)
        for packet in packets:
            if (packet.pos or 0) > keyframe.position:
                return
            if packet.pos in (keyframe.position, None) and packet.size == keyframe.size:
                yield from chain([packet], packets)


def _compute_checksum(image: Image) -> int:
    return zlib.crc32(image[::4].tobytes())
