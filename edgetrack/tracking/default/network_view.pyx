"""The Siamese network, with an initial template that never changes and a dynamic one."""

import numpy as np

from edgetrack.kernels.colors import compute_color_bins
from edgetrack.kernels.patches import resample
from edgetrack.models.siamese import TEMPLATE_CENTER, TEMPLATE_SIZE, SiameseNetwork
from edgetrack.tracking.default.color_view import compute_contrast
from edgetrack.tracking.default.window import compute_region


cdef class NetworkView:
    def __init__(self, frame, SearchWindow window not None):
        self.network = SiameseNetwork(window.box_size, *extract_template(frame, window.box, window))

    cdef tuple score(self, SearchWindow window, ColorView color, bint is_cropped):
        """The network's output and features."""
        return self.network.search(
            window.buffers.pixels, window.buffers.bins, color.contrast, is_cropped)

    cdef update(self, frame, box, SearchWindow window):
        self.network.set_dynamic_template(*extract_template(frame, box, window))


cdef tuple extract_template(frame, box, SearchWindow window):
    pixels = np.empty((3, TEMPLATE_SIZE, TEMPLATE_SIZE), np.uint8)
    bins = np.empty((TEMPLATE_SIZE, TEMPLATE_SIZE), np.uint16)
    resample(frame, compute_region(box, window.cells, TEMPLATE_SIZE, TEMPLATE_CENTER), pixels)
    compute_color_bins(pixels, bins)
    return pixels, bins, compute_contrast(bins, TEMPLATE_CENTER, window.box_size)
