from .color_view cimport ColorView
from .window cimport SearchWindow


cdef class NetworkView:
    cdef object network

    cdef tuple score(self, SearchWindow window, ColorView color, bint is_cropped)
    cdef update(self, frame, box, SearchWindow window)
