from edgetrack.models.box_regressor cimport BoxPrediction

from .peaks cimport Peak
from .window cimport Pair, SearchWindow

cdef enum Extent:  # how much of a window the network searches
    CROP
    CROP_FIRST  # and then the whole, unless the target was there
    WHOLE


cdef class Candidate:
    cdef readonly SearchWindow window
    cdef readonly list peaks
    cdef readonly Peak peak
    cdef readonly bint is_cropped  # the network saw only the window's center
    cdef bint is_new  # its hypothesis had no candidate before
    cdef double margin  # of its fused logit over the runner-up's
    cdef readonly Pair color_similarities  # of the box and of its surroundings
    cdef readonly object box
    cdef BoxPrediction regression

    cdef double get_identity(self) noexcept
