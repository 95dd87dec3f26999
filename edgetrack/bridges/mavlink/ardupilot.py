"""What the gimbal driver needs to know of ArduPilot, beyond the gimbal protocol."""

import re
from typing import Any

from pymavlink.dialects.v20 import common as mavlink

from edgetrack.bridges.mavlink.link import Link
from edgetrack.bridges.mavlink.takeover import Takeover

OPTION_PARAMETERS = {channel: f"RC{channel}_OPTION" for channel in range(1, 17)}
MOUNT_TYPE_PARAMETER, SERVO_MOUNT_TYPE = "MNT1_TYPE", 1
PARAMETER_NAMES = MOUNT_TYPE_PARAMETER, *OPTION_PARAMETERS.values()
RETRACT_OPTION, STICK_OPTIONS = 27, (212, 213, 214)
STICK_DEAD_ZONE_US, SWITCH_HIGH_US = 20, 1800
VALID_PULSES_US = range(800, 2201)


class ArduPilotMonitor:
    """Watches the pilot's gimbal channels, as ArduPilot does not report that they took control."""

    def __init__(self, link: Link, component_id: int) -> None:
        self.is_present = False
        self._link, self._component_id = link, component_id
        self._parameters: dict[str, float] = {}
        self._initial_pulses: dict[int, int] = {}

    @property
    def has_servo_mount(self) -> bool:
        """That backend takes a tilt relative to the horizon, but reports one to the vehicle."""
        return self._parameters.get(MOUNT_TYPE_PARAMETER) == SERVO_MOUNT_TYPE

    def handle_heartbeat(self, heartbeat: Any) -> None:
        self.is_present = heartbeat.autopilot == mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA
        for name in PARAMETER_NAMES:
            if self.is_present and name not in self._parameters:
                self._link.encoder.param_request_read_send(
                    self._link.system_id, self._component_id, name.encode(), -1
                )

    def handle_parameter(self, message: Any) -> None:
        """ArduPilot also sends each change unrequested."""
        if message.param_id in PARAMETER_NAMES:
            self._parameters[message.param_id] = message.param_value

    def reset_channels(self) -> None:
        self._initial_pulses.clear()

    def check_channels(self, message: Any) -> Takeover | None:
        """Compare RC_CHANNELS with its first values since `reset_channels`."""
        takeover = None
        for channel, name in OPTION_PARAMETERS.items():
            if (pulse := getattr(message, f"chan{channel}_raw")) not in VALID_PULSES_US:
                continue
            initial_pulse = self._initial_pulses.setdefault(channel, pulse)
            option = self._parameters.get(name)
            if option == RETRACT_OPTION and initial_pulse <= SWITCH_HIGH_US < pulse:
                return Takeover("retracted", mavlink.MAV_MOUNT_MODE_RETRACT)
            if option in STICK_OPTIONS and abs(pulse - initial_pulse) > STICK_DEAD_ZONE_US:
                takeover = Takeover("the pilot moved a stick", mavlink.MAV_MOUNT_MODE_RC_TARGETING)
        return takeover

    def restore_mount_mode(self, mode: int | None) -> None:
        """Repeat the operator's request, which a setpoint in transit may have overridden."""
        if self.is_present and mode is not None:
            self._link.send_command(self._component_id, mavlink.MAV_CMD_DO_MOUNT_CONFIGURE, mode)


def check_mission_text(text: str) -> Takeover | None:
    """A mission item cannot be repeated by hand, but ArduPilot announces each in STATUSTEXT."""
    if re.fullmatch(r"Mission: \d+ SetROI(Location)?", text):
        return Takeover("the mission set an ROI", mavlink.MAV_MOUNT_MODE_GPS_POINT)
    if re.fullmatch(r"Mission: \d+ (MountControl|GimbalPitchYaw)", text):
        return Takeover("the mission moved it")
    return None
