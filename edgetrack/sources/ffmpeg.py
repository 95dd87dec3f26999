"""PyAV helpers that files and streams share."""

from typing import cast

import av
import av.container
import numpy as np
from av.video.reformatter import VideoReformatter

from edgetrack.core.array_types import Image
from edgetrack.sources.bit_depth import BitDepthConverter
from edgetrack.sources.settings import DEFAULT_FPS

MAX_FPS = 1000


def find_video_stream(container: av.container.InputContainer) -> av.VideoStream | None:
    """The main video stream, set to decode on the calling thread."""
    stream = container.streams.best("video")
    # FFmpeg opens a text file as a video of a terminal.
    if not isinstance(stream, av.VideoStream) or container.format.name == "tty":
        return None
    if stream.cctx is None:
        return None
    stream.cctx.thread_count = 1  # each further thread delays the output by a frame
    return stream


def get_frame_rate(stream: av.VideoStream) -> float:
    rates = (float(rate) for rate in (stream.average_rate, stream.guessed_rate) if rate)
    return next((rate for rate in rates if rate <= MAX_FPS), DEFAULT_FPS)


class FrameConverter:
    """Converts one stream's decoded frames to upright 8-bit BGR images."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()
        self._bit_depth = BitDepthConverter()

    def convert_to_bgr(self, frame: av.VideoFrame) -> Image:
        components = frame.format.components
        # Deep YUV is HDR video and uses its nominal range; deep gray and RGB are sensor data.
        if components[0].bits > 8 and (len(components) == 1 or frame.format.is_rgb):
            pixel_format = "gray16le" if len(components) == 1 else "bgr48le"
        else:
            pixel_format = "bgr24"
        converted = self._reformatter.reformat(
            frame, format=pixel_format, interpolation="BICUBIC", threads=1
        )
        # A frame that needs no conversion is the decoder's reference, and must be copied.
        pixels = converted.to_ndarray().copy() if converted is frame else converted.to_ndarray()
        image = self._bit_depth.convert_to_bgr(pixels)
        return cast(Image, np.ascontiguousarray(np.rot90(image, round(frame.rotation / 90))))
