"""Low-latency H.264 that a receiver can join at any keyframe."""

import logging
import re
from collections import deque
from fractions import Fraction

import av
import numpy as np
from av.video.frame import PictureType

log = logging.getLogger(__name__)

TIME_BASE = Fraction(1, 90_000)  # RTP's clock for video
HARDWARE_CODEC, SOFTWARE_CODEC = "h264_v4l2m2m", "libx264"  # every Pi before the 5 has the first
SOFTWARE_OPTIONS = {"preset": "superfast", "tune": "zerolatency", "profile": "baseline"}
KEYFRAME_INTERVAL_SECONDS = 0.5
RATE_BUFFER_SECONDS = 0.15  # bounds a keyframe's size, and thus its delay on a full link
DEFAULT_FPS, MAX_FPS_RATIO = 30, 1.25
PROBE_FRAME_COUNT, MAX_PROBE_ERROR = 4, 12  # mean absolute difference of 8-bit values
IDR_TYPE, PARAMETER_SET_TYPES = 5, (7, 8)  # of NAL units
START_CODE = b"\0\0\1"


class ParameterSetRepeater:
    """The Pi's encoder emits the SPS and PPS once, but a late receiver needs them too."""

    def __init__(self) -> None:
        self._parameter_sets = b""

    def process_packet(self, data: bytes) -> tuple[bytes, bool]:
        """Return the Annex B data to send, and whether it is a keyframe."""
        units = [unit for unit in re.split(b"\0?" + START_CODE, data) if unit]
        found = [b"\0" + START_CODE + unit for unit in units if unit[0] & 31 in PARAMETER_SET_TYPES]
        self._parameter_sets = b"".join(found) or self._parameter_sets
        is_keyframe = any(unit[0] & 31 == IDR_TYPE for unit in units)
        return self._parameter_sets + data if is_keyframe and not found else data, is_keyframe


class StreamEncoder:
    """Reopens its codec when the frames' size or rate changes. `bit_rate` is per second."""

    def __init__(self, codec_name: str | None, bit_rate: int) -> None:
        self._requested_codec_name, self._bit_rate = codec_name, bit_rate
        self._context: av.VideoCodecContext | None = None
        self._repeater = ParameterSetRepeater()
        self._frame_times: deque[float] = deque(maxlen=16)
        self._keyframe_time = 0.0

    def encode_frame(self, frame: av.VideoFrame, time: float) -> list[av.Packet]:
        """`time` is in seconds, and increases."""
        size = max(frame.width & ~1, 2), max(frame.height & ~1, 2)  # 4:2:0 needs even sizes
        frame = frame.reformat(*size, "yuv420p", src_color_range="JPEG", dst_color_range="MPEG")
        self._frame_times.append(time)
        fps, context = self._estimate_fps(), self._context
        if not context or size != (context.width, context.height):
            codec_name = self._requested_codec_name or select_codec(frame, self._bit_rate)
            log.info("encoding %dx%d with %s", *size, codec_name)
            context = open_codec(codec_name, size, fps, self._bit_rate)
        elif not 1 / MAX_FPS_RATIO < fps / context.framerate < MAX_FPS_RATIO:
            context = open_codec(context.name, size, fps, self._bit_rate)  # bits are per frame
        is_due = time + 0.5 / fps >= self._keyframe_time + KEYFRAME_INTERVAL_SECONDS
        frame.pict_type = PictureType.NONE
        if is_due or context is not self._context:
            frame.pict_type, self._keyframe_time = PictureType.I, time
        frame.pts, frame.time_base, self._context = round(time / TIME_BASE), TIME_BASE, context
        return [self._complete_packet(packet) for packet in context.encode(frame)]

    def _estimate_fps(self) -> int:
        intervals = np.diff(self._frame_times)
        return max(round(1 / np.median(intervals)), 1) if len(intervals) >= 3 else DEFAULT_FPS

    def _complete_packet(self, source: av.Packet) -> av.Packet:
        data, is_keyframe = self._repeater.process_packet(bytes(source))
        packet = av.Packet(data)
        packet.pts = packet.dts = source.pts
        packet.time_base, packet.is_keyframe = TIME_BASE, is_keyframe
        return packet


def open_codec(name: str, size: tuple[int, int], fps: int, bit_rate: int) -> av.VideoCodecContext:
    context = av.CodecContext.create(name, "w")
    assert isinstance(context, av.VideoCodecContext)
    context.width, context.height = size
    context.pix_fmt, context.time_base, context.framerate = "yuv420p", TIME_BASE, Fraction(fps)
    context.bit_rate, context.gop_size, context.max_b_frames = bit_rate, fps, 0
    context.thread_count = 1  # the other cores are the tracker's
    context.colorspace = 6  # BT.601, as in JPEG; receivers assume BT.709 for large frames
    context.options = {
        "maxrate": str(bit_rate),
        "bufsize": str(round(bit_rate * max(RATE_BUFFER_SECONDS, 1 / fps))),
        "forced-idr": "1",
        **(SOFTWARE_OPTIONS if name == SOFTWARE_CODEC else {}),
    }
    context.open()
    return context


def select_codec(frame: av.VideoFrame, bit_rate: int) -> str:
    """Choose the hardware if it reproduces `frame`: a driver may corrupt sizes that it must pad."""
    try:
        encoder = open_codec(HARDWARE_CODEC, (frame.width, frame.height), DEFAULT_FPS, bit_rate)
        decoder, images = av.CodecContext.create("h264", "r"), []
        for index in range(PROBE_FRAME_COUNT):
            frame.pts, frame.time_base = round(index / DEFAULT_FPS / TIME_BASE), TIME_BASE
            for packet in encoder.encode(frame):
                images += [each.to_ndarray() for each in decoder.decode(packet)]
        expected = frame.to_ndarray().astype(int)
        if images and abs(images[-1] - expected).mean() < MAX_PROBE_ERROR:
            return HARDWARE_CODEC
        log.warning("%s does not reproduce a %dx%d frame", encoder.name, frame.width, frame.height)
    except (av.FFmpegError, ValueError) as error:
        log.debug("%s is unavailable: %s", HARDWARE_CODEC, error)
    return SOFTWARE_CODEC
