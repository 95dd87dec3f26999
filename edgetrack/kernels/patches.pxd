from libc.stdint cimport uint8_t

from .vector cimport vectorized

cdef int resample_region(const uint8_t[:, :, :] frame, (double, double, double, double) region,
                         Py_ssize_t height, Py_ssize_t width, uint8_t* out) except -1 nogil
cdef vectorized downsample_rows(const uint8_t* pixels, Py_ssize_t rows, Py_ssize_t width,
                                uint8_t* out) noexcept nogil

cpdef resample(const uint8_t[:, :, :] frame, (double, double, double, double) region,
               uint8_t[:, :, ::1] out)
cpdef sample_cells(const uint8_t[:, :, :] frame, (double, double, double, double) region,
                   uint8_t[:, :, ::1] out)
