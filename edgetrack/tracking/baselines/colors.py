"""The RGB bins of the histograms of mean-shift and the color view."""

import cv2
import numpy as np

from edgetrack.core.array_types import Bins, Image


def compute_rgb_bins(yuv: Image, channel_bits: int) -> Bins:
    """Each pixel's bin, from a patch's three planes, with `channel_bits` for each of R, G and B."""
    y, u, v = yuv
    rgb = cv2.cvtColor(cv2.merge([y, v, u]), cv2.COLOR_YCrCb2RGB)
    red, green, blue = (plane.astype(np.uint16) for plane in cv2.split(rgb >> 8 - channel_bits))
    return (red << channel_bits | green) << channel_bits | blue
