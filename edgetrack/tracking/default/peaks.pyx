"""The objects in a window, and a memory of the target and its distractors to compare them with."""

import numpy as np

from edgetrack.models import siamese

from libc.math cimport sqrtf
from libc.string cimport memcpy

from edgetrack.kernels.descriptors cimport compute_max_product, sample_grid
from edgetrack.kernels.peaks cimport find_peaks

from .window cimport CENTER, COLOR_MAP, FERN_MAP, GRADIENT_MAP, SIZE, SearchWindow

cdef enum:
    # The rows of the memory. The initial target has two: a whole search's and a cropped one's.
    FIRST_TARGET = 2
    FIRST_DISTRACTOR = FIRST_TARGET + 15
    ROW_COUNT = FIRST_DISTRACTOR + 32
    PEAK_COUNT = 4
    CROPPED_PEAK_COUNT = 2

PEAK_COUNTS = {False: PEAK_COUNT, True: CROPPED_PEAK_COUNT}  # by whether the search is cropped
cdef double STRIDE = siamese.STRIDE
cdef float DUPLICATE_SIMILARITY = 0.85


cdef class Peak:
    """Every view's score of one object, at a position in the window's pixels.

    Its descriptor is the network's features on a grid over its box, scaled to length 1.
    """

    @property
    def is_distractor(self):
        """Whether it is clearly more like a remembered distractor than like the target."""
        return self.distractor_similarity > max(self.target_similarity + 0.05, 0.7)

    cpdef double compute_similarity(self, Peak other):
        return find_similarity(self, other.descriptor, 1)


cdef float find_similarity(Peak peak, const float* descriptors, Py_ssize_t count) noexcept:
    cdef float similarity
    compute_max_product(peak.descriptor, descriptors, count, DESCRIPTOR_LENGTH, &similarity)
    return similarity


cdef class DescriptorMemory:
    def __init__(self):
        self.rows = np.zeros((ROW_COUNT, DESCRIPTOR_LENGTH), np.float32)
        self.last_used = np.zeros(ROW_COUNT, np.int64)
        self.table = np.empty((PEAK_COUNT, 12), np.float32)
        self.grid = np.empty((GRID_SIZE, GRID_SIZE, FEATURE_COUNT), np.float32)

    cpdef list find_peaks(self, SearchWindow window, output, const float[:, :, :] features,
                          bint is_cropped, Peak previous):
        """The peaks of a window that all views have scored. The arrays are the network's."""
        cdef Py_ssize_t index, count = CROPPED_PEAK_COUNT if is_cropped else PEAK_COUNT
        cdef const float* row
        cdef Peak peak
        cdef list peaks = []
        cdef float[:, :, ::1] maps = window.buffers.maps
        find_peaks(output, maps[GRADIENT_MAP], maps[COLOR_MAP], maps[FERN_MAP],
                   window.box_size[0], window.box_size[1], self.table[:count])
        for index in range(count):
            peak, row = Peak.__new__(Peak), &self.table[index, 0]
            peak.logit, peak.x, peak.y = row[0], row[1], row[2]
            peak.width_change, peak.height_change = row[3], row[4]
            peak.center_error, peak.size_error = row[5], row[6]
            peak.filter_x, peak.filter_y = row[7], row[8]
            peak.gradient, peak.color, peak.ferns = row[9], row[10], row[11]
            self.describe_peak(peak, window, features)
            peak.initial_similarity = find_similarity(peak, &self.rows[0, 0], FIRST_TARGET)
            peak.target_similarity = find_similarity(peak, &self.rows[0, 0], FIRST_DISTRACTOR)
            peak.distractor_similarity = find_similarity(
                peak, &self.rows[FIRST_DISTRACTOR, 0], ROW_COUNT - FIRST_DISTRACTOR)
            peak.previous_similarity = 0 if previous is None else peak.compute_similarity(previous)
            peaks.append(peak)
        return peaks

    def set_initial(self, SearchWindow window not None, features, bint is_cropped):
        cdef Peak peak = Peak.__new__(Peak)
        peak.x = peak.y = CENTER
        self.describe_peak(peak, window, features)
        memcpy(&self.rows[<int>is_cropped, 0], peak.descriptor, sizeof(peak.descriptor))

    def add_target(self, Peak peak not None):
        self.store(peak, FIRST_TARGET, FIRST_DISTRACTOR)

    def add_distractor(self, Peak peak not None):
        self.store(peak, FIRST_DISTRACTOR, ROW_COUNT)

    def clear_distractors(self):
        self.rows[FIRST_DISTRACTOR:] = 0

    cdef describe_peak(self, Peak peak, SearchWindow window, const float[:, :, :] features):
        cdef double margin = (SIZE / STRIDE - features.shape[0]) / 2
        cdef const float* samples = &self.grid[0, 0, 0]
        cdef float gain
        cdef Py_ssize_t i
        sample_grid(features, peak.x / STRIDE - margin, peak.y / STRIDE - margin,
                    window.box_size[0] / STRIDE, window.box_size[1] / STRIDE, self.grid)
        compute_max_product(samples, samples, 1, DESCRIPTOR_LENGTH, &gain)
        gain = 1 / sqrtf(gain + <float>1e-12)
        for i in range(DESCRIPTOR_LENGTH):
            peak.descriptor[i] = gain * samples[i]

    cdef void store(self, Peak peak, Py_ssize_t start, Py_ssize_t stop) noexcept:
        """In place of a near duplicate, or else of the least recently stored."""
        cdef Py_ssize_t row, nearest = start, oldest = start
        cdef float similarity, highest = -1
        for row in range(start, stop):
            similarity = find_similarity(peak, &self.rows[row, 0], 1)
            if similarity > highest:
                nearest, highest = row, similarity
            if self.last_used[row] < self.last_used[oldest]:
                oldest = row
        row = oldest if highest < DUPLICATE_SIMILARITY else nearest
        memcpy(&self.rows[row, 0], peak.descriptor, sizeof(peak.descriptor))
        self.store_count += 1
        self.last_used[row] = self.store_count
