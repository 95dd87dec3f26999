"""One calibrated model, which decides both the state and the confidence.

It is a gated recurrent unit that follows a hypothesis from frame to frame. It reads each score
beside what is usual for this target.
"""

from collections import namedtuple

from edgetrack.tracking.default.fitted import load_fitted_weights

from libc.math cimport hypot, log, sqrt

from edgetrack.kernels.recurrent cimport step_gru

from .appearance cimport Candidate
from .peaks cimport MAX_LOGIT, Peak
from .window cimport CenteredBox, Pair, SearchWindow, unpack_box

cdef enum:
    SCORE_COUNT = 11
    SIMILARITY = 6  # indices in `write_scores`
    MATCH = 9

cdef double ODDS_FACTOR = 0.5  # for `confidence`: the fit discounts the steps off the target
cdef double MEAN_RATE = 0.05
cdef double MATCH_DROP = 8, SIMILARITY_DROP = 0.35  # below their means, together, on an occluder
cdef double DISTRACTOR_DECAY = 0.01  # of the strongest distractor's logit, at each confident frame

cdef const float[:, ::1] EMBEDDING, GATES, RECURRENT, OUTPUT
EMBEDDING, GATES, RECURRENT, OUTPUT = [
    load_fitted_weights()[name] for name in ("embedding", "gates", "recurrent", "output")]

Estimate = namedtuple("Estimate", "probability confidence state features", defaults=[(), ()],
                      module=__name__)


cdef void write_scores(Candidate candidate, double* out) noexcept:
    cdef Peak peak = candidate.peak
    cdef double match_logit = candidate.regression.match_logit
    out[:SCORE_COUNT] = [
        min(max(peak.logit, -MAX_LOGIT), MAX_LOGIT),
        peak.center_error,
        peak.size_error,
        log(min(max(peak.gradient, 0), 1.2) + 0.1),
        peak.color,
        peak.ferns,
        peak.initial_similarity,
        peak.target_similarity,
        candidate.color_similarities[0],
        min(max(match_logit, -MAX_LOGIT), MAX_LOGIT),
        log(candidate.regression.errors[0] + 0.005),
    ]


cdef double compute_inside_fraction(double center, double size, double limit) noexcept:
    return max(min(center + size / 2, limit) - max(center - size / 2, 0), 0) / size


cdef class ConfidenceEstimator:
    cdef double means[SCORE_COUNT]
    cdef double sample_count, distractor_logit

    def __init__(self, Candidate initial not None):
        write_scores(initial, self.means)
        self.distractor_logit = -MAX_LOGIT / 2.0

    def compute_features(self, Candidate candidate not None, *, bint is_selected, bint is_new,
                         last_box, int unconfident_frames, double rival_probability, Pair frame_size):
        """`is_new` says that the hypothesis begins in this frame, and `is_selected` that it does
        so at the user's box. `last_box` is the last confident one.
        """
        cdef Peak peak = candidate.peak
        cdef SearchWindow window = candidate.window
        cdef CenteredBox box = unpack_box(candidate.box), last = unpack_box(last_box)
        cdef CenteredBox predicted = unpack_box(window.box)
        cdef double size = sqrt(box.w * box.h), last_size = sqrt(last.w * last.h)
        cdef double correction, total_correction = 0
        cdef double scores[SCORE_COUNT]
        write_scores(candidate, scores)
        for correction in candidate.regression.corrections:
            total_correction += abs(correction)
        return <list>scores + <list>self.means + [
            log(min(self.sample_count, 50) + 1),
            self.distractor_logit,
            max(peak.distractor_similarity, 0.3),
            peak.previous_similarity,
            min(candidate.margin, MAX_LOGIT),
            candidate.color_similarities[1],
            min(abs(peak.width_change) + abs(peak.height_change), 4),
            log(hypot(peak.x - peak.filter_x, peak.y - peak.filter_y) + 1),
            min(total_correction, 1),
            is_new,
            is_selected,
            log(hypot(box.x - predicted.x, box.y - predicted.y) / size + 0.1),
            log(min(hypot(box.x - last.x, box.y - last.y) / last_size, 8) + 0.3),
            min(abs(log(size / last_size)), 1.2),
            log(min(unconfident_frames, 60) + 1),
            rival_probability,
            compute_inside_fraction(box.x, box.w, frame_size[0])
            * compute_inside_fraction(box.y, box.h, frame_size[1]),
            log(min(max(size, 8), 40)),
            log(min(window.contrast, 12) + 1),
            candidate.is_cropped,
        ]

    def is_occluder(self, Candidate candidate not None):
        """Whether both comparisons with the initial template have collapsed.

        The other scores do not show it, if the views learnt the occluder while it came in.
        """
        return (candidate.regression.match_logit < min(self.means[MATCH] - MATCH_DROP, 0)
                and candidate.peak.initial_similarity < self.means[SIMILARITY] - SIMILARITY_DROP)

    def confirm(self, Candidate candidate not None):
        """Take in a candidate that is known to be the target."""
        cdef double scores[SCORE_COUNT]
        cdef int i
        write_scores(candidate, scores)
        self.sample_count += 1
        for i in range(SCORE_COUNT):
            self.means[i] += max(MEAN_RATE, 1 / (self.sample_count + 0.5)) * (scores[i] - self.means[i])
        self.distractor_logit = max(self.distractor_logit - DISTRACTOR_DECAY, -MAX_LOGIT / 2.0)

    def add_distractor(self, double logit):
        self.distractor_logit = min(max(self.distractor_logit, logit), MAX_LOGIT)


def estimate_confidence(features, state):
    cdef double on_target, accurate, calibrated
    state, (on_target, accurate) = step_gru(
        features, state or [0.0] * (OUTPUT.shape[0] - 1), EMBEDDING, GATES, RECURRENT, OUTPUT)
    calibrated = ODDS_FACTOR * on_target / (1 - (1 - ODDS_FACTOR) * on_target)
    return tuple.__new__(Estimate, (on_target, calibrated * accurate, state, features))
