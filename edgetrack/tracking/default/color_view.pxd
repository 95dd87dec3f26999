from .window cimport Pair, SearchWindow


cdef class ColorView:
    cdef float[:, ::1] histograms, initial, mixture  # each of the box, and of its surroundings
    cdef float[::1] likelihood
    cdef float[::1] contrast
    cdef float[:, ::1] cells
    cdef (int, int) box, surround  # radii, in cells

    cdef score(self, SearchWindow window)
    cdef Pair compare(self, SearchWindow window, double x, double y)
    cdef update(self, SearchWindow window, float rate)
    cdef blend_histograms(self, SearchWindow window, float rate, float[:, ::1] histograms)
    cdef add_boxes(self, const float[:, ::1] cells, float inside, float around,
                   float[:, ::1] scores)
