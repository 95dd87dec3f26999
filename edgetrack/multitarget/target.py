"""One target: a tracker with an identity and a motion model."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from edgetrack.core.box import Box
from edgetrack.core.result import Result, State
from edgetrack.multitarget.acquisition import Acquisition
from edgetrack.multitarget.camera_model import CameraModel
from edgetrack.multitarget.detection.evidence import DetectionEvidence
from edgetrack.multitarget.frame_buffer import BUFFER_SECONDS, MARGIN_SECONDS
from edgetrack.multitarget.motion_model import BoxCorrection, ConstantVelocityModel, VelocityFilter
from edgetrack.protocol.messages import LastSeen, Point, TargetState
from edgetrack.sources.source import Frame
from edgetrack.tracking.tracker import Tracker

LOST_RESULT = Result(State.LOST, None, 0.0)
SHORT_TIME_CONSTANT, LONG_TIME_CONSTANT = 0.1, 0.3  # seconds
MAX_STEP_SECONDS = 2.0  # a longer interval between two boxes resets the velocity
MAX_PREDICTION_SECONDS = 1.0
HISTORY_SECONDS = BUFFER_SECONDS + MARGIN_SECONDS
RELOCATION_IOU = 0.6
DIFFERENCE_SECONDS = 0.01  # the finite-difference step of the bearing rate


class HistoryEntry(NamedTuple):
    captured_ns: int
    tracker_box: Box | None  # without the correction
    motion_model: ConstantVelocityModel | None


@dataclass(eq=False)
class Target:
    tracker: Tracker
    id: int = 0  # assigned by MultiTracker
    name: str | None = None
    result: Result = LOST_RESULT
    frame_index: int = -1  # of `result`
    captured_ns: int = 0
    tracked_frame_count: int = 0
    acquisition: Acquisition | None = None  # None if a user selected it
    evidence: DetectionEvidence = field(default_factory=DetectionEvidence)
    is_catching_up: bool = False  # `result` is of a past frame
    is_suspended: bool = False  # it is lost, and not searched for, until a detection revives it
    # The first is relative to the image, for steering. The second excludes known camera motion.
    short_term_velocity: VelocityFilter = field(
        default_factory=lambda: VelocityFilter(SHORT_TIME_CONSTANT)
    )
    long_term_velocity: VelocityFilter = field(
        default_factory=lambda: VelocityFilter(LONG_TIME_CONSTANT)
    )
    motion_model: ConstantVelocityModel | None = None
    _correction: BoxCorrection | None = None
    _history: deque[HistoryEntry] = field(default_factory=deque)
    _last_seen: LastSeen | None = None
    _last_seen_ns: int = 0
    _camera_shift: Point = (0.0, 0.0)  # since `result`

    def locate(self, frame: Frame) -> None:
        result = LOST_RESULT if self.is_suspended else self.tracker.locate(frame.image)
        self.record_result(result, frame)

    def update(self, frame: Frame) -> None:
        self.locate(frame)
        self.tracker.learn()

    def compensate_motion(self, dx: float, dy: float) -> None:
        """Account for a shift of the image since the last frame."""
        self._camera_shift = self._camera_shift[0] + dx, self._camera_shift[1] + dy
        self.motion_model = self.motion_model and self.motion_model.translate(dx, dy)
        if model := self.evidence.motion_model:
            self.evidence.motion_model = model.translate(dx, dy)
        self.tracker.compensate_motion(dx, dy)

    def find_past_state(self, captured_ns: int) -> tuple[Box | None, ConstantVelocityModel | None]:
        """Return the box and the motion model in a recent frame."""
        box, model = self._find_past_tracker_state(captured_ns)
        return self._apply_correction(box), model

    def correct_box(self, captured_ns: int, expected: Box, gain: float, min_iou: float) -> bool:
        """Offset the tracker's boxes toward `expected`, unless that takes them too far."""
        if not (box := self._find_past_tracker_state(captured_ns)[0]):
            return False
        correction = (self._correction or BoxCorrection()).approach(box, expected, gain)
        if min(map(correction.apply(box).iou, (box, expected))) < min_iou:
            return False
        self._correction = correction
        if self.result.box:  # or the next step would count the correction as motion
            self.result = replace(
                self.result, box=self._apply_correction(self._history[-1].tracker_box)
            )
        return True

    def relocate(self, frame: Frame, box: Box) -> None:
        """Go back to `box` of a recent frame. The tracker keeps its model if it accepts the box."""
        self.tracker.expect(box)
        result = self.tracker.locate(frame.image)
        if result.box and result.state is State.TRACKING and result.box.iou(box) > RELOCATION_IOU:
            self._correction = BoxCorrection().approach(result.box, box, 1)
        else:
            self._correction = None
            result = Result(State.TRACKING, self.tracker.init(frame.image, box), 1.0)
        self.result, self.is_suspended = LOST_RESULT, False
        self._history.clear()
        self.record_result(result, frame)

    def suspend(self) -> None:
        self.result, self.is_suspended = LOST_RESULT, True

    def record_result(self, result: Result, frame: Frame) -> None:
        tracker_box = result.box
        if self._correction:
            result = replace(result, box=self._apply_correction(tracker_box))
        self._update_velocity(result.box, (frame.captured_ns - self.captured_ns) / 1e9)
        self.tracked_frame_count += result.state is State.TRACKING
        self.result, self.frame_index, self.captured_ns = result, frame.index, frame.captured_ns
        self._camera_shift = 0.0, 0.0
        if box := result.box:
            self._last_seen = LastSeen(frame.index, round(float(frame.time), 4), round_box(box))
            self._last_seen_ns = frame.captured_ns
            # Uncertain boxes stall at an occluder, so they replace only an outdated model.
            if result.state is State.TRACKING or not self._is_motion_model_recent():
                velocity = self.long_term_velocity
                self.motion_model = ConstantVelocityModel(
                    box, velocity.x, velocity.y, frame.captured_ns
                )
        self._history.append(HistoryEntry(frame.captured_ns, tracker_box, self.motion_model))
        while frame.captured_ns - self._history[0].captured_ns > HISTORY_SECONDS * 1e9:
            self._history.popleft()

    def get_state(
        self, size: tuple[int, int] | None, captured_ns: int, camera_model: CameraModel | None
    ) -> TargetState:
        """`size` is None if there is no current frame, and the target is then lost."""
        result = self._extrapolate_result(captured_ns) if size else LOST_RESULT
        confidence = round(float(result.confidence), 3)
        if not size or not result.box:
            return TargetState(
                self.id,
                self.name,
                result.state,
                None,
                confidence,
                last_seen=self._last_seen,
                predicted_box=self._predict_box() if size else None,
                acquired=bool(self.acquisition),
                label=self.evidence.label,
            )
        (x, y), velocity = result.box.center, self.short_term_velocity
        offset = min(max(2 * x / size[0] - 1, -1), 1), min(max(2 * y / size[1] - 1, -1), 1)
        bearing = bearing_rate = None
        if camera_model and camera_model.supports_size(size):
            next_center = x + velocity.x * DIFFERENCE_SECONDS, y + velocity.y * DIFFERENCE_SECONDS
            current, following = camera_model.compute_bearings([(x, y), next_center], size)
            rate = ((b - a) / DIFFERENCE_SECONDS for a, b in zip(current, following, strict=True))
            bearing, bearing_rate = round_point(current, 3), round_point(rate, 2)
        return TargetState(
            self.id,
            self.name,
            result.state,
            round_box(result.box),
            confidence,
            round_point((velocity.x, velocity.y), 1),
            round_point(offset, 4),
            bearing,
            bearing_rate,
            acquired=bool(self.acquisition),
            label=self.evidence.label,
        )

    def _extrapolate_result(self, captured_ns: int) -> Result:
        if not (self.is_catching_up and self.result.box and self.motion_model):
            return self.result
        limit_ns = self.motion_model.captured_ns + round(MAX_PREDICTION_SECONDS * 1e9)
        box = self.motion_model.predict_box(min(captured_ns, limit_ns))
        return Result(State.UNCERTAIN, box, 0.0)

    def _find_past_tracker_state(
        self, captured_ns: int
    ) -> tuple[Box | None, ConstantVelocityModel | None]:
        """Extrapolate from the nearest frame, if the target was not tracked in this one."""
        if not self._history:
            return None, None
        entry_ns, box, model = min(self._history, key=lambda e: abs(e.captured_ns - captured_ns))
        if self.is_suspended or not (box and model):
            return None, model
        return model._replace(box=box, captured_ns=entry_ns).predict_box(captured_ns), model

    def _apply_correction(self, box: Box | None) -> Box | None:
        return self._correction.apply(box) if box and self._correction else box

    def _update_velocity(self, box: Box | None, seconds: float) -> None:
        previous = self.result.box and self.result.box.translate(*self._camera_shift)
        # A large jump is a re-detection, not motion.
        if (
            not (previous and box and box.scale_about_center(5, 5).iou(previous))
            or seconds > MAX_STEP_SECONDS
        ):
            self.short_term_velocity = VelocityFilter(SHORT_TIME_CONSTANT)
            self.long_term_velocity = VelocityFilter(LONG_TIME_CONSTANT)
        elif seconds > 0:
            (x0, y0), (x1, y1), (dx, dy) = previous.center, box.center, self._camera_shift
            self.short_term_velocity.add_step(x1 - x0 + dx, y1 - y0 + dy, seconds)
            self.long_term_velocity.add_step(x1 - x0, y1 - y0, seconds)

    def _is_motion_model_recent(self) -> bool:
        model = self.motion_model
        return bool(model and self.captured_ns - model.captured_ns < MAX_PREDICTION_SECONDS * 1e9)

    def _predict_box(self) -> Box | None:
        if (
            self.motion_model
            and self.captured_ns - self._last_seen_ns <= MAX_PREDICTION_SECONDS * 1e9
        ):
            return round_box(self.motion_model.predict_box(self.captured_ns))
        return None


def round_box(box: Box) -> Box:
    x, y, w, h = map(float, box)
    return Box(round(x, 2), round(y, 2), round(w, 2), round(h, 2))


def round_point(point: Iterable[float], digit_count: int) -> Point:
    x, y = map(float, point)
    return round(x, digit_count), round(y, digit_count)
