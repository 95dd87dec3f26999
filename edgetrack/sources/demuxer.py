"""A video's packets with usable timestamps, and what the container reveals about damage.

FFmpeg skips damaged data without an error, so the evidence is gathered here.
"""

from collections.abc import Iterator
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

import av
import av.container
import av.logging

from edgetrack.sources.ffmpeg import is_raw_stream
from edgetrack.sources.frame_reader import FileWarnings

MPEG_FORMATS = ("mpeg", "mpegts", "hls")  # their clock may restart, as where files were joined
MAX_MPEG_GAP_TICKS = 1 << 32  # of a 33-bit clock: a longer step forward is a step back
TS_LAYOUTS = (188, 0), (192, 4), (204, 16)  # a packet's size, and its sync byte's offset
TS_SYNC_BYTE, TS_PACKET_BYTES = 0x47, 188
MAX_SYNC_CHECK_BYTES = 16 << 20
AVI_CHUNK_HEADER_BYTES = 8
# Their packets lie back to back, apart from short headers.
DENSE_FORMATS, MAX_HEADER_BYTES = ("matroska", "flv", "mpeg"), 64
# Raw streams in which a block of zeros, as a power failure leaves, cannot be data.
UNPADDED_FORMATS, ZERO_BLOCK = ("h264", "hevc", "mjpeg"), bytes(4096)
FORMATS_WITH_DURATION = ("matroska", "flv", "asf")


class Damage(NamedTuple):
    """Unreadable bytes between two packets."""

    start_timestamp: int
    end_timestamp: int
    byte_count: int


class Demuxer:
    def __init__(
        self,
        container: av.container.InputContainer,
        stream: av.VideoStream,
        fps: float,
        warnings: FileWarnings,
        path: Path | None = None,
    ) -> None:
        """`path` is None for a stream, whose bytes cannot be inspected."""
        self.stream, self.warnings = stream, warnings
        self.format_name = container.format.name.partition(",")[0]
        # Such a stream may begin between keyframes, which is not damage.
        self.may_start_anywhere = self.format_name in MPEG_FORMATS or is_raw_stream(container)
        self.frame_ticks = 1 / fps / float(stream.time_base or 1)
        self.damage: list[Damage] = []  # found so far; the consumer removes what it has used
        self.min_packet_bytes = 1 << 30
        self._container, self._path = container, path
        self._packet_count = self._avi_entry_index = 0
        self._end_seconds = 0.0  # of the latest packet of any stream
        if path and av.logging.get_level() is None:
            av.logging.set_level(av.logging.PANIC)  # errors are then counted, but not printed
        self._error_count = av.logging.get_last_error()[0]

    def read_packets(self) -> Iterator[av.Packet]:
        """The non-empty video packets. A `pts` may be in decode order, or None."""
        packets = self._read_checked_packets()
        if self.format_name in MPEG_FORMATS:
            return self._join_mpeg_clocks(packets)
        return self._add_timestamps(packets) if is_raw_stream(self._container) else packets

    def _read_checked_packets(self) -> Iterator[av.Packet]:
        position, byte_count, packet_count = None, 0, 0  # since the previous video packet
        timestamp: int | None = None
        has_keyframe = False
        for packet in self._demux_all_streams():
            if packet.stream_index == self.stream.index:
                unread_count = self._count_unread_bytes(packet, position, byte_count, packet_count)
                has_error = self._has_new_error() and has_keyframe
                has_error |= self.format_name in UNPADDED_FORMATS and ZERO_BLOCK in bytes(packet)
                has_keyframe |= packet.is_keyframe
                if self.format_name == "avi":
                    packet.pts = packet.dts  # AVI stores no presentation timestamps
                if unread_count and timestamp is not None and packet.pts is not None:
                    self.damage.append(Damage(timestamp, packet.pts, unread_count))
                if (
                    packet.is_corrupt
                    or has_error
                    or (unread_count and self.format_name == "mpegts")
                ):
                    self.warnings.warn(
                        f"data is damaged or missing near frame {self._packet_count}"
                    )
                if packet.pos is not None:
                    position, byte_count, packet_count = packet.pos, 0, 0
                timestamp = timestamp if packet.pts is None else packet.pts
                self._packet_count += 1
                cost = max(packet.size, TS_PACKET_BYTES * (self.format_name == "mpegts"))
                self.min_packet_bytes = min(self.min_packet_bytes, cost)
                yield packet
            byte_count += packet.size + sum(data.data_size for data in packet.iter_sidedata())
            packet_count += 1
        if self._has_new_error() or self._is_truncated():
            self.warnings.warn(f"the file is truncated after {self._packet_count} frames")

    def _demux_all_streams(self) -> Iterator[av.Packet]:
        try:
            for packet in self._container.demux():
                if packet.pts is not None and packet.time_base:
                    seconds = (packet.pts + (packet.duration or 0)) * float(packet.time_base)
                    self._end_seconds = max(self._end_seconds, seconds)
                if packet.size:
                    yield packet
        except av.FFmpegError as error:
            raise OSError(
                f"{self.warnings.name}: read error at frame {self._packet_count}: {error.strerror}"
            ) from None

    def _has_new_error(self) -> bool:
        """Whether the demuxer, or a raw stream's decoder, has logged one since the last call."""
        previous_count = self._error_count
        self._error_count, error = av.logging.get_last_error()
        is_own = error is not None and error[1] == self._container.format.name
        return is_own and self._error_count > previous_count

    def _count_unread_bytes(
        self, packet: av.Packet, start: int | None, byte_count: int, packet_count: int
    ) -> int:
        """Between `start` and `packet`, where `packet_count` packets of `byte_count` were read."""
        if packet.pos is None or not self._path:
            return 0
        if self.format_name == "mpegts":
            start = packet.pos % TS_PACKET_BYTES if start is None else start
            return _count_unsynchronized_bytes(self._path, start, packet.pos) * (packet_count > 0)
        if self.format_name == "avi":
            return self._align_with_avi_index(packet)
        if self.format_name in DENSE_FORMATS and start is not None:
            return max(packet.pos - start - byte_count - MAX_HEADER_BYTES * packet_count, 0)
        return 0

    def _align_with_avi_index(self, packet: av.Packet) -> int:
        """FFmpeg numbers the chunks that it finds. Returns the bytes of those that it missed."""
        entries, byte_count = self.stream.index_entries, 0
        while self._avi_entry_index < len(entries):
            entry = entries[self._avi_entry_index]
            offset = entry.pos + AVI_CHUNK_HEADER_BYTES - (packet.pos or 0)
            if offset > 0:
                break
            self._avi_entry_index += 1
            if offset == 0:
                packet.dts = entry.timestamp
            else:
                byte_count += entry.size
        return byte_count

    def _is_truncated(self) -> bool:
        stream, duration = self.stream, (self._container.duration or 0) / av.time_base
        if self.format_name == "mov":
            return self._packet_count < len(stream.index_entries)
        if self.format_name == "mpegts" and self._path:
            return all(self._path.stat().st_size % size for size, _ in TS_LAYOUTS)
        if self.format_name == "avi":
            entries = stream.index_entries
            return self._avi_entry_index < len(entries) or (
                entries[-1].timestamp + 2 * self.frame_ticks < stream.frames if entries else False
            )
        tolerance = 1.5 * self.frame_ticks * float(stream.time_base or 0)
        return (
            self.format_name in FORMATS_WITH_DURATION and self._end_seconds + tolerance < duration
        )

    def _add_timestamps(self, packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
        """For raw H.264 and HEVC, from the durations that their headers state."""
        has_timestamps, timestamp = False, 0
        for packet in packets:
            if not (has_timestamps := has_timestamps or packet.dts is not None):
                packet.pts = timestamp
                timestamp += packet.duration or round(self.frame_ticks)
            yield packet

    def _join_mpeg_clocks(self, packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
        """A step forward is a gap, and stays. After a step back, the timestamps continue."""
        previous, offset, step = None, 0, round(self.frame_ticks)
        for packet, following in pairwise(chain(packets, [None])):
            assert packet is not None
            if (dts := packet.dts) is not None:
                delay = 0 if packet.pts is None else packet.pts - dts
                if previous is not None and following is not None and following.dts is not None:
                    is_outlier = not previous <= dts <= following.dts
                    if is_outlier and 0 < following.dts - previous <= 4 * step:
                        dts = (previous + following.dts) // 2  # one damaged header
                if previous is not None and not -step <= dts - previous < MAX_MPEG_GAP_TICKS:
                    offset += previous + step - dts
                    self.warnings.warn(
                        f"the timestamps restart near frame {self._packet_count - 2}, as in "
                        "joined files; the times continue, without any gap that was there"
                    )
                previous = dts
                if packet.pts is not None:
                    packet.pts = dts + offset + delay
            yield packet


def _count_unsynchronized_bytes(path: Path, start: int, stop: int) -> int:
    """The bytes of an MPEG-TS from `start` to `stop` whose packets lack the sync byte."""
    with path.open("rb", buffering=0) as file:
        file.seek(start)
        data = file.read(min(max(stop - start, 0), MAX_SYNC_CHECK_BYTES))
    samples = (data[offset::size] for size, offset in TS_LAYOUTS)
    fractions = (sample.count(TS_SYNC_BYTE) / len(sample) for sample in samples if sample)
    return round((1 - max(fractions, default=1)) * (stop - start))
