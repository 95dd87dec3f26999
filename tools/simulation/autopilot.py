"""Gimbal managers that behave as the source of Copter 4.6 and of PX4 1.18 does.

They share no code with the bridge. Angles are a pan and a tilt in degrees, right and down positive.
"""

import math
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import common as mavlink
from pymavlink.quaternion import QuaternionBase

RETRACT, YAW_LOCK = mavlink.GIMBAL_DEVICE_FLAGS_RETRACT, mavlink.GIMBAL_DEVICE_FLAGS_YAW_LOCK
STICK_CHANNEL, RETRACT_CHANNEL = 6, 7
MAX_PAN, SLEW_RATE = 160.0, 150.0  # degrees; degrees per second


def encode_angles(angles: np.ndarray) -> list[float]:
    return list(QuaternionBase([0, -math.radians(angles[1]), math.radians(angles[0])]).q)


def decode_angles(quaternion: list[float]) -> np.ndarray:
    _, pitch, yaw = QuaternionBase(list(quaternion)).euler
    return np.degrees([yaw, -pitch])


class SimulatedAutopilot:
    """System 1, component 1. The caller delivers packets to `receive`, and calls `step` often."""

    autopilot_type: int
    device_id: int

    def __init__(self, write: Callable[[bytes], object], motor_delay: float = 0.08) -> None:
        self.write, self.motor_delay = write, motor_delay
        self.encoder = mavlink.MAVLink(self, 1, 1)
        self.angles = np.zeros(2)  # the pan is relative to the vehicle
        self.heading = self.yaw_rate = 0.0
        self.owner, self.configure_result = (0, 0), mavlink.MAV_RESULT_ACCEPTED
        self.mode, self.flags = "rc", 0
        self.time = 0.0
        self.setpoint_times: list[float] = []  # of those received, executed or not
        self.received_messages: list[Any] = []
        self.intervals = {mavlink.MAVLINK_MSG_ID_HEARTBEAT: 1.0}
        self._commands = deque([(-math.inf, np.zeros(2))])  # effective time, angles
        self._due_times: dict[int, float] = {}

    def receive(self, packet: bytes) -> None:
        for message in self.encoder.parse_buffer(packet) or []:
            self.received_messages.append(message)
            self._handle_message(message, (message.get_srcSystem(), message.get_srcComponent()))

    def step(self, now: float) -> None:
        seconds, self.time = now - (self.time or now), now
        self.heading += self.yaw_rate * seconds
        while len(self._commands) > 1 and self._commands[1][0] <= now:
            self._commands.popleft()
        error = self._commands[0][1].clip([-MAX_PAN, -90], [MAX_PAN, 90]) - self.angles
        self.angles = self.angles + error.clip(-SLEW_RATE * seconds, SLEW_RATE * seconds)
        for message_id, interval in self.intervals.items():
            if now >= (due_time := self._due_times.get(message_id, now)):
                self._due_times[message_id] = max(due_time, now - interval / 2) + interval
                self._send_message(message_id)

    def point_gimbal(self, mode: str, angles: tuple[float, float], flags: int = 0) -> None:
        self.mode, self.flags = mode, flags
        self._commands.append((self.time + self.motor_delay, np.array(angles, float)))

    def set_roi(self) -> None:
        """Neither autopilot changes the owner for this."""
        self.point_gimbal("roi", (-60, 30), YAW_LOCK)

    def set_owner(self, owner: tuple[int, int]) -> None:
        self.owner = owner

    def _handle_message(self, message: Any, sender: tuple[int, int]) -> None:
        if message.get_type() == "GIMBAL_MANAGER_SET_ATTITUDE":
            self.setpoint_times.append(self.time)
            rates = [getattr(message, f"angular_velocity_{axis}") for axis in "xyz"]
            assert np.isnan(rates).all(), "Copter 4.6 would execute a rate for ever"
            if self._accepts_setpoint(sender):
                self.point_gimbal("mavlink", decode_angles(message.q), message.flags & YAW_LOCK)
        elif message.get_type() == "COMMAND_LONG":
            result = mavlink.MAV_RESULT_ACCEPTED
            if message.command == mavlink.MAV_CMD_SET_MESSAGE_INTERVAL:
                self.intervals[int(message.param1)] = message.param2 / 1e6
            elif message.command == mavlink.MAV_CMD_DO_GIMBAL_MANAGER_CONFIGURE:
                result = self.configure_result
            self.encoder.command_ack_send(message.command, result, 0, 0, *sender)
            if message.command == mavlink.MAV_CMD_DO_GIMBAL_MANAGER_CONFIGURE and not result:
                requested = int(message.param1), int(message.param2)
                self.set_owner(self._release_owner(sender) if requested[0] == -3 else requested)

    def _send_message(self, message_id: int) -> None:
        match mavlink.mavlink_map[message_id].msgname:
            case "HEARTBEAT":
                self.encoder.heartbeat_send(2, self.autopilot_type, 0, 0, 4)
            case "ATTITUDE":
                yaw = math.radians(math.remainder(self.heading, 360))
                self.encoder.attitude_send(0, 0, 0, yaw, 0, 0, math.radians(self.yaw_rate))
            case "GIMBAL_MANAGER_STATUS":
                self.encoder.gimbal_manager_status_send(0, 0, self.device_id, *self.owner, 0, 0)
            case "GIMBAL_DEVICE_ATTITUDE_STATUS":
                self._send_report()

    def _accepts_setpoint(self, sender: tuple[int, int]) -> bool:
        raise NotImplementedError

    def _release_owner(self, sender: tuple[int, int]) -> tuple[int, int]:
        raise NotImplementedError

    def _send_report(self) -> None:
        raise NotImplementedError


class SimulatedArduPilot(SimulatedAutopilot):
    """It executes any sender's setpoint, which also ends any other mode (AP_Mount_Backend.cpp)."""

    autopilot_type, device_id = mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA, 1

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.pulses = dict.fromkeys(range(1, 19), 1500)
        self.parameters = {f"RC{STICK_CHANNEL}_OPTION": 213, f"RC{RETRACT_CHANNEL}_OPTION": 27}

    def move_stick(self) -> None:
        self.pulses[STICK_CHANNEL] += 100
        self.point_gimbal("rc", self.angles)  # in rate mode, the first movement is small

    def retract_gimbal(self) -> None:
        self.pulses[RETRACT_CHANNEL] = 2000
        self.point_gimbal("retract", (0, 0), RETRACT)

    def start_roi_mission_item(self) -> None:
        self.encoder.statustext_send(mavlink.MAV_SEVERITY_INFO, b"Mission: 3 SetROI")
        self.set_roi()

    def set_owner(self, owner: tuple[int, int]) -> None:
        if owner != self.owner:
            self.owner = owner
            self._send_message(mavlink.MAVLINK_MSG_ID_GIMBAL_MANAGER_STATUS)

    def _handle_message(self, message: Any, sender: tuple[int, int]) -> None:
        super()._handle_message(message, sender)
        if message.get_type() == "PARAM_REQUEST_READ":
            value = self.parameters.get(message.param_id, 0)
            self.encoder.param_value_send(message.param_id.encode(), value, 4, 1000, 65535)
        elif getattr(message, "command", None) == mavlink.MAV_CMD_DO_MOUNT_CONFIGURE:
            if message.param1 == mavlink.MAV_MOUNT_MODE_RETRACT:
                self.point_gimbal("retract", (0, 0), RETRACT)
            elif message.param1 == mavlink.MAV_MOUNT_MODE_RC_TARGETING:
                self.point_gimbal("rc", self.angles)
            elif message.param1 == mavlink.MAV_MOUNT_MODE_GPS_POINT:
                self.set_roi()

    def _send_message(self, message_id: int) -> None:
        super()._send_message(message_id)
        if message_id == mavlink.MAVLINK_MSG_ID_RC_CHANNELS:
            self.encoder.rc_channels_send(0, 16, *self.pulses.values(), 255)

    def _accepts_setpoint(self, sender: tuple[int, int]) -> bool:
        return True

    def _release_owner(self, sender: tuple[int, int]) -> tuple[int, int]:
        return (0, 0) if sender == self.owner else self.owner

    def _send_report(self) -> None:
        flags = self.flags | mavlink.GIMBAL_DEVICE_FLAGS_YAW_IN_VEHICLE_FRAME
        self.encoder.gimbal_device_attitude_status_send(
            0, 0, 0, flags, encode_angles(self.angles), *[math.nan] * 3, 0, math.nan, math.nan, 1
        )


class SimulatedPx4(SimulatedAutopilot):
    """It executes only the owner's setpoints (input_mavlink.cpp), on a gimbal that has MAVLink."""

    autopilot_type, device_id = mavlink.MAV_AUTOPILOT_PX4, mavlink.MAV_COMP_ID_GIMBAL

    def move_stick(self) -> None:
        self.owner = 1, 1
        self.point_gimbal("rc", self.angles)

    def _accepts_setpoint(self, sender: tuple[int, int]) -> bool:
        return sender == self.owner

    def _release_owner(self, sender: tuple[int, int]) -> tuple[int, int]:
        """The system and the component are compared separately."""
        system_id, component_id = (
            0 if a == b else a for a, b in zip(self.owner, sender, strict=True)
        )
        return system_id, component_id

    def _send_report(self) -> None:
        angles = self.angles + np.array([self.heading if self.flags & YAW_LOCK else 0, 0])
        mavlink.MAVLink(self, 1, self.device_id).gimbal_device_attitude_status_send(
            0, 0, 0, self.flags, encode_angles(angles), *[math.nan] * 3, 0
        )
