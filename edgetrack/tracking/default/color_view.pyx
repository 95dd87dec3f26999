"""Histograms of the target and its surroundings: the target likelihood of each color."""

import numpy as np

from libc.stdint cimport uint8_t, uint16_t

from edgetrack.kernels.colors cimport (
    ALL_BINS, add_box_means, blend_box_histograms, compare_box_histograms, compute_cell_means,
    compute_color_bins, compute_likelihood,
)
from edgetrack.kernels.reductions cimport compute_ratios

from .window cimport CELLS, COLOR_MAP, Pair, SearchWindow

cdef float INITIAL_WEIGHT = 0.3  # of the first frame's histograms, in the network's input
cdef float SURROUND_PENALTY = 0.6  # weight of the surroundings' likelihood, in a box's score


cdef write_contrast(const float[:, ::1] histograms, float[::1] out):
    """The network's input: from -1.5 for the surroundings' colors to 1.5 for the target's."""
    compute_ratios(histograms[0], histograms[1], 1.5, -1.5, 1e-3, out)


def compute_contrast(bins, double center, Pair size):
    """The contrast of each color in one square patch, whose box is centered on this pixel."""
    histograms, contrast = np.zeros((2, ALL_BINS), np.float32), np.empty(ALL_BINS, np.float32)
    blend_box_histograms(bins, center, center, size[0], size[1], 1, histograms)
    write_contrast(histograms, contrast)
    return contrast


cdef class ColorView:
    def __init__(self, SearchWindow window not None):
        self.box, self.surround = [
            tuple([int(scale * size) // 2 for size in <object>window.cells]) for scale in (0.9, 1.8)
        ]
        self.histograms, self.initial, self.mixture = np.zeros((3, 2, ALL_BINS), np.float32)
        self.likelihood, self.contrast = np.empty((2, ALL_BINS), np.float32)
        self.cells = np.empty((CELLS, CELLS), np.float32)
        self.blend_histograms(window, 1, self.initial)
        self.update(window, 1)

    cdef score(self, SearchWindow window):
        cdef float[:, ::1] scores = window.buffers.maps[COLOR_MAP]
        scores[...] = 0
        compute_cell_means(window.buffers.bins, self.likelihood, self.cells)
        self.add_boxes(self.cells, 1 + SURROUND_PENALTY, SURROUND_PENALTY, scores)

    def add_contrast(self, const uint8_t[:, :, ::1] planes, float weight, float[:, ::1] scores):
        """At each cell, add `weight` times the box's mean likelihood minus its surroundings'."""
        cdef Py_ssize_t x, y, rows = planes.shape[1], columns = planes.shape[2]
        cdef uint16_t[:, ::1] bins = np.empty((rows, columns), np.uint16)
        cdef float[:, ::1] cells = np.empty((rows, columns), np.float32)
        compute_color_bins(planes, bins)
        for y in range(rows):
            for x in range(columns):
                cells[y, x] = self.likelihood[bins[y, x]]
        self.add_boxes(cells, weight, weight, scores)

    cdef Pair compare(self, SearchWindow window, double x, double y):
        """Bhattacharyya coefficients with the model, of the box here and of its surroundings."""
        box, surroundings = compare_box_histograms(
            window.buffers.bins, x, y, window.box_size[0], window.box_size[1], self.histograms)
        return box, surroundings

    cdef update(self, SearchWindow window, float rate):
        cdef const float* recent = &self.histograms[0, 0]
        cdef const float* initial = &self.initial[0, 0]
        cdef float* mixture = &self.mixture[0, 0]
        cdef float weight = INITIAL_WEIGHT
        cdef Py_ssize_t i
        self.blend_histograms(window, rate, self.histograms)
        compute_likelihood(recent, recent + ALL_BINS, &self.likelihood[0])
        for i in range(2 * ALL_BINS):
            mixture[i] = recent[i] + weight * (initial[i] - recent[i])
        write_contrast(self.mixture, self.contrast)

    cdef blend_histograms(self, SearchWindow window, float rate, float[:, ::1] histograms):
        x, y = window.get_target_center()
        blend_box_histograms(
            window.buffers.bins, x, y, window.box_size[0], window.box_size[1], rate, histograms)

    cdef add_boxes(self, const float[:, ::1] cells, float inside, float around,
                   float[:, ::1] scores):
        add_box_means(cells, self.box[0], self.box[1], inside, scores)
        add_box_means(cells, self.surround[0], self.surround[1], -around, scores)
