"""The controllers on a simulated gimbal, with the real tracker and a simulated clock."""

import runpy
import signal
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import msgspec
import numpy as np
import pytest

from edgetrack import CameraModel, MultiTracker
from edgetrack.bridges.pan_tilt import PanTiltController
from tools.simulation.gimbal import FOV, integrate_rates, render_view

FPS = 30
FRAME_AGE = 0.04  # seconds from a frame's capture to its message
START = np.array([20.0, -10.0])  # the target's angles


def simulate_gimbal(get_target_angles, seconds, delay=0.1):
    """Return the times, the gimbal's angles, the commanded rates, and the target's entries."""
    times, angles, commands, targets = np.arange(seconds * FPS) / FPS, [], [], []
    tracker, controller = MultiTracker(camera_model=CameraModel.from_fov(FOV)), PanTiltController()
    for time in times:
        angles.append(integrate_rates(commands, time))
        image, box = render_view(angles[-1], get_target_angles(time))
        (state,) = tracker.update(image, time) or [tracker.add_target(box)]
        targets.append(msgspec.to_builtins(state))
        rates = controller.compute_rates(targets[-1], round(time * 1e9), time + FRAME_AGE)
        commands.append((time + FRAME_AGE + delay, *rates))
    return times, np.array(angles), np.array(commands)[:, 1:], targets


@pytest.mark.parametrize("delay", [0.1, 0.06, 0.14])
def test_controller_settles_without_overshoot_despite_delay_error(delay):
    times, angles, *_ = simulate_gimbal(lambda time: START, 4, delay)
    progress = angles * np.sign(START)
    assert abs(angles - START)[times > 1.5].max() < 1
    assert (np.maximum.accumulate(progress) - progress).max() < 1


@pytest.mark.parametrize("age", [0.5, -1000])
def test_rates_are_zero_for_stale_frame_or_other_clock(age):
    target = {"bearing": [10, 10], "predicted_box": None}
    assert PanTiltController().compute_rates(target, 0, age) == (0, 0)


def test_controller_tracks_moving_target_and_coasts_through_occlusion():
    def get_angles(time):
        return np.array([10 * time, -10.0])

    times, angles, _, targets = simulate_gimbal(lambda t: None if 3 < t < 3.7 else get_angles(t), 5)
    errors = abs(angles - [get_angles(time) for time in times]).max(axis=1)
    assert errors[(times > 2) & (times < 3)].max() < 1
    assert any(target["predicted_box"] for target in targets)
    assert errors[times > 3].max() < 3  # stopping would leave 7 degrees
    assert errors[-1] < 1


def test_controller_stops_when_prediction_ends_and_resumes_on_redetection():
    other = START + np.array([-18, 6])
    times, angles, rates, targets = simulate_gimbal(
        lambda time: START if time < 2 else None if time < 4 else other, 7
    )
    is_unknown = np.array([not (target["box"] or target["predicted_box"]) for target in targets])
    assert is_unknown[(times > 3.4) & (times < 4)].all() and not rates[is_unknown].any()
    assert abs(angles[(times > 2) & (times < 4)] - START).max() < 3
    assert abs(angles[-1] - other).max() < 1


def test_servo_example_centers_target_and_stops_servos(monkeypatch):
    """The script runs unchanged, between mock servos and a mock client of the real tracker."""
    servos, tracker = (
        [MagicMock(), MagicMock()],
        MultiTracker(camera_model=CameraModel.from_fov(FOV)),
    )
    history = [np.zeros(2)] * 2  # the servos take two frames

    def receive_message():
        calls = [servo.change_duty_cycle.call_args for servo in servos]
        pulses = np.array([200 * call.args[0] if call else 1500 for call in calls])
        history.append((pulses - 1500) / (-10, 10))
        if len(history) > 3 * FPS:
            raise KeyboardInterrupt
        image, box = render_view(history[-3], START)
        (state,) = tracker.update(image, len(history) / FPS) or [tracker.add_target(box)]
        return {"targets": [msgspec.to_builtins(state)], "captured_ns": len(history) / FPS * 1e9}

    client = MagicMock()
    client.__enter__.return_value.receive = receive_message
    library = SimpleNamespace(HardwarePWM=lambda channel, hz: servos[channel])
    monkeypatch.setitem(sys.modules, "rpi_hardware_pwm", library)
    monkeypatch.setattr("edgetrack.Client", lambda *_: client)
    monkeypatch.setattr("time.monotonic", lambda: len(history) / FPS + 0.01)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    runpy.run_path(str(Path(__file__).parents[2] / "docs/examples/servo_head.py"))
    assert abs(np.array(history[-FPS:]) - START).max() < 1
    assert all(servo.stop.called for servo in servos)
