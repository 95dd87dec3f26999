from libc.stdint cimport uint8_t

from .vector cimport vectorized

cdef (double, double) measure_moments(const uint8_t* pixels, Py_ssize_t rows, Py_ssize_t columns,
                                      Py_ssize_t stride) noexcept nogil
cdef vectorized divide(const float* a, const float* b, Py_ssize_t count, float a_gain, float b_gain,
                       float epsilon, float* out) noexcept nogil

cpdef compute_ratios(const float[::1] a, const float[::1] b, float a_gain, float b_gain,
                     float epsilon, float[::1] out)
cpdef pool_votes(const float[:, :, :] votes, const float[:, :, ::1] anchors)
