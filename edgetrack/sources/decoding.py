"""From packets to numbered and timed frames. A damaged frame keeps its number."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import av

from edgetrack.sources.demuxer import Demuxer

MAX_REORDER_FRAMES = 8
MIN_INTERVAL_SECONDS = 1e-6
MAX_JITTER_SECONDS = 1.0  # a longer step back is a restart of the clock


class PacketInfo(NamedTuple):
    """What identifies a packet after a seek."""

    number: int  # in decode order
    position: int | None
    size: int
    is_keyframe: bool
    timestamp: int | None


class DecodedFrame(NamedTuple):
    timestamp: float | None
    frame: av.VideoFrame | None = None  # None if it is damaged
    packet: PacketInfo | None = None


def decode_timed_frames(demuxer: Demuxer) -> Iterator[tuple[float, DecodedFrame]]:
    """Each frame in display order, with strictly increasing seconds from 0."""
    time_base = float(demuxer.stream.time_base or 1)
    interval = demuxer.frame_ticks * time_base
    time, offset, is_corrupt = -interval, None, False
    for index, decoded in enumerate(_restore_lost_frames(_decode_frames(demuxer), demuxer)):
        if decoded.timestamp is None:
            time += interval
        else:
            seconds = decoded.timestamp * time_base
            if offset is not None and seconds - offset < time - MAX_JITTER_SECONDS:
                demuxer.warnings.warn(
                    f"the timestamps restart at frame {index}; the times continue"
                )
                offset = None
            offset = seconds - (time + interval) if offset is None else offset
            time = max(seconds - offset, time + MIN_INTERVAL_SECONDS)
        was_corrupt, is_corrupt = is_corrupt, bool(decoded.frame and decoded.frame.is_corrupt)
        if is_corrupt and not was_corrupt:
            demuxer.warnings.warn(f"frame {index} is partly damaged")
        yield time, decoded


def _decode_frames(demuxer: Demuxer) -> Iterator[DecodedFrame]:
    """Decoders drop some damaged packets without an error, so packets are matched to frames."""
    decoder = demuxer.stream.cctx
    packets: dict[int, PacketInfo] = {}  # those inside the decoder
    pending: list[int] = []  # a heap of the timestamps whose frames have not been output
    failed: set[int] = set()
    has_output, start = False, None
    has_extra_packets = decoder.name == "vp8"  # hidden frames, or second fields
    for number, packet in enumerate(chain(demuxer.read_packets(), [None])):  # None flushes
        timestamp = None
        if packet is not None:
            # The decoder copies `pts` to the frame, which thus names its packet.
            timestamp, packet.pts = packet.pts, number
            packets[number] = PacketInfo(
                number, packet.pos, packet.size, packet.is_keyframe, timestamp
            )
            packets.pop(number - 16 * MAX_REORDER_FRAMES, None)
        if packet is not None and timestamp is not None:
            if start is None and (packet.is_keyframe or not demuxer.may_start_anywhere):
                start = timestamp
            is_leading = start is None or (timestamp < start and not has_output)
            if not (is_leading or packet.is_discard):
                heapq.heappush(pending, timestamp)
        try:
            frames = decoder.decode(packet)
        except av.FFmpegError:
            frames = []
            if timestamp is not None:
                failed.add(timestamp)
            elif packet is not None:
                yield DecodedFrame(None)
        for index, frame in enumerate(frames):
            has_output = True
            has_extra_packets |= frame.interlaced_frame
            info = None if frame.pts is None else packets.get(frame.pts)
            if info is None or info.timestamp is None or not pending:
                yield DecodedFrame(info.timestamp if info else None, frame, info)
                continue
            expected_count = len(frames) - index + (0 if packet is None else decoder.reorder_depth)
            while len(pending) > expected_count and pending[0] < info.timestamp:
                if (missing := heapq.heappop(pending)) in failed or not has_extra_packets:
                    yield DecodedFrame(missing)
            # Not the packet's timestamp, which is in decode order in AVI and in raw H.264.
            yield DecodedFrame(heapq.heappop(pending), frame, info)
    yield from (DecodedFrame(t) for t in sorted(pending) if t in failed or not has_extra_packets)


def _restore_lost_frames(
    frames: Iterable[DecodedFrame], demuxer: Demuxer
) -> Iterator[DecodedFrame]:
    """Fill a gap in the timestamps with damaged frames, if unreadable bytes account for it."""
    previous, ticks, restored_count = None, demuxer.frame_ticks, 0
    for index, decoded in enumerate(frames):
        timestamp = decoded.timestamp
        if demuxer.damage and previous is not None and timestamp is not None:
            if timestamp <= previous and not decoded.frame:
                continue  # debris with the timestamp of another frame
            margin = MAX_REORDER_FRAMES * ticks * bool(demuxer.stream.cctx.reorder_depth)
            demuxer.damage = [d for d in demuxer.damage if d.end_timestamp + margin > previous]
            byte_count = sum(
                d.byte_count for d in demuxer.damage if d.start_timestamp - margin < timestamp
            )
            step_count = round((timestamp - previous) / ticks)
            if 1 < step_count <= 1 + 4 * byte_count / demuxer.min_packet_bytes:
                for step in range(1, step_count):
                    yield DecodedFrame(previous + (timestamp - previous) * step / step_count)
                restored_count += step_count - 1
            elif byte_count and step_count > 1:  # recording had stopped, too
                demuxer.warnings.warn(f"data is damaged before frame {index + restored_count}")
        previous = timestamp
        yield decoded
