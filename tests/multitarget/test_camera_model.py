import cv2
import numpy as np
import pytest

from edgetrack import CameraModel
from edgetrack.sources.picamera import compute_fov

MATRIX = np.array([[420.0, 0, 331], [0, 415, 236], [0, 0, 1]])
DISTORTION = np.array([-0.2, 0.05, 0.001, -0.002, 0.0])
ROS_YAML = """image_width: 640
image_height: 480
camera_name: narrow_stereo
camera_matrix:
  rows: 3
  cols: 3
  data: [420., 0., 331.,
         0., 415., 236.,
         0., 0., 1.]
distortion_model: {}
distortion_coefficients:
  rows: 1
  cols: 5
  data: {}
"""


@pytest.fixture
def opencv_file(tmp_path):
    storage = cv2.FileStorage(str(tmp_path / "opencv.yml"), cv2.FILE_STORAGE_WRITE)
    for key, value in [
        ("image_width", 640),
        ("image_height", 480),
        ("camera_matrix", MATRIX),
        ("distortion_coefficients", DISTORTION[:, None]),
    ]:
        storage.write(key, value)
    storage.release()
    return tmp_path / "opencv.yml"


def make_rays():
    """Return bearings in degrees, and their unit vectors."""
    bearings = np.array([(a, e) for a in range(-32, 33, 8) for e in range(-24, 25, 8)], float)
    azimuth, elevation = np.radians(bearings).T
    cosine = np.cos(elevation)
    return bearings, np.c_[cosine * np.sin(azimuth), np.sin(elevation), cosine * np.cos(azimuth)]


@pytest.mark.parametrize("scale", [1, 0.5])
@pytest.mark.parametrize("kind", ["opencv", "opencv 4", "ros", "ros fisheye"])
def test_bearings_invert_the_projection(kind, scale, opencv_file):
    expected, rays = make_rays()
    project, distortion = cv2.projectPoints, DISTORTION
    if kind == "opencv 4":
        opencv_file.write_text("%YAML:1.0\n" + opencv_file.read_text().split("\n", 1)[1])
    elif kind == "ros":
        opencv_file.write_text(ROS_YAML.format("plumb_bob", distortion.tolist()))
    elif kind == "ros fisheye":
        project, distortion = cv2.fisheye.projectPoints, np.array([0.1, -0.02, 0.0, 0.0])
        opencv_file.write_text(ROS_YAML.format("equidistant", distortion.tolist()))
    pixels = project(rays[None], np.zeros(3), np.zeros(3), MATRIX, distortion)[0].reshape(-1, 2)
    size = round(640 * scale), round(480 * scale)
    actual = CameraModel.read(opencv_file).compute_bearings((pixels * scale).tolist(), size)
    assert abs(actual - expected).max() < 0.05


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no 'camera_matrix'"),
        ("a: [", "not a camera calibration"),
        ("camera_matrix: 5", "not a camera calibration"),
        ("[" * 5000, "not a camera calibration"),
        (ROS_YAML.format("omni", [0] * 5), "distortion_model='omni'"),
        (ROS_YAML.format("plumb_bob", "[nan, 0, 0, 0]"), "finite"),
        (ROS_YAML.format("plumb_bob", [0] * 5).replace("420.", "0"), "positive"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_calibration_error_names_the_cause(tmp_path, content, cause):
    (tmp_path / "c.yml").write_text(content)
    with pytest.raises(ValueError, match=cause):
        CameraModel.read(tmp_path / "c.yml")


def test_messages_have_bearing_and_bearing_rate(start_server, make_frame):
    server, client = start_server(fov=90)
    server.process_frame(make_frame(0, (1, (220, 100, 40, 40))).image)
    client.select((220, 100, 40, 40))
    assert client.get_status()["fov"] == pytest.approx([90, 73.74], abs=0.01)
    (target,) = server.process_frame(make_frame(1, (1, (224, 100, 40, 40))).image)["targets"]
    x = (target["box"][0] + target["box"][2] / 2 - 160) / 160
    assert target["bearing"] == pytest.approx([np.degrees(np.arctan(x)), 0], abs=0.3)
    expected_rate = np.degrees(target["velocity"][0] / 160 / (1 + x * x))
    assert target["bearing_rate"][0] == pytest.approx(expected_rate, rel=0.1)

    client.report_camera_motion(rotation=(30, 0))  # 160 * tan(30) = 92 pixels
    image = make_frame(2, (1, (132, 100, 40, 40)), (1, (224, 100, 40, 40))).image
    assert server.process_frame(image)["targets"][0]["box"][0] == pytest.approx(132, abs=5)


def test_calibration_for_another_aspect_ratio_is_rejected(start_daemon, opencv_file):
    daemon = start_daemon("--source", "demo", "--size", "320x180", "--calibration", opencv_file)
    assert daemon.wait() == 78 and "640x480 frames, whose aspect ratio" in daemon.log


@pytest.mark.parametrize(
    ("model", "crop_width", "expected"),
    # The imx219's data sheet: a focal length of 3.04 mm and pixels of 1.12 um.
    [
        ("imx219", 3280, 62.2),
        ("imx219", 1280, 2 * np.degrees(np.arctan(640 * 1.12e-3 / 3.04))),
        ("imx708_wide_noir", 3280, 102),
        ("imx477", 3280, None),
    ],
)
def test_pi_camera_fov_accounts_for_the_sensor_crop(model, crop_width, expected):
    fov = compute_fov({"Model": model, "PixelArraySize": (3280, 2464)}, crop_width)
    assert fov == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize(("settings", "expected"), [({}, 50), ({"fov": 70}, 70)])
def test_source_fov_is_the_default(start_server, make_frame, monkeypatch, settings, expected):
    monkeypatch.setattr("edgetrack.daemon.server.PushSource.fov", 50, raising=False)
    server, client = start_server(**settings)
    server.process_frame(make_frame(0).image)
    assert client.get_status()["fov"][0] == expected
