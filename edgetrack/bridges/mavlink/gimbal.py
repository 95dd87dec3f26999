"""A client of a gimbal manager (gimbal protocol v2). docs/mavlink.md gives the reasons."""

import logging
import math
from enum import Enum, auto
from typing import Any

from pymavlink.dialects.v20 import common as mavlink

from edgetrack.bridges.mavlink.ardupilot import ArduPilotMonitor, check_mission_text
from edgetrack.bridges.mavlink.attitude import (
    VehicleAttitude,
    convert_to_angles,
    convert_to_quaternion,
    wrap_angle,
)
from edgetrack.bridges.mavlink.link import Link
from edgetrack.bridges.mavlink.takeover import Takeover, TakeoverDetector
from edgetrack.bridges.pan_tilt import AngleController, Range, clamp_value
from edgetrack.protocol.messages import JsonObject, Point

log = logging.getLogger(__name__)

SETPOINT_FLAGS = mavlink.GIMBAL_MANAGER_FLAGS_ROLL_LOCK | mavlink.GIMBAL_MANAGER_FLAGS_PITCH_LOCK
STREAM_RATES_HZ = {
    mavlink.MAVLINK_MSG_ID_GIMBAL_DEVICE_ATTITUDE_STATUS: 20,
    mavlink.MAVLINK_MSG_ID_GIMBAL_MANAGER_STATUS: 10,
    mavlink.MAVLINK_MSG_ID_ATTITUDE: 20,
    mavlink.MAVLINK_MSG_ID_RC_CHANNELS: 10,
}
# Each setpoint can override a foreign command that no report shows yet, so they are few.
SETPOINT_INTERVAL_SECONDS, REPEAT_INTERVAL_SECONDS, DEAD_BAND_DEGREES = 0.1, 0.5, 0.3
RETRY_SECONDS, STREAM_REQUEST_SECONDS = 0.3, 1.0
TIMEOUT_SECONDS = 2.5  # by default, PX4 sends the manager's status every 2 s
MAX_LEAD_DEGREES = 20.0  # of a setpoint over the reported angle
MAX_PAN_DEGREES, MAX_TILT_DEGREES = 179.0, 89.0  # beyond them, a quaternion's Euler angles wrap
MAX_REPORT_SKEW_SECONDS = 0.15  # between the vehicle's attitude and the gimbal's
MAX_INTERNAL_DEVICE_ID = 6  # a higher id is that of the gimbal's own MAVLink component
LEAVE_UNCHANGED, RELEASE_CONTROL = -1, -3


class ControlState(Enum):
    RELEASED = auto()
    REQUESTED = auto()
    ACKNOWLEDGED = auto()  # no status has confirmed it yet
    HELD = auto()


class GimbalDriver:
    """Takes primary control only at `request_control`, and sends setpoints only while it has it."""

    def __init__(self, link: Link, manager_id: int, delay: float, max_rate: float) -> None:
        self._link, self._manager_id = link, manager_id
        self._delay, self._max_rate = delay, max_rate
        self._state = ControlState.RELEASED
        self._vehicle = VehicleAttitude()
        self._ardupilot = ArduPilotMonitor(link, manager_id)
        self._detector = TakeoverDetector()
        self._controller: AngleController | None = None
        self._device_id = 0
        self._new_angles: Point | None = None  # reported since the last `update`
        self._setpoint, self._setpoint_time = (0.0, 0.0), -math.inf
        self._status_time = self._report_time = self._steering_time = -math.inf
        self._configure_time = self._stream_request_time = -math.inf

    def request_control(self, now: float) -> None:
        if self._state is not ControlState.HELD:
            self._state, self._status_time, self._report_time = ControlState.REQUESTED, now, now
            self._configure_time = self._stream_request_time = -math.inf
            self._detector, self._controller = TakeoverDetector(), None
            self._ardupilot.reset_channels()

    def release_control(self, reason: str) -> None:
        if self._state is not ControlState.RELEASED:
            self._send_configure(RELEASE_CONTROL, RELEASE_CONTROL)
            self._stop_steering(reason)

    def handle_message(self, message: Any, now: float) -> None:
        if message.get_srcSystem() != self._link.system_id:
            return
        if message.get_type() == "GIMBAL_DEVICE_ATTITUDE_STATUS":
            self._handle_report(message, now)
        elif message.get_srcComponent() == self._manager_id:
            match message.get_type():
                case "GIMBAL_MANAGER_STATUS":
                    self._handle_status(message, now)
                case "COMMAND_ACK":
                    self._handle_ack(message)
                case "HEARTBEAT":
                    self._ardupilot.handle_heartbeat(message)
                case "PARAM_VALUE":
                    self._ardupilot.handle_parameter(message)
                case "RC_CHANNELS" if self._state is ControlState.HELD:
                    self._yield_control(self._ardupilot.check_channels(message))
                case "STATUSTEXT" if self._state is ControlState.HELD:
                    self._yield_control(check_mission_text(message.text))
        if message.get_type() == "ATTITUDE" and message.get_srcComponent() == 1:  # the autopilot
            self._vehicle.handle_attitude(message, now)

    def update(self, target: JsonObject | None, captured_ns: int | None, now: float) -> None:
        """Call after handling every message that has arrived."""
        angles, self._new_angles = self._new_angles, None
        if now - self._status_time > TIMEOUT_SECONDS:
            self.release_control("no status from its manager")
        elif now - self._report_time > TIMEOUT_SECONDS:
            self.release_control("it reports no attitude")
        elif target and target["box"] and not target["bearing"]:
            self.release_control("the daemon needs --fov")
        if self._state is ControlState.RELEASED:
            return
        if self._state is ControlState.REQUESTED and now - self._configure_time >= RETRY_SECONDS:
            self._send_configure(self._link.system_id, self._link.component_id)
            self._configure_time = now
        # A setpoint directly follows a report: with this factor, every second one despite jitter.
        if angles and now - self._steering_time >= 0.75 * SETPOINT_INTERVAL_SECONDS:
            self._steer_gimbal(target, captured_ns, angles, now)
            self._steering_time = now
        # A reboot, or a ground station on the same link, resets the rates.
        if now - self._stream_request_time >= STREAM_REQUEST_SECONDS:
            self._request_streams()
            self._stream_request_time = now

    def _handle_ack(self, ack: Any) -> None:
        if (
            self._state is ControlState.REQUESTED
            and ack.command == mavlink.MAV_CMD_DO_GIMBAL_MANAGER_CONFIGURE
            and ack.target_system in (0, self._link.system_id)
            and ack.target_component in (0, self._link.component_id)
        ):
            if ack.result in (mavlink.MAV_RESULT_ACCEPTED, mavlink.MAV_RESULT_IN_PROGRESS):
                self._state = ControlState.ACKNOWLEDGED
            else:
                self._stop_steering(f"control denied, MAV_RESULT {ack.result}")

    def _handle_status(self, status: Any, now: float) -> None:
        owner = status.primary_control_sysid, status.primary_control_compid
        is_owner = owner == (self._link.system_id, self._link.component_id)
        if self._state is ControlState.RELEASED:
            # The release was lost, or an earlier process had control.
            if is_owner and now - self._configure_time >= RETRY_SECONDS:
                self._send_configure(RELEASE_CONTROL, RELEASE_CONTROL)
                self._configure_time = now
        elif is_owner and self._state is not ControlState.REQUESTED:
            self._state, self._status_time = ControlState.HELD, now
            self._device_id = status.gimbal_device_id
        elif self._state is ControlState.HELD and status.gimbal_device_id == self._device_id:
            # No release: PX4 would clear the system id of a new owner on the same system.
            self._stop_steering(f"{owner[0]}/{owner[1]} took control")

    def _handle_report(self, report: Any, now: float) -> None:
        is_internal = self._device_id <= MAX_INTERNAL_DEVICE_ID
        source_id = self._manager_id if is_internal else self._device_id
        if (
            self._state is not ControlState.HELD
            or report.get_srcComponent() != source_id
            or report.gimbal_device_id not in (0, self._device_id)
            or not abs(math.hypot(*report.q) - 1) < 0.1
        ):
            return
        pan, tilt = convert_to_angles(report.q)
        if is_in_earth_frame(report.flags, is_internal):
            # 0 is also the value of this extension field when the gimbal omits it.
            heading = math.degrees(report.delta_yaw)
            pan = wrap_angle(pan - (heading if 0 < abs(heading) <= 360 else self._vehicle.heading))
        if self._ardupilot.has_servo_mount:
            tilt += self._vehicle.compute_tilt(pan)
        self._new_angles, self._report_time = (pan, tilt), now
        skew = MAX_REPORT_SKEW_SECONDS * self._vehicle.get_angular_speed()
        uncertainties = skew, skew + self._get_tilt_uncertainty(pan)
        self._yield_control(
            self._detector.check_report(report.flags, (pan, tilt), uncertainties, now)
        )

    def _get_tilt_uncertainty(self, pan: float) -> float:
        """PX4's servo output reports its tilt relative to the vehicle, or to the horizon."""
        return 0.0 if self._ardupilot.is_present else abs(self._vehicle.compute_tilt(pan))

    def _steer_gimbal(
        self, target: JsonObject | None, captured_ns: int | None, angles: Point, now: float
    ) -> None:
        # The controller's pan includes the vehicle's rotation, which setpoints thus cancel.
        rotation = self._vehicle.predict_rotation(now, self._delay + SETPOINT_INTERVAL_SECONDS / 2)
        if not self._controller:
            initial_angles = angles[0] + self._vehicle.predict_rotation(now, 0), angles[1]
            self._controller = AngleController(initial_angles, self._delay, self._max_rate)
        minimum, maximum = compute_limits(angles[0], MAX_LEAD_DEGREES, MAX_PAN_DEGREES)
        tilt_lead = MAX_LEAD_DEGREES + self._get_tilt_uncertainty(angles[0])
        tilt_limits = compute_limits(angles[1], tilt_lead, MAX_TILT_DEGREES)
        limits = (minimum + rotation, maximum + rotation), tilt_limits
        pan, tilt = self._controller.compute_angles(target, captured_ns, now, limits)
        if self._controller.is_active:
            self._send_setpoint((pan - rotation, tilt), now)
        else:
            self._controller = None

    def _send_setpoint(self, setpoint: Point, now: float) -> None:
        is_unchanged = math.dist(setpoint, self._setpoint) < DEAD_BAND_DEGREES
        if is_unchanged and now - self._setpoint_time < REPEAT_INTERVAL_SECONDS:
            return
        self._link.encoder.gimbal_manager_set_attitude_send(
            self._link.system_id,
            self._manager_id,
            SETPOINT_FLAGS,
            0,  # the primary gimbal
            convert_to_quaternion(setpoint),
            *[math.nan] * 3,  # no rates
        )
        self._detector.record_setpoint(setpoint, now)
        self._setpoint, self._setpoint_time = setpoint, now

    def _yield_control(self, takeover: Takeover | None) -> None:
        if takeover:
            self._ardupilot.restore_mount_mode(takeover.mount_mode)
            self.release_control(takeover.reason)

    def _stop_steering(self, reason: str) -> None:
        self._state, self._new_angles = ControlState.RELEASED, None
        text = f"Gimbal released: {reason}"
        log.info("%s", text)
        self._link.encoder.statustext_send(mavlink.MAV_SEVERITY_NOTICE, text.encode())

    def _send_configure(self, system_id: int, component_id: int) -> None:
        parameters = system_id, component_id, LEAVE_UNCHANGED, LEAVE_UNCHANGED
        self._link.send_command(
            self._manager_id, mavlink.MAV_CMD_DO_GIMBAL_MANAGER_CONFIGURE, *parameters
        )

    def _request_streams(self) -> None:
        requests = [(self._manager_id, message_id) for message_id in STREAM_RATES_HZ]
        if self._device_id > MAX_INTERNAL_DEVICE_ID:
            requests.append((self._device_id, mavlink.MAVLINK_MSG_ID_GIMBAL_DEVICE_ATTITUDE_STATUS))
        for component_id, message_id in requests:
            parameters = message_id, 1e6 / STREAM_RATES_HZ[message_id]
            self._link.send_command(component_id, mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, *parameters)


def is_in_earth_frame(flags: int, is_internal: bool) -> bool:
    """Without a frame flag, yaw lock means the earth's frame, except in PX4's own reports."""
    if flags & mavlink.GIMBAL_DEVICE_FLAGS_YAW_IN_EARTH_FRAME:
        return True
    if is_internal or flags & mavlink.GIMBAL_DEVICE_FLAGS_YAW_IN_VEHICLE_FRAME:
        return False
    return bool(flags & mavlink.GIMBAL_DEVICE_FLAGS_YAW_LOCK)


def compute_limits(angle: float, max_lead: float, max_angle: float) -> Range:
    return (
        clamp_value(angle - max_lead, -max_angle, max_angle),
        clamp_value(angle + max_lead, -max_angle, max_angle),
    )
