from libc.stdint cimport uint8_t

from .vector cimport vectorized

cdef enum:
    AXIS_COUNT = 8
    HISTOGRAM_SIZE = AXIS_COUNT + AXIS_COUNT // 2

cdef vectorized write_cell_histograms(const uint8_t* yuv, Py_ssize_t height, Py_ssize_t width,
                                      float* out) noexcept nogil
cdef vectorized write_hog_features(const float* cells, const uint8_t* yuv, const float* window,
                                   Py_ssize_t rows, Py_ssize_t columns, float* out) noexcept nogil
