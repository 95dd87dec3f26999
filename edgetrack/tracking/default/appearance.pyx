"""The co-tracker: four views that score one window, and learn from the box that they agree on."""

from operator import attrgetter

from edgetrack.tracking.default.detector import Detector
from edgetrack.tracking.default.score_maps import render_maps

from libc.math cimport hypot
from libc.stdint cimport uint8_t

from edgetrack.models.box_regressor cimport BoxRegressor

from .box_filter cimport apply_regression, clamp_box, compute_bias_weight, damp_growth, estimate_box
from .color_view cimport ColorView
from .fern_view cimport FernView
from .fusion cimport select_peak
from .gradient_view cimport GradientView
from .network_view cimport NetworkView
from .peaks cimport DescriptorMemory
from .window cimport CENTER

# A cropped search stands if its peak is this near the center, and this little below the last one.
cdef double MAX_CROPPED_DISPLACEMENT = 12, MAX_CROPPED_LOGIT_DROP = 3
cdef double LEARNING_RATE = 0.07  # of the online views, once there have been enough updates
cdef double ADAPTATION_RATE = 0.5
cdef double CROWDED_SIMILARITY = 0.4, CROWDED_DAMPING = 0.85, CROWDING_DECAY = 0.95
cdef double MERGED_SIMILARITY = 0.6  # of a box to a stored distractor, which it may thus contain
cdef int FERN_INTERVAL = 6, TEMPLATE_INTERVAL = 3  # updates
cdef double OUTLIER_PEAK = 0.55, OUTLIER_IDENTITY = 2
cdef double MAX_SIMILARITY = 0.94
cdef double MIN_OBJECT_LOGIT = -3  # of the network, for a peak to count as an object
cdef BoxPrediction NO_MATCH = BoxPrediction()


cdef class Candidate:
    """The best peak of a window."""

    @property
    def is_outlier(self):
        """Whether it is unlike the recent target and the initial one, as an occluder would be."""
        return self.peak.gradient < OUTLIER_PEAK and self.get_identity() < OUTLIER_IDENTITY

    cdef double get_identity(self) noexcept:
        """The two networks' log-odds, which the initial template anchors."""
        return self.peak.logit + self.regression.match_logit


cdef class AppearanceModel:
    cdef readonly SearchWindow window  # of the last update
    cdef readonly Candidate initial
    cdef readonly DescriptorMemory memory
    cdef readonly object detector
    cdef readonly double crowding  # 1 with a similar object in the window, and fading afterwards
    cdef GradientView gradient
    cdef ColorView color
    cdef FernView ferns
    cdef NetworkView network
    cdef BoxRegressor regressor
    cdef dict initial_peaks  # by whether the search is cropped, as the features and biases differ
    cdef object rng
    cdef long update_count

    def __init__(self, frame, box, cells, rng):
        cdef SearchWindow window = SearchWindow(frame, box, cells)
        self.window, self.rng, self.initial_peaks = window, rng, {}
        self.gradient, self.color = GradientView(window), ColorView(window)
        self.network, self.ferns = NetworkView(frame, window), FernView(window, rng)
        self.detector = Detector(cells, self.ferns, self.color)
        self.ferns.add_positives(frame, box, 32)
        self.ferns.update(window)
        for _ in range(4):
            self.detector.mine_hard_negatives(frame, box, rng)
        self.regressor, self.memory = BoxRegressor(frame, box), DescriptorMemory()
        self.gradient.score(window)
        self.score_colors_and_ferns(window)
        for is_cropped in True, False:
            output, features = self.network.score(window, self.color, is_cropped)
            self.memory.set_initial(window, features, is_cropped)
            peaks = self.memory.find_peaks(window, output, features, is_cropped, None)
            self.initial_peaks[is_cropped] = max(peaks, key=attrgetter("initial_similarity"))
        self.initial = self.choose_candidate(window, peaks, False, True, None)
        self.regress_box(frame, self.initial)

    def apply_filter(self, frame, box):
        """The window around a box, as the gradient view alone scores it."""
        window = SearchWindow(frame, box, self.window.cells)
        self.gradient.score(window)
        return window

    def find_candidate(self, SearchWindow window not None, Candidate previous=None, taken=None,
                       Extent extent=WHOLE):
        """The best peak by all views, other than one on a box that another hypothesis has taken.

        `regress_box` completes it.
        """
        cdef Peak peak, last = None if previous is None else previous.peak
        self.score_colors_and_ferns(window)
        if (extent == CROP_FIRST and last is not None
                and window.get_displacement() < MAX_CROPPED_DISPLACEMENT):
            peaks = self.find_peaks(window, True, last)
            peak = peaks[0]
            if (hypot(peak.x - CENTER, peak.y - CENTER) < MAX_CROPPED_DISPLACEMENT
                    and peak.logit > max(last.logit - MAX_CROPPED_LOGIT_DROP, 0)):
                return self.choose_candidate(window, peaks, True, False, taken)
        peaks = self.find_peaks(window, extent == CROP, last)
        return self.choose_candidate(window, peaks, extent == CROP, last is None, taken)

    def regress_box(self, const uint8_t[:, :, :] frame, Candidate candidate not None):
        cdef Peak peak = candidate.peak
        cdef Pair size = (frame.shape[1], frame.shape[0])
        box = clamp_box(candidate.box, size)
        if not candidate.is_new or peak.logit >= MIN_OBJECT_LOGIT:
            candidate.regression = self.regressor.predict(frame, box, compute_bias_weight(peak))
        box = apply_regression(box, candidate.regression, peak.gradient)
        if not candidate.is_new:  # beside a distractor, the box would grow to cover both
            box = damp_growth(box, candidate.window.box, CROWDED_DAMPING * self.crowding)
        candidate.box = clamp_box(box, size)

    def render_maps(self, SearchWindow window not None):
        self.score_colors_and_ferns(window)
        return render_maps(window, self.network.score(window, self.color, False)[0])

    def find_rival(self, Candidate candidate not None):
        """Another object in a candidate's window that is clearly more like the initial template."""
        cdef Peak peak, best = candidate.peak
        for peak in candidate.peaks:
            if peak.initial_similarity > best.initial_similarity:
                best = peak
        if best.logit > 0 and best.initial_similarity > candidate.peak.initial_similarity + 0.1:
            return candidate.window.move_box(candidate.box, best.x, best.y)
        return None

    def update(self, frame, Candidate candidate not None):
        """Train every view on a candidate of this frame. Returns the other objects in its window."""
        return self.train_views(frame, candidate, candidate.box, LEARNING_RATE, False)

    def adapt(self, frame, Candidate candidate not None):
        """Like `update`, but catches up with a changed image in one step."""
        self.train_views(frame, candidate, candidate.box, ADAPTATION_RATE, True)

    def add_template(self, image, Candidate candidate not None, box):
        """Like `update` for an image of a saved target, which stands for many frames."""
        self.ferns.add_positives(image, box, 16)
        self.train_views(image, candidate, box, LEARNING_RATE, True)

    cdef list train_views(self, frame, Candidate candidate, box, double rate, bint is_key):
        """A key frame always becomes the dynamic template."""
        cdef Peak distractor, peak = candidate.peak
        cdef list distractors = find_distractors(candidate)
        cdef bint is_crowded = peak.distractor_similarity > MERGED_SIMILARITY
        self.update_count += 1
        self.window = candidate.window.recenter(frame, box)
        for distractor in distractors:
            is_crowded |= distractor.compute_similarity(peak) > CROWDED_SIMILARITY
        self.crowding = 1 if is_crowded else CROWDING_DECAY * self.crowding
        rate = max(rate, 1.0 / (self.update_count + 2))
        # An image that shows nothing new would only add its box's error, and make the box drift.
        is_novel = peak.target_similarity < MAX_SIMILARITY
        if is_novel or peak.gradient < MAX_SIMILARITY:
            self.gradient.update(self.window, rate)
        self.color.update(self.window, rate)
        if self.update_count % FERN_INTERVAL == 1 or self.update_count < 8:
            self.ferns.add_positives(frame, box, 3)
            self.ferns.update(self.window)
        if self.update_count % (2 * FERN_INTERVAL) == 2:
            self.detector.mine_hard_negatives(frame, box, self.rng)
        if is_key or (is_novel and self.update_count % TEMPLATE_INTERVAL == 0):
            self.network.update(frame, box, self.window)
            self.memory.add_target(peak)
        return distractors

    cdef score_colors_and_ferns(self, SearchWindow window):
        self.color.score(window)
        self.ferns.score(window)

    cdef list find_peaks(self, SearchWindow window, bint is_cropped, Peak last):
        output, features = self.network.score(window, self.color, is_cropped)
        return self.memory.find_peaks(window, output, features, is_cropped, last)

    cdef Candidate choose_candidate(self, SearchWindow window, list peaks, bint is_cropped,
                                    bint is_new, taken):
        cdef Candidate candidate = Candidate.__new__(Candidate)
        cdef Peak peak = select_peak(peaks, window, is_new, taken, &candidate.margin)
        candidate.window, candidate.peaks, candidate.peak = window, peaks, peak
        candidate.is_cropped, candidate.is_new, candidate.regression = is_cropped, is_new, NO_MATCH
        candidate.color_similarities = self.color.compare(window, peak.x, peak.y)
        candidate.box = estimate_box(peak, self.initial_peaks[is_cropped], window, is_new)
        return candidate


cdef list find_distractors(Candidate candidate):
    cdef Peak peak, target = candidate.peak
    width, height = candidate.window.box_size
    return [
        peak for peak in candidate.peaks
        if peak.logit > MIN_OBJECT_LOGIT
        and max(abs(peak.x - target.x) / width, abs(peak.y - target.y) / height) > 0.8
    ]
