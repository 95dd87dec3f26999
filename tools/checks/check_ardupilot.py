"""Close the gimbal's loop through ArduPilot's simulator, and take the gimbal back in each way.

unshare -rn sh -c 'ip link set lo up; python -m tools.checks.check_ardupilot ARDUCOPTER COPTER_PARM'

The arguments are a SITL executable and its default parameters. The network namespace confines the
simulator, which listens on every interface. This process is the ground station, the pilot and the
camera. The exit status is 1 if a check fails.
"""

import math
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from edgetrack import Server
from tools.simulation.autopilot import decode_angles
from tools.simulation.daemons import EDGETRACK, find_free_endpoints
from tools.simulation.gimbal import FOV, SIZE, render_view

STICK_CHANNEL, RETRACT_CHANNEL = 6, 7
PARAMETERS = {
    "SERIAL1_BAUD": 921,
    "MNT1_TYPE": 1,  # servos
    "MNT1_PITCH_MAX": 45,
    "MNT1_RC_RATE": 30,
    "SERVO9_FUNCTION": 6,
    "SERVO10_FUNCTION": 7,
    "SERVO11_FUNCTION": 8,
    f"RC{STICK_CHANNEL}_OPTION": 214,
    f"RC{RETRACT_CHANNEL}_OPTION": 27,
    "LOG_BACKEND_TYPE": 0,
    "ARMING_CHECK": 0,
}
TARGET_ANGLES = np.array([20.0, -10.0])
SERVO_DELAY_SECONDS, FRAME_AGE_SECONDS = 0.06, 0.04
TRIAL_COUNT, MAX_ATTEMPT_COUNT, MAX_YIELD_SECONDS = 30, 4, 0.3
REPORT = "GIMBAL_DEVICE_ATTITUDE_STATUS"


class Flight:
    def __init__(self, server: Server, udp: socket.socket) -> None:
        self.encoder = mavlink.MAVLink(self, 255, 190)
        self.encoder.robust_parsing = True
        self.bridge_process: subprocess.Popen[bytes]
        self.messages: dict[str, Any] = {}  # the ground station's newest of each type
        self.pulses = {3: 1000, STICK_CHANNEL: 1500, RETRACT_CHANNEL: 1000}
        self.target_angles, self.target_rate = TARGET_ANGLES.copy(), 0.0
        self.release_time, self.release_texts = 0.0, []
        self._udp, self._peer = udp, None
        self._server, self._frame_time = server, time.monotonic()
        self._angles = deque([(0.0, np.zeros(2))])  # time, the camera's angles in the earth's frame

    def run(self, seconds: float) -> np.ndarray:
        """Return the pointing error in each frame."""
        errors, end_time = [], time.monotonic() + seconds
        while (now := time.monotonic()) < end_time:
            timeout = max(min(self._frame_time, end_time) - now, 0)
            if select.select([self._udp], [], [], timeout)[0]:
                data, self._peer = self._udp.recvfrom(4096)
                for message in self.encoder.parse_buffer(data) or []:
                    self._handle_message(message)
            if now >= self._frame_time:
                self._frame_time = max(self._frame_time + 1 / 30, now)
                errors.append(self._push_frame(now - FRAME_AGE_SECONDS))
                self.set_pulse(3, self.pulses[3])
        return np.array(errors)

    def write(self, packet: bytes) -> None:
        if self._peer:
            self._udp.sendto(packet, self._peer)

    def wait_until(self, predicate: Callable[[], object]) -> None:
        deadline = time.monotonic() + 180
        while not predicate():
            assert time.monotonic() < deadline, "the predicate is still false"
            self.run(0.3)

    def send_command(self, name: str, *parameters: float, component: int = 1) -> None:
        command = getattr(mavlink, f"MAV_CMD_{name}")
        self.encoder.command_long_send(1, component, command, 0, *[*parameters, *[0] * 7][:7])

    def set_pulse(self, channel: int, pulse: int) -> None:
        self.pulses[channel] = pulse
        pulses = [self.pulses.get(channel, 1500) for channel in range(1, 9)]
        self.encoder.rc_channels_override_send(1, 1, *pulses)

    def point_gimbal(self, pan: float, tilt: float, flags: int = 0) -> None:
        self.send_command("DO_GIMBAL_MANAGER_PITCHYAW", -tilt, pan, math.nan, math.nan, flags)

    def get_owner(self) -> int:
        """Return the id of the component that has primary control."""
        return self.messages["GIMBAL_MANAGER_STATUS"].primary_control_compid

    def get_camera_angles(self) -> np.ndarray:
        return self._angles[-1][1]

    def select_target(self) -> None:
        """Point the gimbal straight ahead, and drag a box around the target."""
        self.send_command("CAMERA_STOP_TRACKING", component=100)
        self.set_pulse(STICK_CHANNEL, 1500)
        self.set_pulse(RETRACT_CHANNEL, 1000)
        self.run(0.4)
        self.point_gimbal(0, 0)
        self.run(0.7)
        self.target_angles = self.get_camera_angles() + TARGET_ANGLES
        self.run(0.4)
        x, y, w, h = render_view(self.get_camera_angles(), self.target_angles)[1]
        corners = np.array([x, y, x + w, y + h]) / np.tile(SIZE, 2)
        self.send_command("CAMERA_TRACK_RECTANGLE", *corners, component=100)
        self.release_texts.clear()

    def _handle_message(self, message: Any) -> None:
        self.messages[message.get_type()] = message
        is_from_bridge = message.get_srcComponent() == 100
        if message.get_type() == "STATUSTEXT" and is_from_bridge:
            self.release_time = time.monotonic()
            self.release_texts.append(message.text)
        elif message.get_type() == "COMMAND_ACK" and is_from_bridge and message.result:
            print(f"the bridge rejected a command: {message}")
        elif message.get_type() == REPORT and "ATTITUDE" in self.messages:
            self._record_angles(decode_angles(message.q), self.messages["ATTITUDE"])

    def _record_angles(self, servo_angles: np.ndarray, vehicle: Any) -> None:
        pan = math.radians(servo_angles[0])
        vehicle_tilt = vehicle.roll * math.sin(pan) - vehicle.pitch * math.cos(pan)
        angles = servo_angles + np.degrees([vehicle.yaw, vehicle_tilt])
        self._angles.append((time.monotonic() + SERVO_DELAY_SECONDS, angles))

    def _push_frame(self, captured_time: float) -> float:
        while len(self._angles) > 1 and self._angles[1][0] <= captured_time:
            self._angles.popleft()
        self.target_angles[0] += self.target_rate / 30
        angles = self._angles[0][1]
        self._server.push_frame(
            render_view(angles, self.target_angles)[0], round(captured_time * 1e9)
        )
        return abs(angles - self.target_angles).max()


def check_tracking(flight: Flight) -> bool:
    flight.select_target()
    errors = flight.run(4)
    seconds = (np.flatnonzero(errors >= 1)[-1] + 1) / 30
    flight.target_rate = -10
    moving_errors = flight.run(4)[-45:]
    flight.bridge_process.send_signal(signal.SIGSTOP)
    angles = flight.get_camera_angles()
    flight.run(5)
    drift = abs(flight.get_camera_angles() - angles).max()
    flight.bridge_process.send_signal(signal.SIGCONT)
    flight.target_rate = 0
    print(f"dragged box to within 1 degree: {seconds:.2f} s")
    print(f"error at 10 degrees per second: at most {moving_errors.max():.1f} degrees")
    print(f"rotation in the 5 s after the bridge freezes: {drift:.1f} degrees")
    return seconds < 3 and moving_errors.max() < 3 and drift < 5


def check_takeovers(flight: Flight) -> bool:
    def is_retracted() -> bool:
        return bool(flight.messages[REPORT].flags & mavlink.GIMBAL_DEVICE_FLAGS_RETRACT)

    def set_roi() -> None:
        """Far to the west."""
        position = flight.messages["GLOBAL_POSITION_INT"]
        location = position.lat, position.lon - 10**5, position.alt / 1000
        command = mavlink.MAV_CMD_DO_SET_ROI_LOCATION
        flight.encoder.command_int_send(1, 1, 0, command, 0, 0, 0, 0, 0, 0, *location)

    def take_control() -> None:
        flight.send_command("DO_GIMBAL_MANAGER_CONFIGURE", 255, 190, -1, -1)

    def has_turned_left() -> bool:
        return flight.get_camera_angles()[0] < flight.target_angles[0] - 20

    cases = {
        "stick": (lambda: flight.set_pulse(STICK_CHANNEL, 1000), has_turned_left),
        "retract switch": (lambda: flight.set_pulse(RETRACT_CHANNEL, 2000), is_retracted),
        "ground station takes control": (take_control, lambda: flight.get_owner() == 190),
        "ROI": (set_roi, has_turned_left),
        "retract command": (lambda: flight.point_gimbal(0, 0, flags=1), is_retracted),
        "angle command without control": (lambda: flight.point_gimbal(-30, 0), has_turned_left),
    }
    is_ok, rng = True, np.random.default_rng(0)
    for name, (take_over, is_executed) in cases.items():
        delays, repeat_count = [], 0
        for _ in range(TRIAL_COUNT):
            flight.select_target()
            flight.target_rate = 6  # the worst case: the bridge sends setpoints at its full rate
            flight.run(1)
            flight.wait_until(lambda: flight.get_owner() == 100 or flight.release_texts)
            assert not flight.release_texts, flight.release_texts
            for attempt in range(MAX_ATTEMPT_COUNT):
                flight.run(rng.uniform(0, 0.1))
                start_time = time.monotonic()
                take_over()
                flight.run(1)
                if is_executed():
                    break
                repeat_count += attempt == 0
            is_ok &= is_executed() and bool(flight.release_texts)
            delays.append(max(flight.release_time - start_time, 0))
            flight.target_rate = 0
        median, maximum = np.percentile(delays, [50, 100])
        print(f"{name}: released after {median:.2f} s, at most {maximum:.2f} s;", end=" ")
        print(f"{repeat_count} of {TRIAL_COUNT} had to be repeated")
        is_ok &= max(delays) < MAX_YIELD_SECONDS
    return is_ok


def check_flight(flight: Flight) -> bool:
    """The vehicle's own motion is neither a takeover nor a reason to lose the target."""

    def take_off() -> bool:
        flight.send_command("DO_SET_MODE", 1, 4)  # Guided
        flight.send_command("COMPONENT_ARM_DISARM", 1)
        flight.send_command("NAV_TAKEOFF", 0, 0, 0, 0, 0, 0, 10)
        return flight.messages["GLOBAL_POSITION_INT"].relative_alt > 9000

    def fly_north(speed: float) -> None:
        """Without a change of heading."""
        velocity_and_yaw_rate = 0b0101_1100_0111
        values = 0, 0, 0, speed, 0, 0, 0, 0, 0, 0, 0
        encoder = flight.encoder
        encoder.set_position_target_local_ned_send(0, 1, 1, 1, velocity_and_yaw_rate, *values)

    flight.wait_until(take_off)
    flight.select_target()
    flight.run(2)
    flight.send_command("CONDITION_YAW", 60, 30, 1, 1)
    print(f"error in a turn at 30 degrees per second: at most {flight.run(5).max():.1f} degrees")
    errors = []
    for speed in 8, 8, -8, -8, 0:
        fly_north(speed)
        errors += list(flight.run(2))
    print(f"error while accelerating and braking: at most {max(errors):.1f} degrees")
    print(f"releases in flight: {flight.release_texts}")
    return not flight.release_texts and errors[-1] < 3


def check_mission(flight: Flight) -> bool:
    """The home position, an ROI far to the west, and a loiter."""
    position, encoder = flight.messages["GLOBAL_POSITION_INT"], flight.encoder
    commands = (
        mavlink.MAV_CMD_NAV_WAYPOINT,
        mavlink.MAV_CMD_DO_SET_ROI,
        mavlink.MAV_CMD_NAV_LOITER_UNLIM,
    )
    encoder.mission_count_send(1, 1, len(commands))
    for index, command in enumerate(commands):
        flight.run(0.3)
        location = position.lat, position.lon - 10**5 * (index == 1), 10
        encoder.mission_item_int_send(1, 1, index, 3, command, 0, 1, 0, 0, 0, 0, *location)
    flight.run(0.3)
    flight.send_command("DO_SET_MODE", 1, 3)  # Auto
    flight.run(2)
    print(f"mission ROI: {flight.release_texts}, camera at {flight.get_camera_angles().round()}")
    return abs(math.remainder(flight.get_camera_angles()[0] + 90, 360)) < 5


def run_checks(executable: Path, defaults: Path) -> bool:
    with ExitStack() as stack:

        def start_process(*command: object) -> subprocess.Popen[bytes]:
            options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": directory}
            process = stack.enter_context(subprocess.Popen(list(map(str, command)), **options))
            stack.callback(process.kill)
            return process

        def request_streams() -> bool:
            for name in REPORT, "ATTITUDE", "GLOBAL_POSITION_INT":
                message_id = getattr(mavlink, f"MAVLINK_MSG_ID_{name}")
                flight.send_command("SET_MESSAGE_INTERVAL", message_id, 20_000)
            position = flight.messages.get("GLOBAL_POSITION_INT")
            return bool(REPORT in flight.messages and position and position.lat)

        directory = stack.enter_context(tempfile.TemporaryDirectory())
        parameters = Path(directory, "gimbal.parm")
        parameters.write_text("".join(f"{name} {value}\n" for name, value in PARAMETERS.items()))
        publish, control = find_free_endpoints()
        udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        udp.bind(("127.0.0.1", 0))
        server = stack.enter_context(Server(publish=publish, control=control, fov=FOV))
        flight, link_address = Flight(server, udp), find_free_endpoints()[0].removeprefix("tcp://")
        start_process(
            *(
                executable,
                "--model=quad",
                "--home=47,8,500,0",
                f"--defaults={defaults},{parameters}",
            ),
            f"--serial0=udpclient:127.0.0.1:{udp.getsockname()[1]}",
            f"--serial1=udpclient:{link_address}",
        )
        flags = f"--link=udpin:{link_address}", f"--connect={publish}"
        flight.bridge_process = start_process(
            *EDGETRACK, "mavlink", "--gimbal", f"--control={control}", *flags
        )
        flight.wait_until(request_streams)
        flight.run(10)  # the heading estimate settles
        checks = check_tracking, check_takeovers, check_flight, check_mission
        results = [check(flight) for check in checks]
        return all(results)


if __name__ == "__main__":
    sys.exit(not run_checks(*(Path(argument).resolve() for argument in sys.argv[1:])))
