"""Chooses among the peaks of a window, by a fitted weighting of the views and a motion prior."""

from edgetrack.tracking.default.fitted import load_fitted_weights

from libc.math cimport INFINITY, hypot, log, sqrt

from .peaks cimport MAX_LOGIT, Peak
from .window cimport CENTER, SearchWindow

cdef enum:
    WEIGHT_COUNT = 11

cdef const float[:, ::1] WEIGHTS = load_fitted_weights()["fusion"]
cdef double MAX_TAKEN_IOU = 0.3


cdef void write_features(Peak peak, SearchWindow window, double* out) noexcept:
    """The views come first: network, gradient, color and ferns."""
    cdef double displacement = (
        hypot(peak.x - CENTER, peak.y - CENTER) / sqrt(window.box_size[0] * window.box_size[1]))
    out[:WEIGHT_COUNT] = [
        max(peak.logit, -MAX_LOGIT),
        peak.gradient,
        peak.color,
        peak.ferns,
        displacement,
        log(displacement + 0.2),
        abs(peak.width_change) + abs(peak.height_change),
        peak.center_error,
        peak.target_similarity,
        max(peak.distractor_similarity, 0.5),
        peak.previous_similarity,
    ]


def compute_fusion_features(Peak peak not None, SearchWindow window not None):
    cdef double features[WEIGHT_COUNT]
    write_features(peak, window, features)
    return features


cdef Peak select_peak(list peaks, SearchWindow window, bint is_new, taken, double* margin):
    """The best peak off a box that is `taken`. `margin` is its logit less the runner-up's.

    A new hypothesis has a weaker motion prior.
    """
    cdef double features[WEIGHT_COUNT]
    cdef double logit, highest = -INFINITY, second = -INFINITY
    cdef Py_ssize_t index
    cdef Peak peak, best = None
    for peak in peaks:
        logit = 0
        write_features(peak, window, features)
        for index in range(WEIGHT_COUNT):
            logit += WEIGHTS[<int>is_new, index] * features[index]
        if taken and taken.iou(window.move_box(taken, peak.x, peak.y)) > MAX_TAKEN_IOU:
            logit -= 100
        second = max(second, min(logit, highest))
        if logit > highest:
            best, highest = peak, logit
    margin[0] = highest - second
    return best
