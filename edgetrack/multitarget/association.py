"""Preserves identities when targets occlude each other.

A tracker models only its own target, so it may follow a distractor that passes in front. The
targets' velocities before the occlusion disambiguate them.
"""

import itertools
from collections.abc import Collection

from edgetrack.core.result import State
from edgetrack.multitarget.target import ConstantVelocityModel, Target

MAX_MODEL_AGE_SECONDS = 4.0
AMBIGUOUS_IOU = 0.4  # above it, two trackers may have swapped targets


class OcclusionResolver:
    def __init__(self) -> None:
        self._models: dict[Target, ConstantVelocityModel] = {}  # from before any overlap
        self._ambiguous_pairs: set[frozenset[Target]] = set()

    def compensate_motion(self, dx: float, dy: float) -> None:
        self._models = {target: model.translate(dx, dy) for target, model in self._models.items()}

    def update_associations(self, targets: Collection[Target], captured_ns: int) -> None:
        """After a frame, set each tracker's exclusion boxes and position prior."""
        if not (targets or self._models or self._ambiguous_pairs):
            return
        confident_boxes = {
            t: t.result.box for t in targets if t.result.box and t.result.state is State.TRACKING
        }
        for target in targets:
            # An acquired object may be a user's lost target.
            target.tracker.avoid(
                [
                    box
                    for other, box in confident_boxes.items()
                    if other is not target and (target.acquisition or not other.acquisition)
                ]
            )
        self._models = {
            target: model
            for target, model in self._models.items()
            if target in targets and captured_ns - model.captured_ns < MAX_MODEL_AGE_SECONDS * 1e9
        }
        for target in confident_boxes.keys() - self._resolve_overlaps(targets, captured_ns):
            assert target.motion_model
            self._models[target] = target.motion_model

    def _resolve_overlaps(self, targets: Collection[Target], captured_ns: int) -> set[Target]:
        """Separate ambiguous pairs whose predictions have diverged. Return overlapping targets."""
        previous_pairs, self._ambiguous_pairs = self._ambiguous_pairs, set()
        overlapping_targets = set[Target]()
        for a, b in itertools.combinations(targets, 2):
            iou = a.result.box.iou(b.result.box) if a.result.box and b.result.box else None
            was_ambiguous = bool(previous_pairs) and frozenset((a, b)) in previous_pairs
            if iou or was_ambiguous:
                overlapping_targets |= {a, b}
            is_ambiguous = was_ambiguous or iou is None or iou > AMBIGUOUS_IOU
            if is_ambiguous and a in self._models and b in self._models:
                box_a, box_b = (self._models[each].predict_box(captured_ns) for each in (a, b))
                if box_a.iou(box_b):
                    self._ambiguous_pairs.add(frozenset((a, b)))
                elif was_ambiguous:
                    a.tracker.expect(box_a)
                    b.tracker.expect(box_b)
        return overlapping_targets
