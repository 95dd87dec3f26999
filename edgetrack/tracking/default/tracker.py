"""The default tracker: follows up to two hypotheses, and reports the more probable."""

import math
from collections.abc import Sequence

import numpy as np

from edgetrack.core.array_types import Image
from edgetrack.core.box import Box
from edgetrack.core.result import Result, State
from edgetrack.models.siamese import Size
from edgetrack.tracking.algorithm import ConfidenceMap, TrackingAlgorithm
from edgetrack.tracking.default.appearance import AppearanceModel, Candidate
from edgetrack.tracking.default.box_filter import clamp_box
from edgetrack.tracking.default.confidence import ConfidenceEstimator, estimate_confidence
from edgetrack.tracking.default.hypothesis import RELIABLE_PROBABILITY, TRIAL_FRAMES, Hypothesis
from edgetrack.tracking.default.image_change import has_color_step, locate_in_motion_blur
from edgetrack.tracking.default.overlay import OverlayFilter
from edgetrack.tracking.default.peaks import Peak
from edgetrack.tracking.default.redetection import Redetector
from edgetrack.tracking.default.template_bank import TemplateBank
from edgetrack.tracking.default.window import SearchWindow, choose_size_in_cells
from edgetrack.tracking.serialization import SavedTarget

MIN_RIVAL_PROBABILITY = 0.3  # for a second hypothesis to be retained

# Intervals, in frames.
UPDATE_INTERVAL, STORAGE_INTERVAL, OVERLAY_INTERVAL = 2, 24, 2
SEARCH_INTERVALS = {State.TRACKING: 64, State.UNCERTAIN: 16, State.LOST: 3}  # beside a hypothesis
MAX_STRETCH, STRETCHED_SEARCH_INTERVAL = 1.6, 6
RECENT_LOSS_FRAMES = 30
MAX_IOU = 0.45  # of two boxes that are on different objects
MIN_CONTRAST = 1.0  # a window with less shows nothing
MAX_OVERLAY_BOX_SIZE = 128  # pixels; the time to inpaint grows with the area
TAKEOVER_LOGIT = 4.0  # the lead in identity with which a rival displaces a more probable box

LOST = Result(State.LOST, None, 0.0)


class DefaultTracker(TrackingAlgorithm):
    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        self._hypotheses: list[Hypothesis] = []  # the one to report first
        self._position_prior: Box | None = None
        self._exclusion_boxes: Sequence[Box] = ()
        self._confident: Hypothesis | None = None  # that all views verified in this frame
        self._changed: Hypothesis | None = None  # whose window changed as a whole in this frame
        self._overlay: OverlayFilter | None = None
        self._inpainted: Image | None = None  # this frame, without the overlay
        self._frame_index = self._update_index = self._storage_index = self._search_index = 0
        self._unconfident_frames = self._search_count = 0

    def initialize(self, frame: Image, box: Box) -> None:
        self._create_models(frame, box, choose_size_in_cells(box))
        self._size, self._last = (frame.shape[1], frame.shape[0]), box
        self._bank = TemplateBank()
        self._bank.add(self._appearance.window, box)
        self._hypotheses = [Hypothesis(box, is_selected=True)]
        self._hypotheses[0].candidate = self._appearance.initial
        if box.area <= MAX_OVERLAY_BOX_SIZE**2:
            self._overlay = OverlayFilter(self._appearance.window)
        self._is_continuous = True  # the track leads back to the user's box

    def restore(self, saved: SavedTarget) -> None:
        self._size, self._last, templates = saved
        first, *later = templates
        self._create_models(first.image, first.box, choose_size_in_cells(first.source))
        for image, box, _ in later:
            # Scored before it is learnt, which shows what to expect of an image not yet seen.
            window = self._appearance.apply_filter(image, box)
            candidate = self._appearance.find_candidate(window)
            self._appearance.regress_box(image, candidate)
            self._estimator.confirm(candidate)
            self._appearance.add_template(image, candidate, box)
        self._bank, self._is_continuous = TemplateBank(templates), False
        self._unconfident_frames = 2 * RECENT_LOSS_FRAMES

    def export(self) -> SavedTarget:
        return SavedTarget(self._size, self._last, self._bank.templates)

    def set_position_prior(self, box: Box) -> None:
        self._position_prior = box

    def set_exclusion_boxes(self, boxes: Sequence[Box]) -> None:
        self._exclusion_boxes = boxes

    def compensate_motion(self, dx: float, dy: float) -> None:
        self._last = clamp_box(self._last.translate(dx, dy), self._size)
        for hypothesis in self._hypotheses:
            hypothesis.box = clamp_box(hypothesis.box.translate(dx, dy), self._size)

    def predict_box(self, frame: Image) -> Result:
        self._frame_index += 1
        self._confident = self._changed = self._inpainted = None
        if (size := (frame.shape[1], frame.shape[0])) != self._size:
            self._resize(size)
        frame = self._remove_overlay(frame)
        if not self._try_position_prior(frame):
            for hypothesis in reversed(self._hypotheses):
                self._track(frame, hypothesis)
            self._search(frame)
        self._prune_hypotheses()
        best = self._hypotheses[0] if self._hypotheses else None
        if best and best.is_confirmed:
            self._is_continuous &= self._is_near_last(best.box)
            self._last, self._unconfident_frames = best.box, 0
            self._confident = None if best.calm_frames else best
        else:
            self._unconfident_frames += 1
        if best and best.state is not State.LOST:
            return Result(best.state, best.box, best.estimate.confidence)
        return LOST

    def update_model(self, frame: Image) -> None:
        if not (self._confident and (candidate := self._confident.candidate)):
            return
        frame = frame if self._inpainted is None else self._inpainted
        if self._confident is self._changed:
            self._appearance.adapt(frame, candidate)
            return
        if candidate.is_outlier:
            return
        self._estimator.confirm(candidate)
        if self._frame_index - self._update_index < UPDATE_INTERVAL:
            return
        self._update_index = self._frame_index
        for distractor in self._appearance.update(frame, candidate):
            self._add_distractor(distractor)
        # After a re-detection this may be another object, which must not replace stored images.
        if self._is_continuous and self._frame_index - self._storage_index >= STORAGE_INTERVAL:
            self._storage_index = self._frame_index
            self._bank.add(self._appearance.window, self._last)

    def get_score_maps(self) -> dict[str, ConfidenceMap]:
        window = self._hypotheses[0].window if self._hypotheses else None
        return self._appearance.render_maps(window) if window else {}

    def _create_models(self, frame: Image, box: Box, cells: Size) -> None:
        self._appearance = AppearanceModel(frame, box, cells, self._rng)
        self._estimator = ConfidenceEstimator(self._appearance.initial)
        self._redetector = Redetector(self._appearance)

    def _remove_overlay(self, frame: Image) -> Image:
        if not (self._overlay and self._overlay.is_near(self._last)):
            return frame
        was_detected = self._overlay.is_detected
        if self._frame_index % OVERLAY_INTERVAL == 0:
            self._overlay.observe(frame)
        if not self._overlay.is_detected:
            return frame
        if not was_detected:
            first = self._bank.templates[0]
            first = first._replace(image=self._overlay.inpaint_template(first.image))
            self._bank = TemplateBank([first])
            self._create_models(first.image, first.box, choose_size_in_cells(first.source))
            for hypothesis in self._hypotheses:
                hypothesis.restart_estimate(self._appearance.initial)
        self._inpainted = self._overlay.inpaint_frame(frame)
        return self._inpainted

    def _track(
        self, frame: Image, hypothesis: Hypothesis, window: SearchWindow | None = None
    ) -> None:
        window = window or self._appearance.apply_filter(frame, hypothesis.predict_box())
        hypothesis.window, previous = window, hypothesis.candidate
        if hypothesis.is_calm(window):
            box = window.move_box(hypothesis.box, *window.filter_position)
            hypothesis.carry_to(clamp_box(box, self._size))
            return
        best = self._hypotheses[0] if self._hypotheses else hypothesis
        taken = best.box if best is not hypothesis and best.is_confirmed else None
        candidate = self._appearance.find_candidate(window, previous, taken, hypothesis.extent)
        self._appearance.regress_box(frame, candidate)
        box, features = candidate.box, self._compute_features(hypothesis, candidate)
        estimate = estimate_confidence(features, hypothesis.estimate.state)
        # A confirmed hypothesis may pass another target, but none may jump onto it.
        is_excluded = self._exclusion_boxes and any(
            box.iou(other) > MAX_IOU
            and not (hypothesis.is_confirmed and hypothesis.box.iou(other) > 0.05)
            for other in self._exclusion_boxes
        )
        if is_excluded or window.contrast < MIN_CONTRAST:
            estimate = estimate._replace(probability=0.0)
        elif candidate.peak.is_distractor:
            estimate = estimate._replace(
                probability=min(estimate.probability, MIN_RIVAL_PROBABILITY - 0.01)
            )
        elif hypothesis.is_reliable and estimate.probability < RELIABLE_PROBABILITY:
            # If the whole image changed, the scores say nothing of the target.
            before = self._appearance.window
            if blurred := locate_in_motion_blur(before, window):
                hypothesis.carry_to(clamp_box(blurred, self._size))
                return
            if has_color_step(before, window, candidate.color_similarities[1]):
                estimate = hypothesis.estimate._replace(features=features)
                self._changed = hypothesis
        if hypothesis is not self._changed and self._estimator.is_occluder(candidate):
            estimate = estimate._replace(probability=0.0)
        hypothesis.observe(candidate, estimate)

    def _compute_features(self, hypothesis: Hypothesis, candidate: Candidate) -> list[float]:
        rival_probability = 0.0
        for other in self._hypotheses:
            if other is not hypothesis and other.box.iou(candidate.box) < MAX_IOU:
                rival_probability = max(rival_probability, other.probability)
        return self._estimator.compute_features(
            candidate,
            is_new=hypothesis.age == 0,
            is_selected=hypothesis.age == 0 and hypothesis.is_selected,
            last_box=self._last,
            unconfident_frames=self._unconfident_frames,
            rival_probability=rival_probability,
            frame_size=self._size,
        )

    def _search(self, frame: Image) -> None:
        if len(self._hypotheses) > 1:
            return
        held = self._hypotheses[0] if self._hypotheses else None
        if proposal := self._propose(frame, held):
            window, is_centered = proposal
            hypothesis = Hypothesis(window.box, is_proposal=is_centered)
            self._track(frame, hypothesis, window)
            self._hypotheses.append(hypothesis)

    def _propose(self, frame: Image, held: Hypothesis | None) -> tuple[SearchWindow, bool] | None:
        """A rival in the held window, the last confident box, or a proposal of the detector.

        Returns its window, and whether that is centered on an object.
        """
        last = self._last
        if held:
            candidate = None if held.calm_frames else held.candidate
            if candidate and (rival := self._appearance.find_rival(candidate)):
                return self._appearance.apply_filter(frame, rival), True
            is_whole = candidate and not candidate.is_cropped
            if is_whole and (held.is_confirmed or held.state is State.LOST):
                return None  # a later frame has more time to spare
            interval = SEARCH_INTERVALS[State.TRACKING if held.is_reliable else held.state]
            if unstretched := self._find_unstretched_box():
                interval, last = min(interval, STRETCHED_SEARCH_INTERVAL), unstretched
            fraction = 1 - 0.7 * self._appearance.crowding
            if self._frame_index - self._search_index < max(interval * fraction, 2):
                return None
        self._search_index, self._search_count = self._frame_index, self._search_count + 1
        is_covered = held and (held.is_confirmed or held.box.iou(self._last) > 0.3)
        is_recent = self._unconfident_frames < RECENT_LOSS_FRAMES
        if not is_covered and self._search_count % (2 if is_recent else 8) == 0:
            return self._appearance.apply_filter(frame, self._last), False
        taken = [*self._exclusion_boxes, held.box] if held else self._exclusion_boxes
        window = self._redetector.propose(frame, last, taken, is_shared=bool(held))
        return (window, True) if window else None

    def _find_unstretched_box(self) -> Box | None:
        """The last box at an earlier size, if it has grown along one axis, as over two objects."""
        earlier = self._bank.templates[-2:][0].source
        low, high = sorted((self._last.w / earlier.w, self._last.h / earlier.h))
        if high > MAX_STRETCH * max(low, 1):
            return Box.from_center(*self._last.center, earlier.w, earlier.h)
        return None

    def _prune_hypotheses(self) -> None:
        if len(self._hypotheses) > 1:
            self._hypotheses = self._resolve_rivalry(*self._hypotheses)
        self._hypotheses = [h for h in self._hypotheses if not h.is_expired]

    def _resolve_rivalry(self, held: Hypothesis, rival: Hypothesis) -> list[Hypothesis]:
        """The hypotheses to retain, the one to report first."""
        iou = held.box.iou(rival.box)
        # The views may have learnt a distractor, whose probability then stays high.
        if rival.state is not State.LOST and rival.identity > held.identity + TAKEOVER_LOGIT:
            return [rival]
        if held.is_reliable:
            if rival.identity > held.identity and rival.age < TRIAL_FRAMES:
                return [held, rival]
            if not iou and rival.candidate:
                self._add_distractor(rival.candidate.peak)
            return [held]
        may_lead = rival.state is not State.LOST or not held.is_unbroken
        is_ahead = may_lead and rival.probability > held.probability
        best, other = (rival, held) if is_ahead else (held, rival)
        is_weak = other.age >= TRIAL_FRAMES and other.probability < MIN_RIVAL_PROBABILITY
        best.is_confirmed |= other.is_confirmed and iou > MAX_IOU
        return [best] if is_weak or iou > MAX_IOU else [best, other]

    def _add_distractor(self, peak: Peak) -> None:
        self._estimator.add_distractor(peak.logit)
        self._appearance.memory.add_distractor(peak)

    def _is_near_last(self, box: Box) -> bool:
        distance = math.dist(box.center, self._last.center) / math.sqrt(box.area)
        return self._unconfident_frames < RECENT_LOSS_FRAMES and distance < 2

    def _try_position_prior(self, frame: Image) -> bool:
        box, self._position_prior = self._position_prior, None
        if not box:
            return False
        retained = self._hypotheses, self._last, self._unconfident_frames
        hypothesis = Hypothesis(clamp_box(box, self._size), is_selected=True)
        hypothesis.candidate = self._appearance.initial
        self._appearance.memory.clear_distractors()
        self._hypotheses, self._last, self._unconfident_frames = [hypothesis], hypothesis.box, 0
        self._track(frame, hypothesis)
        if not hypothesis.is_reliable:
            self._hypotheses, self._last, self._unconfident_frames = retained
        return hypothesis.is_reliable

    def _resize(self, size: tuple[int, int]) -> None:
        x_scale, y_scale = (new / old for new, old in zip(size, self._size, strict=True))
        (x, y), scale = self._last.center, max(x_scale, y_scale)
        box = Box.from_center(x * x_scale, y * y_scale, self._last.w * scale, self._last.h * scale)
        self._size, self._last = size, clamp_box(box, size)
        self._hypotheses, self._overlay = [Hypothesis(self._last)], None
