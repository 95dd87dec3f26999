from edgetrack.models.box_regressor cimport BoxPrediction

from .peaks cimport Peak
from .window cimport Pair, SearchWindow

cdef double compute_bias_weight(Peak peak)
cdef estimate_box(Peak peak, Peak initial, SearchWindow window, bint is_new)
cdef apply_regression(box, BoxPrediction prediction, double filter_score)
cdef damp_growth(box, previous, double damping)
cpdef clamp_box(box, Pair frame_size)
