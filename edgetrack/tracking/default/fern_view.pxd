from libc.stdint cimport int8_t, int32_t, uint8_t

from .window cimport Pair, SearchWindow


cdef class FernView:
    cdef readonly (int, int) radius  # of the tests around the center, in cells
    cdef Pair cells
    cdef object rng, ensemble
    cdef int8_t[:, ::1] tables
    cdef int32_t[:, :, :, ::1] tests  # for each fern, pairs of cells as plane, row and column
    cdef int32_t[:, :, ::1] offsets

    cdef score(self, SearchWindow window)
    cdef update(self, SearchWindow window)
    cdef add_positives(self, const uint8_t[:, :, :] frame, box, Py_ssize_t count)
    cdef write_logits(self, const uint8_t[:, :, ::1] planes, double gain, float[:, ::1] out)
    cdef count_codes(self, planes, corners, bint is_positive)
    cdef void set_offsets(self, int rows, int columns) noexcept
