"""The examples under docs/, each run as a program against a real daemon."""

import runpy
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path
from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from edgetrack import Box, Client
from edgetrack.sources.synthetic import SyntheticSequence

EXAMPLES = Path(__file__).parents[2] / "docs/examples"


@contextmanager
def read_output_words(*command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield (line.split() for line in process.stdout)
        finally:
            process.kill()


@pytest.fixture(params=["python", "c"])
def subscriber(request, tmp_path):
    if request.param == "python":
        return [sys.executable, EXAMPLES / "subscribe.py"]
    libraries = ["pkg-config", "--exists", "libzmq", "jansson"]
    if not shutil.which("pkg-config") or subprocess.run(libraries).returncode:
        pytest.skip("needs pkg-config, libzmq3-dev and libjansson-dev")
    program = tmp_path / "subscribe"
    flags = ["-Wall", "-Wextra", "-Werror", "-o", program, "-lzmq", "-ljansson"]
    subprocess.run(["cc", EXAMPLES / "subscribe.c", *flags], check=True)
    return [program]


@pytest.fixture
def static_daemon(start_daemon, make_clip, tmp_path):
    """A daemon that tracks a target up and to the left of the center."""
    make_clip(tmp_path / "clip", 1)
    daemon = start_daemon(
        "--source", tmp_path / "clip", "--loop", "--box", "20,30,24,24", "--fov", 60
    )
    daemon.client()
    return daemon


def test_subscriber_prints_boxes_and_detects_a_timeout(subscriber, static_daemon):
    with read_output_words(*subscriber, static_daemon.publish) as lines:
        _, _, _, *box = next(words for words in lines if words[1:3] == ["1", "tracking"])
        assert Box.from_values(box).iou(Box(20, 30, 24, 24)) > 0.7
        static_daemon.stop()
        assert ["the", "daemon", "is", "away"] in lines


def test_pan_tilt_turns_toward_the_target_and_stops_with_the_daemon(static_daemon):
    with read_output_words(
        sys.executable, EXAMPLES / "pan_tilt.py", static_daemon.publish
    ) as lines:
        speeds = ((float(pan), float(tilt)) for _, pan, _, tilt in lines)
        assert max(next(filter(any, speeds))) < 0
        static_daemon.process.kill()
        assert (0, 0) in speeds


class BalloonNetwork:
    """Has the input and the output of a YOLO model, and detects the built-in scene's balloon."""

    def setInput(self, blob):
        red, _, blue = blob[0]
        self._mask = np.uint8(red > blue + 0.4)

    def forward(self):
        x, y, w, h = cv2.boundingRect(self._mask)
        output = np.zeros((1, 6, 9), np.float32)
        output[0, :, 3] = output[0, :, 4] = x + w / 2, y + h / 2, w, h, 0.1, 0.9
        return output


def test_opencv_detector_starts_one_labeled_target(start_server, tmp_path, monkeypatch):
    (server, client), scene, messages = start_server(), SyntheticSequence(), []
    get_snapshot = Client.get_snapshot

    def get_outdated_snapshot(self):
        if len(messages) >= 20:
            raise KeyboardInterrupt
        snapshot = get_snapshot(self)
        for _ in range(5):
            messages.append(server.process_frame(scene.render_image(len(messages) + 1)))
        return snapshot

    server.process_frame(scene.render_image(0))
    (tmp_path / "labels.txt").write_text("kite\r\nballoon\r\n", "utf-8-sig")
    monkeypatch.setattr(Client, "get_snapshot", get_outdated_snapshot)
    monkeypatch.setattr(cv2.dnn, "readNet", lambda path: BalloonNetwork())
    arguments = "model.onnx", tmp_path / "labels.txt", "--size", 320, "--connect", server.publish
    monkeypatch.setattr(sys, "argv", ["opencv_detector.py", *map(str, arguments)])
    with pytest.raises(KeyboardInterrupt):
        runpy.run_path(EXAMPLES / "opencv_detector.py")
    assert all([target["id"] for target in each["targets"]] == [1] for each in messages[5:])
    (target,) = client.get_status()["targets"]
    assert (
        target["label"] == "balloon" and scene.get_ground_truth(20).iou(Box(*target["box"])) > 0.5
    )


def test_ai_camera_tracks_the_person_and_not_the_cat(ipc_endpoint, make_frame, monkeypatch):
    image = make_frame(0, (1, (32, 64, 32, 64)), (2, (192, 64, 32, 32))).image
    corners = np.float32([(32, 64, 64, 128), (192, 64, 224, 96), (0, 0, 0, 0)])
    outputs = [None, [corners, np.float32([0.8, 0.9, 0]), np.float32([1, 0, 0]), np.float32([2])]]
    intrinsics = Mock(task="object detection", postprocess=None, bbox_order="xy", inference_rate=30)
    intrinsics.labels = ["cat", "-", "person"]
    imx500 = Mock(network_intrinsics=intrinsics, get_input_size=lambda: (320, 320))
    imx500.get_outputs = lambda metadata: outputs.pop(0)
    imx500.convert_inference_coords = lambda c, *_: (
        320 * np.array([c[1], c[0], *(c[2:] - c[:2])[::-1]])
    )
    with Client(ipc_endpoint, timeout=60) as client:

        def capture_arrays(names):
            if not outputs:
                raise KeyboardInterrupt(client.get_status()["targets"])
            return [image], {"SensorTimestamp": time.monotonic_ns()}

        camera = nullcontext(Mock(capture_arrays=capture_arrays))
        monkeypatch.setitem(sys.modules, "picamera2", Mock(Picamera2=lambda number: camera))
        monkeypatch.setitem(sys.modules, "picamera2.devices", Mock(IMX500=lambda path: imx500))
        monkeypatch.setattr(sys, "argv", ["ai_camera.py", "model.rpk", ipc_endpoint])
        with pytest.raises(KeyboardInterrupt) as interrupt:
            runpy.run_path(EXAMPLES / "ai_camera.py")
    ((target,),) = interrupt.value.args
    assert target["label"] == "person" and Box(*target["box"]).iou(Box(32, 64, 32, 64)) > 0.7
