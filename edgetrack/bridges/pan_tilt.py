"""Controllers that keep a target centered, for motors that carry the camera."""

import math
from collections import deque

from edgetrack.protocol.messages import JsonObject, Point

DEFAULT_DELAY_SECONDS = 0.1
DEFAULT_MAX_RATE = 90.0  # degrees per second
GAIN = 3.5  # per second
MAX_FRAME_AGE_SECONDS = 0.3
MAX_RATE_CHANGE = 60.0  # degrees per second; more is a re-detection or another target
RATE_TIME_CONSTANT = 0.5  # seconds, of the estimate of the target's absolute rate
INITIAL_STEP_SECONDS, MAX_STEP_SECONDS = 0.1, 0.25  # between two setpoints
MIN_PAN_SCALE = 0.3  # limits the pan gain near the zenith and the nadir

Range = tuple[float, float]  # minimum, maximum


def clamp_value(value: float, minimum: float, maximum: float) -> float:
    return min(max(value, minimum), maximum)


class AxisController:
    """One axis of the image. Its past commands account for rotation that no frame shows yet."""

    def __init__(self, delay: float) -> None:
        self.target_rate = 0.0
        self._delay = delay
        self._measurement = 0.0, -math.inf  # angle, capture time
        self._commands: deque[tuple[float, float]] = deque(maxlen=240)  # effective time, rate

    def compute_rate(self, angle: float, captured_time: float, now: float) -> float:
        self._update_target_rate(angle, captured_time)
        effective_time = now + self._delay
        predicted_error = (
            angle
            + self.target_rate * (effective_time - captured_time)
            - self._integrate_commands(captured_time, effective_time)
        )
        return self.target_rate + GAIN * predicted_error

    def record_command(self, rate: float, now: float) -> None:
        self._commands.append((now + self._delay, rate))

    def _update_target_rate(self, angle: float, captured_time: float) -> None:
        """Unlike `bearing_rate`, this spans whole commands, so their steps do not bias it."""
        previous_angle, previous_time = self._measurement
        self._measurement, step = (angle, captured_time), captured_time - previous_time
        if 0 < step <= MAX_FRAME_AGE_SECONDS:
            rotation = self._integrate_commands(previous_time, captured_time)
            difference = (angle - previous_angle + rotation) / step - self.target_rate
            if abs(difference) < MAX_RATE_CHANGE:
                self.target_rate += (1 - math.exp(-step / RATE_TIME_CONSTANT)) * difference

    def _integrate_commands(self, start_time: float, end_time: float) -> float:
        """Return the commanded rotation between two times, in degrees."""
        degrees = 0.0
        for effective_time, rate in reversed(self._commands):
            degrees += rate * max(end_time - max(effective_time, start_time), 0)
            if (end_time := min(end_time, effective_time)) <= start_time:
                break
        return degrees


class BaseController:
    """Must run on the daemon's host, whose monotonic clock dates the frames.

    `delay` is the time in seconds from a command until the motors execute it. In each method,
    `target` is from the message with `captured_ns`, and `now` is `time.monotonic()`. Angles are
    in degrees, and right and down are positive.
    """

    def __init__(
        self, delay: float = DEFAULT_DELAY_SECONDS, max_rate: float = DEFAULT_MAX_RATE
    ) -> None:
        self.is_active = False  # whether the last command tracks a target or its prediction
        self._axes = AxisController(delay), AxisController(delay)
        self._max_rate = max_rate

    def _compute_image_rates(
        self, target: JsonObject | None, captured_ns: int | None, now: float
    ) -> list[float]:
        captured_time = (captured_ns or 0) / 1e9
        if target and 0 <= now - captured_time <= MAX_FRAME_AGE_SECONDS:
            if target["bearing"]:
                self.is_active = True
                inputs = zip(self._axes, target["bearing"], strict=True)
                return [axis.compute_rate(angle, captured_time, now) for axis, angle in inputs]
            if target["predicted_box"] and self.is_active:
                return [axis.target_rate for axis in self._axes]
        self.is_active = False
        for axis in self._axes:
            axis.target_rate = 0.0
        return [0.0, 0.0]

    def _limit_rate(self, rate: float) -> float:
        return clamp_value(rate, -self._max_rate, self._max_rate)


class PanTiltController(BaseController):
    """For motors that take rates."""

    def compute_rates(
        self, target: JsonObject | None, captured_ns: int | None, now: float
    ) -> Point:
        """Return the pan and tilt rates per second: 0 without a recent bearing or prediction."""
        pan, tilt = map(self._limit_rate, self._compute_image_rates(target, captured_ns, now))
        for axis, rate in zip(self._axes, (pan, tilt), strict=True):
            axis.record_command(rate, now)
        return pan, tilt


class AngleController(BaseController):
    """For motors that take angles, and are at `angles` now. A tilt of 0 is level."""

    def __init__(
        self,
        angles: Point = (0.0, 0.0),
        delay: float = DEFAULT_DELAY_SECONDS,
        max_rate: float = DEFAULT_MAX_RATE,
    ) -> None:
        super().__init__(delay, max_rate)
        self._angles, self._rates = list(angles), [0.0, 0.0]
        self._time: float | None = None

    def compute_angles(
        self,
        target: JsonObject | None,
        captured_ns: int | None,
        now: float,
        limits: tuple[Range, Range],
    ) -> Point:
        """Return the pan and tilt setpoints, within `limits`."""
        elapsed = INITIAL_STEP_SECONDS if self._time is None else now - self._time
        step, self._time = clamp_value(elapsed, 0.001, MAX_STEP_SECONDS), now
        # A tilted camera's image moves by only this fraction of a pan.
        scales = max(math.cos(math.radians(self._angles[1])), 0), 1
        setpoints = []
        for index, image_rate in enumerate(self._compute_image_rates(target, captured_ns, now)):
            (minimum, maximum), scale = limits[index], scales[index]
            angle = clamp_value(self._angles[index] + self._rates[index] * step, minimum, maximum)
            rate = self._limit_rate(image_rate / max(scale, MIN_PAN_SCALE))
            rate = clamp_value(rate, (minimum - angle) / step, (maximum - angle) / step)
            self._angles[index], self._rates[index] = angle, rate
            self._axes[index].record_command(rate * scale, now)
            setpoints.append(angle + rate * step / 2)  # the mean until the next setpoint
        return setpoints[0], setpoints[1]
