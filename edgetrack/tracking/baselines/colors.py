"""The RGB bins that mean-shift and the color view count."""

import cv2
import numpy as np

from edgetrack.core.array_types import Bins, Image


def compute_rgb_bins(yuv: Image, bits: int) -> Bins:
    """Each pixel's bin, from a patch's three planes, with this many bits to each of R, G and B."""
    y, u, v = yuv
    rgb = cv2.cvtColor(cv2.merge([y, v, u]), cv2.COLOR_YCrCb2RGB)
    red, green, blue = (plane.astype(np.uint16) for plane in cv2.split(rgb >> 8 - bits))
    return (red << bits | green) << bits | blue
