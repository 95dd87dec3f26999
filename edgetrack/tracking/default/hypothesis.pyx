"""A box that may be the target, followed from frame to frame."""

from edgetrack.core.result import State
from edgetrack.tracking.default.confidence import Estimate

from libc.math cimport log

from .appearance cimport CROP, CROP_FIRST, WHOLE, Candidate
from .window cimport CenteredBox, SearchWindow, pack_box, unpack_box

cdef double MOMENTUM = 0.8, VELOCITY_RATE = 0.4
# Probabilities that it is on the target.
cdef double TRACKING_PROBABILITY = 0.97
RELIABLE_PROBABILITY = 0.9  # above it, a rival is taken for a distractor
cdef double REPORT_PROBABILITY = 0.25, UNCONFIRMED_PROBABILITY = 0.78  # for a box: confirmed, or not
cdef double UNBROKEN_PEAK = 0.6, UNBROKEN_LOGIT = 2  # of the filter, and of the network
cdef double CONFIRMATION_LOGIT = 3  # the sum of its log-odds in excess of RELIABLE_PROBABILITY
cdef double MIN_PROBABILITY = 0.02  # to be retained
# The same weak evidence would add up, frame after frame.
cdef int MAX_LOST_FRAMES = 12, MAX_REPEATED_FRAMES = 20  # the latter while unconfirmed
cdef double REPEATED_SIMILARITY = 0.99  # to its last frame
TRIAL_FRAMES = 4  # for which a new one is never calm, and needs less to be retained

# The filter alone carries the frames after one this certain, while its peak stays high and near.
cdef double CALM_PROBABILITY = 0.9, CALM_PEAK = 0.5, CALM_PEAK_RATIO = 0.85, CALM_DISPLACEMENT = 6
cdef int MAX_CALM_FRAMES = 2  # or as long as the image does not change, so that a still box stays still
# The network searches only the window's center after one this certain, for a few frames.
cdef double CROP_PROBABILITY = 0.4
cdef int WHOLE_SEARCH_INTERVAL = 15

cdef object TRACKING = State.TRACKING, UNCERTAIN = State.UNCERTAIN, LOST = State.LOST


cdef double compute_logit(double probability) noexcept:
    return log((probability + 1e-6) / (1 - probability + 1e-6))


cdef class Hypothesis:
    """The views learn only from a confirmed one: learning makes any object look like the target."""

    cdef public object box
    cdef readonly object estimate
    cdef readonly double probability  # of the estimate
    cdef public Candidate candidate
    cdef public SearchWindow window  # of the last frame
    cdef public bint is_confirmed
    cdef readonly bint is_selected
    cdef readonly long age, calm_frames
    cdef bint is_proposal  # centered on an object already, and never yet confirmed
    cdef long whole_search_age, lost_frames, repeated_frames
    cdef double x_velocity, y_velocity  # pixels a frame
    cdef double excess_logit

    def __init__(self, box, bint is_selected=False, bint is_proposal=False):
        self.box, self.is_proposal = box, is_proposal
        self.is_selected = self.is_confirmed = is_selected
        self.estimate = Estimate(float(is_selected), float(is_selected))
        self.probability = is_selected

    @property
    def is_reliable(self):
        return self.is_confirmed and self.probability > RELIABLE_PROBABILITY

    @property
    def is_unbroken(self):
        """It still matches the recent frames, however far it has changed from the first."""
        if not self.is_confirmed or self.candidate is None:
            return False
        peak = self.candidate.peak
        return peak.gradient > UNBROKEN_PEAK and peak.logit > UNBROKEN_LOGIT

    @property
    def is_expired(self):
        return (self.probability <= MIN_PROBABILITY or self.lost_frames >= MAX_LOST_FRAMES
                or self.repeated_frames >= MAX_REPEATED_FRAMES)

    @property
    def state(self):
        if self.is_confirmed:
            return TRACKING if self.probability > TRACKING_PROBABILITY else UNCERTAIN
        return UNCERTAIN if self.probability > UNCONFIRMED_PROBABILITY else LOST

    @property
    def identity(self):
        return 0.0 if self.candidate is None else self.candidate.get_identity()

    @property
    def extent(self):
        if self.is_proposal:
            return CROP
        is_due = self.age + 1 >= self.whole_search_age + WHOLE_SEARCH_INTERVAL
        return CROP_FIRST if self.is_settled(CROP_PROBABILITY) and not is_due else WHOLE

    def is_calm(self, SearchWindow window not None):
        if self.candidate is None or not self.is_settled(CALM_PROBABILITY):
            return False
        peak = self.candidate.peak
        return (window.filter_score > max(CALM_PEAK, CALM_PEAK_RATIO * peak.gradient)
                and window.get_displacement() < CALM_DISPLACEMENT
                and (self.calm_frames < MAX_CALM_FRAMES or window.is_unchanged(self.candidate.window)))

    def restart_estimate(self, Candidate initial not None):
        """After the views have been learnt anew."""
        self.candidate, self.estimate = initial, self.estimate._replace(state=())

    def predict_box(self):
        cdef CenteredBox box = unpack_box(self.box)
        box.x += MOMENTUM * self.x_velocity
        box.y += MOMENTUM * self.y_velocity
        return pack_box(box)

    def carry_to(self, box):
        """Move without a new estimate. Nothing is learnt from such a frame."""
        self.move_to(box)
        self.calm_frames += 1

    def observe(self, Candidate candidate not None, estimate):
        cdef double probability = estimate.probability
        cdef bint is_repeated = candidate.peak.previous_similarity > REPEATED_SIMILARITY
        self.move_to(candidate.box)
        self.candidate, self.estimate, self.calm_frames = candidate, estimate, 0
        self.probability = probability
        if not candidate.is_cropped:
            self.whole_search_age = self.age
        self.excess_logit = max(
            self.excess_logit + compute_logit(probability) - compute_logit(RELIABLE_PROBABILITY), 0)
        if probability < REPORT_PROBABILITY and not self.is_unbroken:
            self.is_confirmed, self.excess_logit = False, 0
        self.is_confirmed |= self.excess_logit > CONFIRMATION_LOGIT
        self.is_proposal &= not self.is_confirmed
        self.lost_frames = self.lost_frames + 1 if self.state is LOST else 0
        self.repeated_frames = 0 if self.is_confirmed else self.repeated_frames + is_repeated

    cdef move_to(self, box):
        cdef CenteredBox new = unpack_box(box), old = unpack_box(self.box)
        if self.age or self.is_selected:
            self.x_velocity += VELOCITY_RATE * (new.x - old.x - self.x_velocity)
            self.y_velocity += VELOCITY_RATE * (new.y - old.y - self.y_velocity)
        self.box = box
        self.age += 1

    cdef bint is_settled(self, double probability):
        return self.is_confirmed and self.age > TRIAL_FRAMES and self.probability > probability
