from .window cimport SearchWindow


cdef class GradientView:
    cdef float[:, :, :, ::1] mean, taps
    cdef float[:, ::1] mask, mean_response

    cdef score(self, SearchWindow window)
    cdef update(self, SearchWindow window, float rate)
