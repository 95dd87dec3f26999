"""A correlation filter on oriented gradients: linear regression on every shift of a window."""

import numpy as np

from edgetrack.tracking.default.window import SPECTRUM_SHAPE

from edgetrack.kernels.fourier cimport compute_response, solve_ridge_filter, update_mean_spectrum
from edgetrack.kernels.peaks cimport find_map_peak

from .window cimport CELLS, GRADIENT_MAP, SearchWindow

cdef float RIDGE = 20
CENTER_OFFSETS = np.arange(CELLS) - CELLS // 2
GAUSSIAN = np.exp(-0.5 * (CENTER_OFFSETS / 0.65) ** 2)
cdef const float complex[:, ::1] LABEL = np.fft.rfft2(
    np.outer(GAUSSIAN, GAUSSIAN)).astype(np.complex64, order="C")


cdef class GradientView:
    """The filter is masked to the target's size, so that it cannot fit the background."""

    def __init__(self, SearchWindow window not None):
        distance = np.abs(np.fft.ifftshift(CENTER_OFFSETS))
        columns, rows = [np.clip(size / 2 + 0.5 - distance, 0, 1) for size in <object>window.cells]
        self.mask = np.outer(rows, columns).astype(np.float32)
        self.mean, self.taps = np.zeros((2, *SPECTRUM_SHAPE), np.float32)
        self.mean_response = np.empty((CELLS, CELLS), np.float32)
        self.update(window, 1)

    cdef score(self, SearchWindow window):
        """A score is 1 where the window equals the running mean of the training windows."""
        cdef float[:, ::1] response = window.buffers.maps[GRADIENT_MAP]
        cdef float gain = 1 / max(self.mean_response[CELLS // 2, CELLS // 2], 0.02)
        cdef double x, y
        cdef int row, column
        compute_response(window.buffers.spectrum, self.taps, response)
        for row in range(CELLS):
            for column in range(CELLS):
                response[row, column] *= gain
        x, y, window.filter_score = find_map_peak(response, 0, 0, CELLS)
        window.filter_position = x, y

    cdef update(self, SearchWindow window, float rate):
        update_mean_spectrum(
            window.buffers.spectrum, window.offset[0], window.offset[1], rate, self.mean)
        solve_ridge_filter(self.mean, LABEL, RIDGE, self.mask, self.taps)
        compute_response(self.mean, self.taps, self.mean_response)
