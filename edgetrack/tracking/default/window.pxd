from libc.stdint cimport uint8_t, uint16_t

cdef enum:
    SIZE = 128  # pixels
    CENTER = 66  # of the box
    CELL = 4
    CELLS = SIZE // CELL

cdef enum:
    GRADIENT_MAP, COLOR_MAP, FERN_MAP

ctypedef (double, double) Pair


cdef struct CenteredBox:
    double x, y, w, h


cdef CenteredBox unpack_box(box) except *
cdef pack_box(CenteredBox box)


cdef class WindowBuffers:
    cdef uint8_t[:, :, ::1] pixels, planes
    cdef uint16_t[:, ::1] bins
    cdef float[:, :, :, ::1] spectrum
    cdef float[:, :, ::1] maps


cdef class SearchWindow:
    cdef readonly object box, region
    cdef readonly Pair cells, box_size, offset, filter_position
    cdef readonly double contrast, filter_score
    cdef WindowBuffers buffers

    cdef double get_displacement(self) noexcept
    cdef SearchWindow recenter(self, frame, box)
    cdef bint is_unchanged(self, SearchWindow before) noexcept
    cpdef Pair get_target_center(self)
    cdef Pair map_to_frame(self, double x, double y) except *
