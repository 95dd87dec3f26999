from .peaks cimport Peak
from .window cimport SearchWindow

cdef Peak select_peak(list peaks, SearchWindow window, bint is_new, taken, double* margin)
