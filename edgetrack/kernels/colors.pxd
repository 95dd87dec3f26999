from libc.stdint cimport uint8_t, uint16_t

from .vector cimport vectorized

cdef enum:
    ALL_BINS = 4096  # 16 levels each of Y, U and V

cdef vectorized all_bins(const uint8_t* yuv, Py_ssize_t count, uint16_t* out) noexcept nogil
cdef void compute_likelihood(const float* target, const float* other, float* out) noexcept nogil
cdef void average_cells(const uint16_t* bins, const float* table, Py_ssize_t rows, Py_ssize_t columns,
                        float* out, Py_ssize_t out_row, Py_ssize_t out_pixel) noexcept nogil

cpdef compute_color_bins(const uint8_t[:, :, ::1] yuv, uint16_t[:, ::1] out)
cpdef blend_box_histograms(const uint16_t[:, ::1] bins, double x, double y, double width,
                           double height, float rate, float[:, ::1] histograms)
cpdef compare_box_histograms(const uint16_t[:, ::1] bins, double x, double y, double width,
                             double height, const float[:, ::1] histograms)
cpdef compute_cell_means(const uint16_t[:, ::1] bins, const float[::1] table, float[:, :] out)
cpdef add_box_means(const float[:, ::1] cells, Py_ssize_t across, Py_ssize_t down, float weight,
                    float[:, ::1] out)
