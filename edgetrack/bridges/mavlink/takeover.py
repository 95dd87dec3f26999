"""Detects that the gimbal executes a command that is not the bridge's.

GIMBAL_MANAGER_STATUS does not suffice: both autopilots execute some commands without changing
who is in control, and the bridge's next setpoint would override them.
"""

import math
from collections import deque
from typing import NamedTuple

from pymavlink.dialects.v20 import common as mavlink

from edgetrack.bridges.mavlink.attitude import wrap_angle
from edgetrack.protocol.messages import Point

WINDOW_SECONDS = 0.6  # exceeds a gimbal's delay
TOLERANCE_DEGREES = 2.0


class Takeover(NamedTuple):
    reason: str
    mount_mode: int | None = None  # the MAV_MOUNT_MODE that was requested, if it is known


# The bridge's setpoints set none of these flags.
FLAG_TAKEOVERS = {
    mavlink.GIMBAL_DEVICE_FLAGS_RETRACT: Takeover("retracted", mavlink.MAV_MOUNT_MODE_RETRACT),
    mavlink.GIMBAL_DEVICE_FLAGS_NEUTRAL: Takeover("set to neutral", mavlink.MAV_MOUNT_MODE_NEUTRAL),
    mavlink.GIMBAL_DEVICE_FLAGS_YAW_LOCK: Takeover("an ROI or yaw lock was set"),
}


class TakeoverDetector:
    """Compares the gimbal's reports with the setpoints of one period of control."""

    def __init__(self) -> None:
        self._flags = ~mavlink.GIMBAL_DEVICE_FLAGS_RETRACT  # the others may predate control
        self._setpoints: deque[tuple[float, Point]] = deque()
        self._reports: deque[tuple[float, Point]] = deque()

    def record_setpoint(self, angles: Point, now: float) -> None:
        self._setpoints.append((now, angles))

    def check_report(
        self, flags: int, angles: Point, uncertainties: Point, now: float
    ) -> Takeover | None:
        new_flags, self._flags = flags & ~self._flags, flags
        for flag, takeover in FLAG_TAKEOVERS.items():
            if new_flags & flag:
                return takeover
        if not self._setpoints:  # the gimbal still executes the previous command
            return None
        self._reports.append((now, angles))
        for history in self._setpoints, self._reports:
            while len(history) > 1 and history[1][0] < now - WINDOW_SECONDS:
                history.popleft()
        # However slow or limited the gimbal is, it stays between its old angles and the setpoints.
        bounds = [point for _, point in (self._reports[0], *self._setpoints)]
        for axis, scale in enumerate([math.cos(math.radians(angles[1])), 1]):
            offsets = [scale * wrap_angle(point[axis] - angles[axis]) for point in bounds]
            if max(min(offsets), -max(offsets)) > TOLERANCE_DEGREES + uncertainties[axis]:
                return Takeover("another command moved it")
        return None
