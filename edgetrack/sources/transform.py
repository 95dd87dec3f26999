"""Flips, cropping and resizing in software, for a source that cannot do them itself."""

from typing import cast

import cv2
import numpy as np

from edgetrack.core.array_types import Image
from edgetrack.imaging.resizing import resize_image
from edgetrack.sources.settings import SourceSettings


def transform_image(image: Image, settings: SourceSettings) -> Image:
    hflip, vflip = settings.flips
    if hflip or vflip:
        image = cast(Image, cv2.flip(image, -1 if hflip and vflip else int(hflip)))
    if settings.roi:
        x, y, width, height = settings.compute_crop(image.shape[1], image.shape[0])
        image = np.ascontiguousarray(image[y : y + height, x : x + width])
    return resize_image(image, settings.size) if settings.size else image
