"""Turns a peak into a box, trusting each prediction as far as its expected error allows."""

from edgetrack.models import siamese

from libc.math cimport exp

from edgetrack.models.box_regressor cimport BoxPrediction

from .peaks cimport Peak
from .window cimport CENTER, CenteredBox, Pair, SearchWindow, pack_box, unpack_box

cdef double MIN_BOX_SIZE = 4  # pixels
cdef double MIN_BIAS_SIMILARITY = 0.5, MAX_BIAS_SIMILARITY = 0.92
cdef double FILTER_GAIN = 0.55  # of the position, where the filter's peak is high
cdef double SIZE_GAIN = siamese.SIZE_GAIN
# The fraction of the network's size change to apply.
cdef double SIZE_RATE = 0.55, PROPOSAL_SIZE_RATE = 0.8
# The same for the regressor, and the expected error that halves it.
cdef double REGRESSION_RATE = 0.8, REGRESSION_ERROR = 0.13


cdef inline double clamp(double value, double low, double high) noexcept:
    return min(max(value, low), high)


cdef inline double sigmoid(double logit) noexcept:
    return 1 / (1 + exp(-logit))


cdef double compute_bias_weight(Peak peak):
    """Any correction in the first frame is a bias, as far as the target still looks the same."""
    return clamp((peak.initial_similarity - MIN_BIAS_SIMILARITY)
                 / (MAX_BIAS_SIMILARITY - MIN_BIAS_SIMILARITY), 0, 1)


cdef estimate_box(Peak peak, Peak initial, SearchWindow window, bint is_new):
    """The filter's peak is steady but drifts; the network's box is anchored but noisy.

    `initial` is the peak in the first frame.
    """
    cdef CenteredBox box = unpack_box(window.box)
    cdef double bias = compute_bias_weight(peak)
    cdef double x = peak.x - bias * (initial.x - CENTER), y = peak.y - bias * (initial.y - CENTER)
    cdef double gain = FILTER_GAIN * clamp(2 * peak.gradient - 0.3, 0, 1)
    cdef double rate = PROPOSAL_SIZE_RATE if is_new else SIZE_RATE * sigmoid(0.4 - 2 * peak.size_error)
    rate *= SIZE_GAIN * sigmoid(peak.logit)
    box.x, box.y = window.map_to_frame(x + gain * (peak.filter_x - x), y + gain * (peak.filter_y - y))
    box.w *= exp(rate * (peak.width_change - bias * initial.width_change))
    box.h *= exp(rate * (peak.height_change - bias * initial.height_change))
    return pack_box(box)


cdef apply_regression(box, BoxPrediction prediction, double filter_score):
    """A weak filter peak means a changing target, which needs the regressor more."""
    cdef CenteredBox old = unpack_box(box)
    cdef double tolerance = REGRESSION_ERROR * (1 + max(4 - 5 * filter_score, 0))
    cdef double[4] steps
    cdef double rate = REGRESSION_RATE * sigmoid(prediction.match_logit)
    cdef int i
    for i in range(4):
        steps[i] = rate * prediction.corrections[i] / (1 + (prediction.errors[i] / tolerance) ** 2)
    return pack_box(CenteredBox(old.x + steps[0] * old.w, old.y + steps[1] * old.h,
                                old.w * exp(steps[2]), old.h * exp(steps[3])))


cdef damp_growth(box, previous, double damping):
    """Damp the change of the axis that grows more, as far as it exceeds the other's."""
    cdef CenteredBox new = unpack_box(box), old = unpack_box(previous)
    cdef double limit = max(min(new.w / old.w, new.h / old.h), 1)
    new.w -= damping * max(new.w - limit * old.w, 0)
    new.h -= damping * max(new.h - limit * old.h, 0)
    return pack_box(new)


cpdef clamp_box(box, Pair frame_size):
    """With its center in the frame, and no larger than it."""
    cdef CenteredBox old = unpack_box(box)
    width, height = frame_size
    return pack_box(CenteredBox(clamp(old.x, 0, width), clamp(old.y, 0, height),
                                clamp(old.w, MIN_BOX_SIZE, width), clamp(old.h, MIN_BOX_SIZE, height)))
