"""Frame-exact seeking in a video, from what one sequential read has recorded."""

import zlib
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

import av
import av.container

from edgetrack.core.array_types import Image
from edgetrack.sources.bit_depth import ValueRange
from edgetrack.sources.decoding import MAX_REORDER_FRAMES, PacketInfo
from edgetrack.sources.ffmpeg import is_raw_stream
from edgetrack.sources.frame_converter import FrameConverter
from edgetrack.sources.video_reader import VideoReader

BYTE_SEEK_FORMATS = ("mpeg", "mpegts")  # as in raw streams, timestamps have no index
KEYFRAME_OFFSETS = (0, 1, 3)  # damage can make a frame depend on data before its keyframe
MIN_KEYFRAME_DISTANCE = 4  # frames; it keeps the index of an intra-only video small
DAMAGED, UNKNOWN = -1, -2  # in place of a packet number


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
        self._packet_numbers.append(
            packet.number if packet else DAMAGED if image is None else UNKNOWN
        )
        self._checksums.append(0 if image is None else _compute_checksum(image))
        self._value_ranges.append(value_range)

    def read_images(self, start: int) -> Iterator[Image]:
        """The indexed frames that are not damaged, from `start`. Reading past them fails."""
        for offset in KEYFRAME_OFFSETS:
            position = bisect_right(self._keyframes, start, key=lambda k: k[0]) - 1 - offset
            if position >= 0:
                # A frame that is skipped may yet have been used to conceal damage.
                for index, image in self._decode_from(position, start, may_skip=not offset):
                    yield image
                    start = index + 1
        frames = islice(enumerate(self._reader.read_frames()), start, len(self._checksums))
        for index, frame in frames:
            if not frame.is_damaged:
                if _compute_checksum(frame.image) != self._checksums[index]:
                    break
                yield frame.image
        raise OSError(f"{self._reader.path} has changed since it was indexed")

    def _decode_from(
        self, keyframe_position: int, start: int, may_skip: bool
    ) -> Iterator[tuple[int, Image]]:
        """Ends early at the first frame that is missing, or differs from the indexed one."""
        keyframe_index, keyframe = self._keyframes[keyframe_position]
        numbers = self._packet_numbers
        indices = (index for index in range(start, len(numbers)) if numbers[index] != DAMAGED)
        skipped_numbers = set(numbers[keyframe_index:start]) if may_skip else set()
        container, stream = self._reader.open_video()
        with container:
            converter = FrameConverter(stream.cctx, stream)
            converter.size = self._size
            frames = _decode_packets(container, stream, keyframe, skipped_numbers)
            for index in indices:
                limit = numbers[index] + MAX_REORDER_FRAMES * 2
                frame = next(
                    (f for f in frames if f.pts == numbers[index] or (f.pts or 0) > limit), None
                )
                if frame is None:
                    return
                converter.bit_depth.value_range = self._value_ranges[index]
                image = converter.convert_to_bgr(frame)
                if _compute_checksum(image) != self._checksums[index]:
                    return
                yield index, image


def _decode_packets(
    container: av.container.InputContainer,
    stream: av.VideoStream,
    keyframe: PacketInfo,
    skipped_numbers: set[int],
) -> Iterator[av.VideoFrame]:
    """A frame's `pts` is its packet's number. Skipped ones are decoded if they are references."""
    packets = chain(_read_packets_from(container, stream, keyframe), [None])
    for number, packet in enumerate(packets, keyframe.number):
        if packet is not None:
            packet.pts = number
        stream.cctx.skip_frame = "NONREF" if number in skipped_numbers else "DEFAULT"
        with suppress(av.FFmpegError):
            yield from stream.cctx.decode(packet)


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
