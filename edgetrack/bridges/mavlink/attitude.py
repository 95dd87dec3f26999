"""The vehicle's and the gimbal's attitudes.

Angles are in degrees. As in `pan_tilt`, right and down are positive, so a tilt is minus a pitch.
"""

import math
from collections.abc import Sequence
from typing import Any

from edgetrack.protocol.messages import Point

MAX_AGE_SECONDS = 0.5
GIMBAL_LOCK_SINE = math.sin(math.radians(89.5))


def wrap_angle(angle: float) -> float:
    return math.remainder(angle, 360)


def convert_to_quaternion(angles: Point) -> list[float]:
    yaw, pitch = math.radians(angles[0]) / 2, -math.radians(angles[1]) / 2
    return [
        math.cos(pitch) * math.cos(yaw),
        -math.sin(pitch) * math.sin(yaw),
        math.sin(pitch) * math.cos(yaw),
        math.cos(pitch) * math.sin(yaw),
    ]


def convert_to_angles(quaternion: Sequence[float]) -> Point:
    """Return the pan and tilt of a unit quaternion (w, x, y, z)."""
    w, x, y, z = quaternion
    sine = min(max(2 * (x * z - w * y), -1), 1)
    if abs(sine) < GIMBAL_LOCK_SINE:
        pan = math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
    else:  # pan and roll share an axis, so assume no roll
        pan = math.atan2(2 * (w * z - x * y), 1 - 2 * (x * x + z * z))
    return math.degrees(pan), math.degrees(math.asin(sine))


class VehicleAttitude:
    """From ATTITUDE messages. Without any, the vehicle is level and does not rotate."""

    def __init__(self) -> None:
        self.heading = 0.0
        self._roll = self._pitch = 0.0
        self._rotation = 0.0  # the heading's total change, which does not wrap
        self._rates = [0.0, 0.0, 0.0]  # roll, pitch, yaw
        self._received_time: float | None = None

    def handle_attitude(self, message: Any, now: float) -> None:
        values = message.roll, message.pitch, message.yaw
        rates = message.rollspeed, message.pitchspeed, message.yawspeed
        if not all(map(math.isfinite, values + rates)):
            return
        self._roll, self._pitch, heading = map(math.degrees, values)
        if self._received_time is not None:
            self._rotation += wrap_angle(heading - self.heading)
        self.heading, self._rates = heading, list(map(math.degrees, rates))
        self._received_time = now

    def get_angular_speed(self) -> float:
        return math.hypot(*self._rates)

    def predict_rotation(self, now: float, horizon: float) -> float:
        """Return the heading's total change at `horizon` seconds after `now`."""
        if self._received_time is None or now - self._received_time > MAX_AGE_SECONDS:
            return self._rotation
        return self._rotation + self._rates[2] * (now + horizon - self._received_time)

    def compute_tilt(self, pan: float) -> float:
        """Return the vehicle's tilt in the direction `pan`, for small angles."""
        return self._roll * math.sin(math.radians(pan)) - self._pitch * math.cos(math.radians(pan))
