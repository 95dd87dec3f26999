"""Resizing of whole frames."""

from typing import cast

import cv2

from edgetrack.core.array_types import Image


def resize_image(image: Image, size: tuple[int, int]) -> Image:
    """Halve while that is exact, as cv2.INTER_AREA is five times slower at other ratios."""
    height, width = image.shape[:2]
    if (width, height) == size:
        return image
    ratios = width / size[0], height / size[1]
    if min(ratios) >= 2 and width % 2 == height % 2 == 0:
        return resize_image(cast(Image, cv2.resize(image, (width // 2, height // 2))), size)
    interpolation = cv2.INTER_AREA if max(ratios) > 2 else cv2.INTER_LINEAR  # which would alias
    return cast(Image, cv2.resize(image, size, interpolation=interpolation))
