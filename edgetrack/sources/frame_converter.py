"""From decoded frames to the 8-bit BGR images that a player would show."""

import math
import struct
from typing import cast

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from edgetrack.core.array_types import Image
from edgetrack.imaging.resizing import resize_image
from edgetrack.sources.bit_depth import BitDepthConverter

MAX_PIXEL_ASPECT_RATIO = 8  # beyond it, the header is taken to be wrong
ASPECT_RATIO_TOLERANCE = 0.02


class FrameConverter:
    """Applies one stream's crop, pixel aspect ratio and display matrix, in that order."""

    def __init__(self, decoder: av.VideoCodecContext, stream: av.VideoStream | None = None) -> None:
        self.bit_depth = BitDepthConverter()
        self.size: tuple[int, int] | None = None  # if set, other resolutions are scaled to it
        self._decoder, self._reformatter = decoder, VideoReformatter()
        # The container's ratio overrides the codec's, which may change within the stream.
        ratio = stream.sample_aspect_ratio if stream else None
        self._container_ratio = ratio if ratio and ratio != decoder.sample_aspect_ratio else None
        self._crop = struct.unpack("<4I", decoder.coded_side_data.get("frame_cropping", bytes(16)))

    def convert_to_bgr(self, frame: av.VideoFrame) -> Image:
        pixels = self._read_pixels(frame)
        top, bottom, left, right = self._crop
        if top + bottom < frame.height and left + right < frame.width:
            pixels = pixels[top : frame.height - bottom, left : frame.width - right]
        image = self.bit_depth.convert_to_bgr(pixels)
        ratio = float(self._container_ratio or self._decoder.sample_aspect_ratio or 1)
        if 1 / MAX_PIXEL_ASPECT_RATIO <= ratio <= MAX_PIXEL_ASPECT_RATIO:
            image = resize_image(image, (max(round(image.shape[1] * ratio), 1), image.shape[0]))
        if matrix := frame.side_data.get("DISPLAYMATRIX"):
            image = apply_display_matrix(image, np.frombuffer(bytes(matrix), np.int32))
        if self.size and has_same_aspect_ratio(image.shape[1::-1], self.size):
            image = resize_image(image, self.size)
        return cast(Image, np.ascontiguousarray(image))

    def _read_pixels(self, frame: av.VideoFrame) -> np.ndarray:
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
        return converted.to_ndarray().copy() if converted is frame else converted.to_ndarray()


def has_same_aspect_ratio(size: tuple[int, ...], other: tuple[int, ...]) -> bool:
    return math.isclose(size[0] * other[1], other[0] * size[1], rel_tol=ASPECT_RATIO_TOLERANCE)


def apply_display_matrix(image: Image, matrix: np.ndarray) -> Image:
    """Rotate and mirror. FFmpeg's 3x3 `matrix` multiplies the row vector (x, y, 1)."""
    linear = matrix.reshape(3, 3)[:2, :2].T.astype(float)
    if not np.linalg.det(linear):
        return image
    linear /= np.hypot(*linear)  # FFmpeg has put any scale into the pixel aspect ratio
    (a, b), (c, d) = rounded = linear.round()
    if not np.allclose(linear, rounded, atol=0.01):  # an oblique angle keeps the frame's size
        center = (np.array(image.shape[1::-1]) - 1) / 2
        affine = np.column_stack([linear, center - linear @ center])
        return cast(Image, cv2.warpAffine(image, affine, image.shape[1::-1]))
    if b:
        image = cast(Image, cv2.transpose(image))
    hflip, vflip = a + b < 0, c + d < 0
    if hflip or vflip:
        image = cast(Image, cv2.flip(image, -1 if hflip and vflip else int(hflip)))
    return image
