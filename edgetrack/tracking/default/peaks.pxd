from libc.stdint cimport int64_t

from .window cimport SearchWindow

cdef enum:
    MAX_LOGIT = 10  # of a feature
    GRID_SIZE = 3  # samples along each side of a box
    FEATURE_COUNT = 48  # of the network, for each sample
    DESCRIPTOR_LENGTH = GRID_SIZE * GRID_SIZE * FEATURE_COUNT


cdef class Peak:
    cdef readonly double logit, x, y, width_change, height_change
    cdef readonly double center_error, size_error  # logarithms of those that the network expects
    cdef readonly double filter_x, filter_y, gradient, color, ferns
    cdef readonly double initial_similarity, target_similarity, distractor_similarity
    cdef readonly double previous_similarity  # to the hypothesis in its last frame; 0 for a new one
    cdef readonly float descriptor[DESCRIPTOR_LENGTH]

    cpdef double compute_similarity(self, Peak other)


cdef class DescriptorMemory:
    cdef float[:, ::1] rows, table
    cdef float[:, :, ::1] grid
    cdef int64_t[::1] last_used
    cdef int64_t store_count

    cpdef list find_peaks(self, SearchWindow window, output, const float[:, :, :] features,
                          bint is_cropped, Peak previous)
    cdef describe_peak(self, Peak peak, SearchWindow window, const float[:, :, :] features)
    cdef void store(self, Peak peak, Py_ssize_t start, Py_ssize_t stop) noexcept
