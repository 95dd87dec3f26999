"""One target: a tracker with an identity and a motion model."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from edgetrack.core.box import Box
from edgetrack.core.result import Result, State
from edgetrack.multitarget.acquisition import Acquisition
from edgetrack.multitarget.camera_model import CameraModel
from edgetrack.protocol.messages import LastSeen, Point, TargetState
from edgetrack.sources.source import Frame
from edgetrack.tracking.tracker import Tracker

LOST_RESULT = Result(State.LOST, None, 0.0)
SHORT_TIME_CONSTANT, LONG_TIME_CONSTANT = 0.1, 0.3  # seconds
MAX_STEP_SECONDS = 2.0  # a longer interval between two boxes resets the velocity
MAX_PREDICTION_SECONDS = 1.0
DIFFERENCE_SECONDS = 0.01  # the finite-difference step of the bearing rate


@dataclass
class VelocityFilter:
    """An exponential moving average of the velocity, in pixels per second."""

    time_constant: float
    x: float = 0.0
    y: float = 0.0
    _weight: float = 0.0

    def add_step(self, dx: float, dy: float, seconds: float) -> None:
        self._weight = self._weight * math.exp(-seconds / self.time_constant) + seconds
        self.x += (dx - self.x * seconds) / self._weight
        self.y += (dy - self.y * seconds) / self._weight


class ConstantVelocityModel(NamedTuple):
    box: Box
    vx: float
    vy: float
    captured_ns: int

    def predict_box(self, captured_ns: int) -> Box:
        seconds = (captured_ns - self.captured_ns) / 1e9
        return self.box.translate(self.vx * seconds, self.vy * seconds)

    def translate(self, dx: float, dy: float) -> "ConstantVelocityModel":
        return self._replace(box=self.box.translate(dx, dy))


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
    # The first is relative to the image, for steering. The second excludes known camera motion.
    short_term_velocity: VelocityFilter = field(
        default_factory=lambda: VelocityFilter(SHORT_TIME_CONSTANT)
    )
    long_term_velocity: VelocityFilter = field(
        default_factory=lambda: VelocityFilter(LONG_TIME_CONSTANT)
    )
    motion_model: ConstantVelocityModel | None = None
    _last_seen: LastSeen | None = None
    _last_seen_ns: int = 0
    _camera_shift: Point = (0.0, 0.0)  # since `result`

    def locate(self, frame: Frame) -> None:
        self.record_result(self.tracker.locate(frame.image), frame)

    def update(self, frame: Frame) -> None:
        self.locate(frame)
        self.tracker.learn()

    def compensate_motion(self, dx: float, dy: float) -> None:
        """Account for a shift of the image since the last frame."""
        self._camera_shift = self._camera_shift[0] + dx, self._camera_shift[1] + dy
        self.motion_model = self.motion_model and self.motion_model.translate(dx, dy)
        self.tracker.compensate_motion(dx, dy)

    def record_result(self, result: Result, frame: Frame) -> None:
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

    def get_state(
        self, size: tuple[int, int] | None, camera_model: CameraModel | None = None
    ) -> TargetState:
        """`size` is None if there is no current frame, and the target is then lost."""
        result = self.result if size else LOST_RESULT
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
            )
        assert self._last_seen  # it has this box, rounded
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
            self._last_seen.box,
            confidence,
            round_point((velocity.x, velocity.y), 1),
            round_point(offset, 4),
            bearing,
            bearing_rate,
            acquired=bool(self.acquisition),
        )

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
