"""Encodes and decodes frames and score maps."""

import struct
from contextlib import suppress
from typing import cast

import cv2
import numpy as np

from edgetrack.core.array_types import Float32Array, Image
from edgetrack.imaging.resizing import resize_image

JPEG_QUALITY = 88


def encode_jpeg(image: Image, width: int | None = None) -> bytes:
    if width and width < image.shape[1]:
        size = width, max(round(image.shape[0] * width / image.shape[1]), 1)
        image = resize_image(image, size)
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()


def encode_score_map(scores: Float32Array) -> bytes:
    return cv2.imencode(".png", cv2.convertScaleAbs(scores.clip(0, 1), alpha=255))[1].tobytes()


def read_jpeg_size(data: bytes) -> tuple[int, int]:
    position = 2
    with suppress(struct.error):
        while data.startswith(b"\xff\xd8"):
            marker, length, height, width = struct.unpack_from(">HHxHH", data, position)
            if 0xFFC0 <= marker <= 0xFFC2:  # start of frame
                return width, height
            if not (marker in (0xFFC4, 0xFFDB, 0xFFDD) or 0xFFE0 <= marker <= 0xFFFE):
                break
            position += 2 + length
    raise ValueError("the image is not a JPEG")


def decode_image(
    data: bytes, size: tuple[int, int] | None = None, *, force_color: bool = False
) -> Image:
    mode = cv2.IMREAD_COLOR if force_color else cv2.IMREAD_ANYCOLOR
    image = cv2.imdecode(np.frombuffer(data, np.uint8), mode)
    if image is None:
        raise ValueError("an image cannot be decoded")
    return cast(Image, cv2.resize(image, size) if size and size != image.shape[1::-1] else image)
