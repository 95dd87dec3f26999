"""Errors and mode selection without a camera. tools/checks/vm reads a real V4L2 driver."""

import time

import cv2
import numpy as np
import pytest

from edgetrack.sources.factory import open_source
from edgetrack.sources.settings import SourceSettings
from edgetrack.sources.source import validate_sensor_timestamp


@pytest.mark.parametrize(
    ("device", "cause"),
    [("/dev/v4l/by-id/no-such-camera", "is not connected"), ("/dev/null", "is not a camera")],
)
def test_invalid_device_is_reported_when_read(device, cause, capfd):
    camera = open_source(device, SourceSettings())
    with pytest.raises(OSError, match=f"{device} {cause}"):
        next(camera.read_images())
    assert capfd.readouterr() == ("", "")


def test_driver_timestamp_is_used_only_on_monotonic_clock():
    now = time.monotonic_ns()
    assert validate_sensor_timestamp(now - 20_000_000) == now - 20_000_000
    assert now <= validate_sensor_timestamp(time.time_ns()) <= time.monotonic_ns()


class FakeDriver:
    """Like V4L2, grants the nearest size of the current format, at that size's frame rate."""

    def __init__(self, modes, images=()):
        self.modes, self.images = modes, iter(images)
        self.format, self.requested = next(iter(modes)), {}

    def set(self, key, value):
        self.requested[key] = value
        if key != cv2.CAP_PROP_FOURCC:
            return True
        name = int(value).to_bytes(4, "little").decode()
        self.format = name if name in self.modes else self.format
        return name in self.modes

    def get(self, key):
        width = self.requested.get(cv2.CAP_PROP_FRAME_WIDTH, 640)
        mode = min(self.modes[self.format], key=lambda mode: abs(mode[0] - width))
        keys = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FPS
        fourcc = {cv2.CAP_PROP_FOURCC: cv2.VideoWriter.fourcc(*self.format)}
        return (dict(zip(keys, mode, strict=True)) | fourcc).get(key, 0)

    def retrieve(self):
        return True, next(self.images, np.zeros((4, 4, 3), np.uint8))

    isOpened = grab = release = lambda self: True


def read_first_image(monkeypatch, driver, **settings):
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: driver)
    return next(open_source("/dev/video-fake", SourceSettings(**settings)).read_images())


@pytest.mark.parametrize(
    ("size", "expected"),
    [((640, 480), "YUYV"), ((800, 600), "MJPG"), ((1920, 1080), "MJPG"), ((160, 120), "YUYV")],
)
def test_mjpeg_is_selected_only_for_size_or_rate(monkeypatch, caplog, size, expected):
    raw_modes = [(160, 120, 15), (640, 480, 30), (800, 600, 10)]
    driver = FakeDriver(
        {"YUYV": raw_modes, "MJPG": [(640, 480, 30), (800, 600, 30), (1920, 1080, 30)]}
    )
    read_first_image(monkeypatch, driver, size=size)
    assert (driver.format, caplog.text) == (expected, "")


def test_size_offered_only_in_mjpeg_is_not_rescaled_from_raw(monkeypatch):
    driver = FakeDriver({"YUYV": [(640, 480, 30)], "MJPG": [(1280, 720, 30)]})
    read_first_image(monkeypatch, driver, size=(1280, 720))
    assert driver.format == "MJPG"


def test_thermal_camera_is_mapped_from_its_range_after_damaged_frame(monkeypatch):
    values = np.full((8, 8), 7800, np.uint16)
    values[4:] = 7900
    driver = FakeDriver({"Y16 ": [(8, 8, 9)]}, [None, values])
    captured = read_first_image(monkeypatch, driver)
    assert driver.requested[cv2.CAP_PROP_CONVERT_RGB] == 0
    assert (np.unique(captured.image).tolist(), captured.damaged_count) == ([0, 255], 1)
