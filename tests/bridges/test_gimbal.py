"""The gimbal driver and models of both autopilots, with exact bearings and a simulated clock."""

import math
from collections import deque

import numpy as np
import pytest
from pymavlink.dialects.v20 import common as mavlink
from pymavlink.quaternion import QuaternionBase

from edgetrack.bridges.mavlink.attitude import convert_to_angles, convert_to_quaternion
from edgetrack.bridges.mavlink.gimbal import GimbalDriver
from edgetrack.bridges.mavlink.link import Link
from tools.simulation.autopilot import RETRACT, SimulatedArduPilot, SimulatedPx4
from tools.simulation.gimbal import compute_rotation

STEP_SECONDS, FRAME_AGE_SECONDS = 1 / 180, 0.04
BRIDGE, GROUND_STATION = (1, 100), (255, 190)
both_autopilots = pytest.mark.parametrize("autopilot_type", [SimulatedArduPilot, SimulatedPx4])


class Flight:
    """Each direction of the link takes one step."""

    def __init__(self, autopilot_type, motor_delay=0.08):
        self.link = Link("udpout:127.0.0.1:1", 0, *BRIDGE)  # never opened
        self.uplink, self.downlink = [], []
        self.link.write = lambda packet: self.uplink.append(packet)
        self.autopilot = autopilot_type(lambda packet: self.downlink.append(packet), motor_delay)
        self.driver = GimbalDriver(self.link, 1, delay=0.1, max_rate=90)
        self.target_angles, self.target_rates = np.array([20.0, -10.0]), np.zeros(2)
        self.is_visible = self.is_uplink_up = self.is_downlink_up = True
        self.time, self._step_count = 1.0, 0
        self._frames = deque([(0, None)])
        self.run(0.1)

    def select_target(self):
        self.driver.request_control(self.time)
        return self

    def run(self, seconds):
        """Return the pointing error at each step."""
        errors = []
        for _ in range(round(seconds / STEP_SECONDS)):
            self.time += STEP_SECONDS
            self.target_angles += self.target_rates * STEP_SECONDS
            uplink, downlink = b"".join(self.uplink), b"".join(self.downlink)
            self.uplink, self.downlink = [], []
            self.autopilot.receive(uplink * self.is_uplink_up)
            self.autopilot.step(self.time)
            for message in self.link.encoder.parse_buffer(downlink * self.is_downlink_up) or []:
                self.driver.handle_message(message, self.time)
            errors.append(self._capture_frame())
            captured_time, target = self._frames[0]
            self.driver.update(target, round(captured_time * 1e9), self.time)
        return np.array(errors)

    def count_setpoints(self, start_time):
        return sum(time > start_time for time in self.autopilot.setpoint_times)

    def _capture_frame(self):
        camera = compute_rotation(self.autopilot.angles + np.array([self.autopilot.heading, 0]))
        x, y, z = camera.T @ compute_rotation(self.target_angles)[:, 2]
        bearing = np.degrees([math.atan2(x, z), math.asin(y)])
        self._step_count += 1
        if self._step_count % 6 == 0:
            target = dict.fromkeys(["box", "bearing", "predicted_box"])
            if self.is_visible:
                target |= {"box": [0, 0, 9, 9], "bearing": list(bearing)}
            self._frames.append((self.time, target))
        while len(self._frames) > 1 and self._frames[1][0] <= self.time - FRAME_AGE_SECONDS:
            self._frames.popleft()
        return math.hypot(*bearing)


def test_quaternions_match_pymavlink():
    for pan, tilt, roll in np.random.default_rng(0).uniform(-1, 1, (50, 3)) * (179, 89, 30):
        expected = QuaternionBase(np.radians([0, -tilt, pan])).q
        assert abs(np.dot(convert_to_quaternion((pan, tilt)), expected)) == pytest.approx(1)
        rolled = QuaternionBase(np.radians([roll, -tilt, pan])).q
        assert convert_to_angles(rolled) == pytest.approx((pan, tilt))
    assert convert_to_angles(convert_to_quaternion((40, 90))) == pytest.approx((40, 90))


@both_autopilots
@pytest.mark.parametrize(
    ("motor_delay", "settling_seconds"), [(0.02, 1.5), (0.08, 1.3), (0.15, 2.5)]
)
def test_driver_centers_target_despite_delay_error(autopilot_type, motor_delay, settling_seconds):
    flight = Flight(autopilot_type, motor_delay).select_target()
    flight.run(settling_seconds)
    assert flight.run(1).max() < 1 and flight.autopilot.owner == BRIDGE
    flight.run(3)
    assert flight.count_setpoints(flight.time - 2) <= 5


@pytest.mark.parametrize("tilt", [0, 70, 88])
def test_driver_tracks_moving_target_at_any_tilt(tilt):
    flight = Flight(SimulatedArduPilot)
    flight.autopilot.point_gimbal("rc", (0, tilt))
    flight.target_angles[:], flight.target_rates[0] = (0, tilt - 5), 10
    flight.run(1)
    flight.select_target().run(2.5)
    assert flight.run(2).max() < 1 and flight.autopilot.owner == BRIDGE


@both_autopilots
def test_driver_cancels_vehicle_yaw(autopilot_type):
    flight = Flight(autopilot_type)
    flight.autopilot.heading, flight.target_angles[0] = 150, 170
    flight.select_target().run(2)
    flight.autopilot.yaw_rate = 40  # through the heading's wrap at 180 degrees
    assert flight.run(2).max() < 7
    # Each setpoint is a step of 4 degrees.
    assert flight.run(0.5).max() < 4 and flight.autopilot.owner == BRIDGE


def test_driver_starts_from_attitude_reported_in_earth_frame():
    flight = Flight(SimulatedPx4)
    flight.autopilot.heading, flight.target_angles[:] = 100, (45, 30)
    flight.autopilot.set_roi()
    flight.run(1)
    assert flight.select_target().run(2).max() < 5 and flight.run(0.5).max() < 0.5


def test_setpoints_do_not_wind_up_at_mechanical_limit():
    flight = Flight(SimulatedArduPilot)
    flight.autopilot.point_gimbal("rc", (150, 0))
    flight.run(1.5)
    flight.target_angles[:] = 175, 0
    flight.select_target().run(4)
    assert flight.autopilot.angles[0] == 160
    flight.target_angles[0] = 150
    flight.run(3)
    assert flight.run(0.5).max() < 1


@pytest.mark.parametrize(
    ("autopilot_type", "action", "expected_mode", "expected_owner"),
    [
        (SimulatedArduPilot, lambda each: each.move_stick(), "rc", (0, 0)),
        (SimulatedArduPilot, lambda each: each.retract_gimbal(), "retract", (0, 0)),
        (SimulatedArduPilot, lambda each: each.start_roi_mission_item(), "roi", (0, 0)),
        (
            SimulatedArduPilot,
            lambda each: each.set_owner(GROUND_STATION),
            "mavlink",
            GROUND_STATION,
        ),
        (SimulatedPx4, lambda each: each.move_stick(), "rc", (1, 1)),
        (SimulatedPx4, lambda each: each.set_owner(GROUND_STATION), "mavlink", GROUND_STATION),
    ],
)
def test_driver_yields_at_any_phase_until_next_selection(
    autopilot_type, action, expected_mode, expected_owner
):
    for step_count in range(18):  # one setpoint interval
        flight = Flight(autopilot_type).select_target()
        flight.run(0.3 + step_count * STEP_SECONDS)
        action(flight.autopilot)
        flight.run(0.4)
        assert not flight.count_setpoints(flight.time - 0.25)
        assert (flight.autopilot.mode, flight.autopilot.owner) == (expected_mode, expected_owner)
    flight.run(3)
    assert not flight.count_setpoints(flight.time - 3)
    flight.select_target().run(2)
    assert (flight.autopilot.mode == "retract") == (expected_mode == "retract")
    assert (flight.autopilot.owner == BRIDGE) == (expected_mode != "retract")


@both_autopilots
@pytest.mark.parametrize(
    "action",
    [
        lambda each: each.set_roi(),
        lambda each: each.point_gimbal("retract", (0, 0), RETRACT),
        lambda each: each.point_gimbal("ground station", (-40, 40)),
    ],
)
def test_driver_yields_to_command_that_leaves_owner_unchanged(autopilot_type, action):
    flight = Flight(autopilot_type, motor_delay=0.02).select_target()
    flight.run(2)
    while not flight.count_setpoints(flight.time - 2 * STEP_SECONDS):
        flight.run(STEP_SECONDS)
    action(flight.autopilot)
    expected_mode, start_time = flight.autopilot.mode, flight.time
    flight.run(1)
    assert not flight.count_setpoints(start_time)
    assert (flight.autopilot.mode, flight.autopilot.owner) == (expected_mode, (0, 0))


def test_driver_yields_to_command_that_slow_gimbal_shows_late():
    flight = Flight(SimulatedArduPilot, motor_delay=0.15).select_target()
    flight.target_rates[0] = 10
    flight.run(2)
    while not flight.count_setpoints(flight.time - 2 * STEP_SECONDS):
        flight.run(STEP_SECONDS)
    flight.autopilot.point_gimbal("ground station", (-40, 40))
    flight.run(1)
    assert not flight.count_setpoints(flight.time - 0.7)


@both_autopilots
def test_driver_sends_no_setpoint_without_selection_or_after_denial(autopilot_type):
    flight = Flight(autopilot_type)
    flight.run(1)
    flight.autopilot.configure_result = mavlink.MAV_RESULT_DENIED
    flight.select_target().run(3)
    assert not flight.autopilot.setpoint_times
    texts = [each.text for each in flight.autopilot.received_messages if hasattr(each, "text")]
    assert texts == ["Gimbal released: control denied, MAV_RESULT 2"]


@both_autopilots
@pytest.mark.parametrize("direction", ["is_uplink_up", "is_downlink_up"])
def test_gimbal_stops_within_bound_when_link_fails(autopilot_type, direction):
    flight = Flight(autopilot_type)
    flight.target_rates[0] = 30
    flight.select_target().run(1)
    angles, flight.target_rates[0] = flight.autopilot.angles, 0
    setattr(flight, direction, False)
    flight.run(5)
    assert 0 < abs(flight.autopilot.angles - angles).max() < 10


def test_driver_keeps_control_and_is_silent_while_target_is_lost():
    flight = Flight(SimulatedArduPilot).select_target()
    flight.run(2)
    flight.is_visible, flight.target_angles[0] = False, 0
    flight.run(4)
    assert not flight.count_setpoints(flight.time - 3.8) and flight.autopilot.owner == BRIDGE
    flight.is_visible = True
    assert flight.run(2)[-1] < 1


def test_driver_repeats_lost_request_and_lost_release():
    flight = Flight(SimulatedPx4)
    for action, expected_owner in [
        (flight.select_target, BRIDGE),
        (lambda: flight.driver.release_control("tracking ended"), (0, 0)),
    ]:
        flight.is_uplink_up = False
        action()
        flight.run(0.2)
        flight.is_uplink_up = True
        flight.run(1.5)
        assert flight.autopilot.owner == expected_owner and flight.autopilot.setpoint_times
